//! Reading a split body in two steps, so that the caller can move the slow one off its thread.
//! The first looks each item up, and the second counts those that were not found.

use std::sync::Arc;

use super::{
    Fingerprint, Item, MAX_ITEMS, Position, Prefix, Reader, SplitBody, Transcript, item_cache::Entry, split,
};
use crate::{
    api::{
        Role,
        json::{self, Unreadable},
    },
    count::Counter,
};

/// Most requests that the model has no part in are one-offs. Their last item is remembered only from
/// this size on: counting a shorter one twice costs less than storing them all.
const REMEMBERED_PROMPT: usize = 4 << 10;

impl SplitBody {
    /// `results_by_id` is for a client that rewrites its old tool results.
    pub fn look_up(self, counter: Counter, results_by_id: bool) -> Lookup {
        let reader = Reader::new(self.api, &self.scope, counter, results_by_id);
        let items: Vec<_> = self.layout.items.iter().map(|item| reader.find(item.hash)).collect();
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
                let key = reader.secret.of((&name, value.hash));
                let found = reader.find(key);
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
        let mut link = Prefix(reader.secret.of((split_body.scope.tenant, split_body.api as u8)));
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
            let start = Position(chain.len());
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
