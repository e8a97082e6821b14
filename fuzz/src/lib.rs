//! What the targets share. An input's first byte picks the API, and its second a variant.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use plimsoll_core::{
    api::{Api, json::Unreadable},
    count::Counter,
    transcript::{ItemCache, Scope, Secret, SplitBody, Tenant, Transcript},
};
use serde_json::value::RawValue;
use strum::IntoEnumIterator;

/// One for each way of writing tools.
const MODELS: [&str; 6] =
    ["gpt-5", "claude-opus-5-6", "gemini-3-pro-preview", "gemini-2.5-pro", "gemini-2.0-flash", "local"];

pub struct Input<'a> {
    pub api: Api,
    pub variant: usize,
    pub data: &'a [u8],
}

impl<'a> Input<'a> {
    pub fn of(bytes: &'a [u8]) -> Option<Self> {
        let [api, variant, data @ ..] = bytes else { return None };
        let api = Api::iter().nth(usize::from(*api) % Api::iter().len())?;
        Some(Self { api, variant: usize::from(*variant), data })
    }

    pub fn read(&self, body: &[u8], scope: &Scope) -> Result<Transcript, Unreadable> {
        let counter = Counter::new(self.api, MODELS[self.variant % MODELS.len()], None);
        SplitBody::new(self.api, body.to_vec().into(), scope.clone())?.look_up(counter, false).count()
    }
}

/// One of which the item cache knows nothing, but whose guesses may meet another's.
pub fn new_tenant() -> Scope {
    static CACHE: LazyLock<Arc<ItemCache>> = LazyLock::new(|| Arc::new(ItemCache::new(4 << 20)));
    static TENANTS: AtomicU64 = AtomicU64::new(0);
    Scope {
        secret: Secret([1, 2, 3, 4]),
        tenant: Tenant(TENANTS.fetch_add(1, Relaxed).into()),
        cache: CACHE.clone(),
    }
}

/// A body's top-level fields, as serde_json finds them.
pub fn fields(body: &[u8]) -> Option<BTreeMap<String, &str>> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(body).ok()?;
    Some(fields.into_iter().map(|(name, value)| (name, value.get())).collect())
}
