//! How one request's items are read, counted and cached.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Fingerprint, ItemCache, ItemInfo, Rewritten, Scope, Secret, item_cache::Entry, item_info::Identity,
};
use crate::{
    api::{
        Api, LoneHistory,
        json::{self, Unreadable},
    },
    count::Counter,
};

pub struct Reader {
    pub api: Api,
    pub secret: Secret,
    pub counter: Counter,
    pub results_by_id: bool,
    cache: Arc<ItemCache>,
    cache_scope: Fingerprint,
}

impl Reader {
    pub(super) fn new(api: Api, scope: &Scope, counter: Counter, results_by_id: bool) -> Self {
        // The tenant is in the key so that no tenant can time what another has sent.
        let cache_scope = scope.secret.of((scope.tenant, api as u8, counter.key(), results_by_id));
        Self { api, secret: scope.secret, counter, results_by_id, cache: scope.cache.clone(), cache_scope }
    }

    pub(super) fn find(&self, key: Fingerprint) -> Option<Entry> {
        self.cache.entries.get(&key.within(self.cache_scope))
    }

    pub(super) fn remember(&self, key: Fingerprint, entry: Entry) {
        self.cache.entries.insert(key.within(self.cache_scope), entry);
    }

    pub(super) fn info(&self, raw: &[u8]) -> Result<Arc<ItemInfo>, Unreadable> {
        let json = json::parse(raw)?;
        let lone_text = json.is_string() && self.api.format().lone_history == LoneHistory::Text;
        if !json.is_object() && !lone_text {
            return Err(Unreadable::Malformed);
        }
        Ok(Arc::new(self.describe(&json)))
    }

    /// `key` must cover all that the item was made from.
    pub fn rewritten(&self, key: Fingerprint) -> Option<Arc<Rewritten>> {
        match self.find(key)? {
            Entry::Rewritten(item) => Some(item),
            _ => None,
        }
    }

    pub fn remember_rewritten(&self, key: Fingerprint, json: &Value) -> Arc<Rewritten> {
        let item =
            Arc::new(Rewritten { bytes: json.to_string().into_bytes().into(), info: self.describe(json) });
        self.remember(key, Entry::Rewritten(item.clone()));
        item
    }

    fn describe(&self, json: &Value) -> ItemInfo {
        let identity =
            Identity { secret: self.secret, results_by_id: self.results_by_id, dialect: self.api.dialect() };
        ItemInfo::new(json, &self.api.dialect().read(json), &self.counter, identity)
    }
}
