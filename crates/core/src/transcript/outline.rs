//! Reading a request in two steps, so that the caller can move the slow one off its thread:
//! splitting and looking up, then counting what was not found.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::{
    BLOCK_BYTES, Digest, Fingerprint, ITEM_BYTES, Item, MAX_ITEMS, Memo, Rewritten, Secret, Transcript,
    memo::Entry,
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
    pub memo: Arc<Memo>,
}

/// A body split into fields and items.
pub struct Outline {
    pub(super) body: Bytes,
    pub(super) layout: Layout,
    api: Api,
    scope: Scope,
}

impl Outline {
    pub fn new(api: Api, body: Bytes, scope: Scope) -> Result<Self, Unreadable> {
        let history = api.dialect().history_field();
        let layout = split::split(&body, history, scope.tenant, &scope.memo.guesses)?;
        let outline = Self { body, layout, api, scope };
        // Only Responses takes a string, or no history at all.
        match outline.body.get(outline.layout.history.clone()).and_then(<[u8]>::first) {
            Some(b'[') => Ok(outline),
            Some(b'{') if api == Api::Gemini => Ok(outline),
            Some(b'"') | None if api == Api::Responses => Ok(outline),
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
        let Scope { secret, tenant, memo } = self.scope.clone();
        // The tenant is in the key so that no tenant can time what another has sent.
        let memo_scope = secret.of((tenant, self.api as u8, counter.key(), results_by_id));
        let reader = Reader { api: self.api, secret, counter, results_by_id, memo, memo_scope };
        let find = |key: Fingerprint| reader.memo.entries.get(&key.within(memo_scope));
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
        Lookup { outline: self, reader, items, fields, unseen_bytes }
    }
}

/// An outline, and what the memo held of it.
pub struct Lookup {
    outline: Outline,
    reader: Reader,
    items: Vec<Option<Entry>>,
    /// Each counted field's index, key and entry.
    fields: Vec<(usize, Fingerprint, Option<Entry>)>,
    /// How much is left to parse and tokenize.
    pub unseen_bytes: usize,
}

impl Lookup {
    pub fn count(self) -> Result<Transcript, Unreadable> {
        let Self { mut outline, reader, .. } = self;
        let mut fields = Vec::new();
        for (index, key, found) in self.fields {
            let Some((name, value)) = outline.layout.fields.get(index) else { continue };
            fields.push(match found {
                Some(Entry::Field(cost)) => cost,
                _ => {
                    let name = split::field_name(&outline.body, name).unwrap_or_default();
                    let cost = Arc::new(reader.counter.field(&name, &json::parse(outline.raw(value))?));
                    reader.remember(key, Entry::Field(cost.clone()));
                    cost
                }
            });
        }

        let spans = std::mem::take(&mut outline.layout.items);
        let (mut items, mut chain) = (Vec::with_capacity(spans.len()), Vec::with_capacity(spans.len()));
        let mut link = reader.secret.of((outline.scope.tenant, outline.api as u8));
        let (mut head, mut blocks, mut answered, last) = (0, 0, false, spans.len().saturating_sub(1));
        for (span, found) in spans.into_iter().zip(self.items) {
            let (digest, is_new) = match found {
                Some(Entry::Item(digest)) => (digest, false),
                _ => (reader.digest(outline.raw(&span))?, true),
            };
            answered |= digest.role == Role::Assistant;
            if is_new && (answered || items.len() < last || span.range.len() >= REMEMBERED_PROMPT) {
                reader.remember(span.hash, Entry::Item(digest.clone()));
            }
            let start = chain.len();
            // The opening system prompt may hold the time of day, so it is no part of identity.
            if head == items.len() && matches!(digest.role, Role::System | Role::Lasting) {
                head += 1;
            } else {
                chain.extend(digest.blocks.iter().map(|block| {
                    link = block.link(link, reader.secret);
                    link
                }));
            }
            blocks += digest.blocks.len();
            if blocks > MAX_ITEMS {
                return Err(Unreadable::TooManyItems(MAX_ITEMS));
            }
            items.push(Item { span, digest, start });
        }
        Ok(Transcript { outline, reader, fields, items, head, chain })
    }
}

/// How one request's items are read and counted.
pub struct Reader {
    pub api: Api,
    pub secret: Secret,
    pub counter: Counter,
    pub(super) results_by_id: bool,
    memo: Arc<Memo>,
    memo_scope: Fingerprint,
}

impl Reader {
    fn remember(&self, key: Fingerprint, entry: Entry) {
        self.memo.entries.insert(key.within(self.memo_scope), entry);
    }

    fn digest(&self, raw: &[u8]) -> Result<Arc<Digest>, Unreadable> {
        let json = json::parse(raw)?;
        let lone_text = json.is_string() && self.api == Api::Responses;
        if !json.is_object() && !lone_text {
            return Err(Unreadable::Malformed);
        }
        Ok(Arc::new(Digest::new(&json, self)))
    }

    /// `key` must cover all that the item was made from.
    pub fn rewritten(&self, key: Fingerprint) -> Option<Arc<Rewritten>> {
        match self.memo.entries.get(&key.within(self.memo_scope))? {
            Entry::Rewritten(item) => Some(item),
            _ => None,
        }
    }

    pub fn remember_rewritten(&self, key: Fingerprint, json: &Value) -> Arc<Rewritten> {
        let item = Arc::new(Rewritten {
            bytes: json.to_string().into_bytes().into(),
            digest: Digest::new(json, self),
        });
        self.remember(key, Entry::Rewritten(item.clone()));
        item
    }
}
