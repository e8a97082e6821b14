//! Reading a request in two steps, so that the caller can move the slow one off its thread:
//! splitting and looking up, then counting what was not found.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::{
    BLOCK_BYTES, Fingerprint, ITEM_BYTES, Item, ItemCache, ItemInfo, MAX_ITEMS, Rewritten, Secret,
    Transcript,
    item_cache::Entry,
    split::{self, Layout, Span},
};
use crate::{
    api::{
        Api, Fields, Role,
        json::{self, Unreadable},
    },
    count::Counter,
};

/// Most requests that the model has no part in are one-offs. Their last item is remembered only from
/// this size on: counting a shorter one twice costs less than storing them all.
const REMEMBERED_PROMPT: usize = 4 << 10;

/// Whose request it is, and where work on it is remembered.
#[derive(Clone)]
pub struct Scope {
    pub secret: Secret,
    pub tenant: Fingerprint,
    pub cache: Arc<ItemCache>,
}

/// A body split into fields and items.
pub struct SplitBody {
    pub(super) body: Bytes,
    pub(super) layout: Layout,
    api: Api,
    scope: Scope,
}

impl SplitBody {
    pub fn new(api: Api, body: Bytes, scope: Scope) -> Result<Self, Unreadable> {
        let history = api.dialect().history_field();
        let layout = split::split(&body, history, scope.tenant, &scope.cache.guesses)?;
        let split_body = Self { body, layout, api, scope };
        // Only Responses takes a string, or no history at all.
        match split_body.body.get(split_body.layout.history.clone()).and_then(<[u8]>::first) {
            Some(b'[') => Ok(split_body),
            Some(b'{') if api == Api::Gemini => Ok(split_body),
            Some(b'"') | None if api == Api::Responses => Ok(split_body),
            _ => Err(Unreadable::Malformed),
        }
    }

    pub fn fields(&self) -> Fields<'_> {
        let field = |(name, value): &(_, Span)| Some((split::field_name(&self.body, name)?, self.raw(value)));
        Fields(self.layout.fields.iter().filter_map(field).collect())
    }

    /// Roughly the memory that its transcript will hold beside the body, at one block an item.
    pub fn weight(&self) -> usize {
        self.layout.items.len() * (ITEM_BYTES + BLOCK_BYTES)
    }

    pub(super) fn raw(&self, span: &Span) -> &[u8] {
        self.body.get(span.range.clone()).unwrap_or_default()
    }

    /// `results_by_id` is for a client that rewrites its old tool results.
    pub fn look_up(self, counter: Counter, results_by_id: bool) -> Lookup {
        let Scope { secret, tenant, cache } = self.scope.clone();
        // The tenant is in the key so that no tenant can time what another has sent.
        let cache_scope = secret.of((tenant, self.api as u8, counter.key(), results_by_id));
        let reader = Reader { api: self.api, secret, counter, results_by_id, cache, cache_scope };
        let find = |key: Fingerprint| reader.cache.entries.get(&key.within(cache_scope));
        let items: Vec<_> = self.layout.items.iter().map(|item| find(item.hash)).collect();
        let mut unseen_bytes = self
            .layout
            .items
            .iter()
            .zip(&items)
            .filter(|(_, found)| found.is_none())
            .map(|(item, _)| item.range.len())
            .sum();
        let mut fields = Vec::new();
        for (index, (name, value)) in self.layout.fields.iter().enumerate() {
            let name = split::field_name(&self.body, name).unwrap_or_default();
            if reader.counter.reads_field(&name) {
                let key = secret.of((&name, value.hash));
                let found = find(key);
                unseen_bytes += if found.is_none() { value.range.len() } else { 0 };
                fields.push((index, key, found));
            }
        }
        Lookup { split_body: self, reader, items, fields, unseen_bytes }
    }
}

/// A split body, and what the item cache held of it.
pub struct Lookup {
    split_body: SplitBody,
    reader: Reader,
    items: Vec<Option<Entry>>,
    /// Each counted field's index, key and entry.
    fields: Vec<(usize, Fingerprint, Option<Entry>)>,
    /// How much is left to parse and tokenize.
    pub unseen_bytes: usize,
}

impl Lookup {
    pub fn count(self) -> Result<Transcript, Unreadable> {
        let Self { mut split_body, reader, .. } = self;
        let mut fields = Vec::new();
        for (index, key, found) in self.fields {
            let Some((name, value)) = split_body.layout.fields.get(index) else { continue };
            fields.push(match found {
                Some(Entry::Field(cost)) => cost,
                _ => {
                    let name = split::field_name(&split_body.body, name).unwrap_or_default();
                    let cost = Arc::new(reader.counter.field(&name, &json::parse(split_body.raw(value))?));
                    reader.remember(key, Entry::Field(cost.clone()));
                    cost
                }
            });
        }

        let spans = std::mem::take(&mut split_body.layout.items);
        let (mut items, mut chain) = (Vec::with_capacity(spans.len()), Vec::with_capacity(spans.len()));
        let mut link = reader.secret.of((split_body.scope.tenant, split_body.api as u8));
        let (mut head, mut blocks, mut answered, last) = (0, 0, false, spans.len().saturating_sub(1));
        for (span, found) in spans.into_iter().zip(self.items) {
            let (info, is_new) = match found {
                Some(Entry::Item(info)) => (info, false),
                _ => (reader.info(split_body.raw(&span))?, true),
            };
            answered |= info.role == Role::Assistant;
            if is_new && (answered || items.len() < last || span.range.len() >= REMEMBERED_PROMPT) {
                reader.remember(span.hash, Entry::Item(info.clone()));
            }
            let start = chain.len();
            // The opening system prompt may hold the time of day, so it is no part of identity.
            if head == items.len() && matches!(info.role, Role::System | Role::Lasting) {
                head += 1;
            } else {
                chain.extend(info.blocks.iter().map(|block| {
                    link = block.link(link, reader.secret);
                    link
                }));
            }
            blocks += info.blocks.len();
            if blocks > MAX_ITEMS {
                return Err(Unreadable::TooManyItems(MAX_ITEMS));
            }
            items.push(Item { span, info, start });
        }
        Ok(Transcript { split_body, reader, fields, items, head, chain })
    }
}

/// How one request's items are read and counted.
pub struct Reader {
    pub api: Api,
    pub secret: Secret,
    pub counter: Counter,
    pub(super) results_by_id: bool,
    cache: Arc<ItemCache>,
    cache_scope: Fingerprint,
}

impl Reader {
    fn remember(&self, key: Fingerprint, entry: Entry) {
        self.cache.entries.insert(key.within(self.cache_scope), entry);
    }

    fn info(&self, raw: &[u8]) -> Result<Arc<ItemInfo>, Unreadable> {
        let json = json::parse(raw)?;
        let lone_text = json.is_string() && self.api == Api::Responses;
        if !json.is_object() && !lone_text {
            return Err(Unreadable::Malformed);
        }
        Ok(Arc::new(ItemInfo::new(&json, self)))
    }

    /// `key` must cover all that the item was made from.
    pub fn rewritten(&self, key: Fingerprint) -> Option<Arc<Rewritten>> {
        match self.cache.entries.get(&key.within(self.cache_scope))? {
            Entry::Rewritten(item) => Some(item),
            _ => None,
        }
    }

    pub fn remember_rewritten(&self, key: Fingerprint, json: &Value) -> Arc<Rewritten> {
        let item = Arc::new(Rewritten {
            bytes: json.to_string().into_bytes().into(),
            info: ItemInfo::new(json, self),
        });
        self.remember(key, Entry::Rewritten(item.clone()));
        item
    }
}
