//! Our own count of what was sent, taken from its bytes alone.

use std::collections::HashMap;
use std::hash::BuildHasher;

use serde_json::{Value, value::RawValue};

use plimsoll_core::{
    api::{Api, json},
    count::Counter,
};

pub struct Meter {
    api: Api,
    /// Each item's tokens, by a hash of its bytes. Most items outlast a compaction.
    counted: HashMap<u64, u64>,
    hasher: foldhash::quality::FixedState,
}

impl Meter {
    pub fn new(api: Api) -> Self {
        Self { api, counted: HashMap::new(), hasher: foldhash::quality::FixedState::default() }
    }

    /// A request's history, without its system prompt and tools.
    pub fn history(&mut self, body: &[u8], counter: &Counter) -> u64 {
        let fields: HashMap<String, &RawValue> = serde_json::from_slice(body).unwrap_or_default();
        let history = fields.get(self.api.format().history_field);
        history.map_or(0, |history| self.array(history.get().as_bytes(), counter))
    }

    /// The items that one prompt adds to another. Each has a comma before it.
    pub fn added(&mut self, items: &[u8], counter: &Counter) -> u64 {
        self.array(&[b"[", items.strip_prefix(b",").unwrap_or(items), b"]"].concat(), counter)
    }

    fn array(&mut self, array: &[u8], counter: &Counter) -> u64 {
        let items: Vec<&RawValue> = serde_json::from_slice(array).unwrap_or_default();
        let tokens = items.iter().map(|item| {
            let count =
                || item_tokens(self.api, &json::parse(item.get().as_bytes()).unwrap_or_default(), counter);
            *self.counted.entry(self.hasher.hash_one((item.get(), counter.key()))).or_insert_with(count)
        });
        tokens.sum()
    }
}

pub fn item_tokens(api: Api, item: &Value, counter: &Counter) -> u64 {
    counter.item(item, &api.dialect().read(item)).tokens().0
}

/// The model that a body names, and the tokens of its whole prompt.
pub fn whole_call(api: Api, body: &[u8], counter: &Counter) -> (String, u64) {
    let call = json::parse(body).unwrap_or_default();
    let history = json::list(&call[api.format().history_field]);
    let items: u64 = history.iter().map(|item| item_tokens(api, item, counter)).sum();
    let fields = call.as_object().into_iter().flatten().filter(|(name, _)| counter.reads_field(name));
    let fields: Vec<_> = fields.map(|(name, value)| counter.field(name, value)).collect();
    let head = counter.total(&fields.iter().collect::<Vec<_>>(), &[]).tokens.0;
    (json::text(&call["model"]).to_owned(), head + items)
}
