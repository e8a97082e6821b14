//! A request as items within its own bytes: their counts, fingerprints, rounds and turns.

mod fingerprint;
mod item_cache;
mod item_info;
mod rounds;
mod split;
mod split_body;

use std::sync::Arc;

use serde_json::Value;
use smallvec::SmallVec;

pub use fingerprint::{Fingerprint, Secret};
pub use item_cache::{ItemCache, Rewritten};
pub use item_info::{Block, CACHE_MARKS, ItemInfo, Kind};
pub use split::MAX_ITEMS;
pub use split_body::{Lookup, Reader, Scope, SplitBody};

use crate::{
    api::{Fields, Role, json},
    count::{Estimate, FieldCost, ItemCost},
};

/// A place in a history: the number of content blocks before it. Blocks, not messages, because
/// clients add text to a message that they have already sent.
pub type Position = usize;

/// An item is listed while it is split, counted and rewritten.
const ITEM_BYTES: usize = 3 * size_of::<Item>() + size_of::<ItemInfo>();
const BLOCK_BYTES: usize = size_of::<Block>() + size_of::<Fingerprint>();

pub struct Item {
    span: split::Span,
    pub info: Arc<ItemInfo>,
    pub start: Position,
}

impl Item {
    pub fn role(&self) -> Role {
        self.info.role
    }

    /// Of the item's bytes as sent.
    pub fn hash(&self) -> Fingerprint {
        self.span.hash
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = (Position, &Block)> {
        self.info.blocks.iter().enumerate().map(|(offset, block)| (self.start + offset, block))
    }

    pub fn end(&self) -> Position {
        self.start + self.info.blocks.len()
    }
}

pub struct Transcript {
    split_body: SplitBody,
    pub reader: Reader,
    fields: Vec<Arc<FieldCost>>,
    items: Vec<Item>,
    /// How many items the opening system prompt takes.
    head: usize,
    chain: Vec<Fingerprint>,
}

impl Transcript {
    pub fn fields(&self) -> Fields<'_> {
        self.split_body.fields()
    }

    pub fn body_size(&self) -> usize {
        self.split_body.body.len()
    }

    /// Roughly the memory that it holds beside the body.
    pub fn weight(&self) -> usize {
        let in_head: usize = self.head().iter().map(|item| item.info.blocks.len()).sum();
        self.items.len() * ITEM_BYTES + (in_head + self.end()) * BLOCK_BYTES
    }

    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// The opening system and developer messages, and tool definitions that are items.
    pub fn head(&self) -> &[Item] {
        self.items.split_at(self.head).0
    }

    /// The items after the head.
    pub fn history(&self) -> &[Item] {
        self.items.split_at(self.head).1
    }

    /// The fingerprint of every prefix of the history, shortest first, within this tenant.
    pub fn chain(&self) -> &[Fingerprint] {
        &self.chain
    }

    pub fn end(&self) -> Position {
        self.chain.len()
    }

    /// The fingerprint of the whole history. None when it is empty.
    pub fn whole(&self) -> Option<Fingerprint> {
        self.prefix(self.end())
    }

    /// The fingerprint of the history before `position`.
    pub fn prefix(&self, position: Position) -> Option<Fingerprint> {
        self.chain.get(position.checked_sub(1)?).copied()
    }

    pub fn raw(&self, item: &Item) -> &[u8] {
        self.split_body.raw(&item.span)
    }

    pub fn parse(&self, item: &Item) -> Value {
        // It parsed when it was first counted.
        json::parse(self.raw(item)).unwrap_or_default()
    }

    /// Our own count of this request with other items.
    pub fn estimate<'a>(&self, items: impl Iterator<Item = &'a ItemInfo>) -> Estimate {
        let items: SmallVec<[&ItemCost; 16]> = items.map(|info| &info.cost).collect();
        self.reader.counter.total(&self.field_costs(), &items)
    }

    pub fn field_costs(&self) -> Vec<&FieldCost> {
        self.fields.iter().map(AsRef::as_ref).collect()
    }

    pub fn estimate_whole(&self) -> Estimate {
        self.estimate(self.items.iter().map(|item| &*item.info))
    }

    pub fn has_tools(&self) -> bool {
        let fields = self.fields();
        let listed = |name: &&str| fields.raw(name).is_some_and(|raw| raw.contains(&b'{'));
        ["tools", "toolConfig"].iter().any(listed)
            || self.head().iter().any(|item| item.role() == Role::Lasting)
    }

    /// Whether an item refers to, or restarts from, something that only the provider can read.
    pub fn leans_on_provider(&self) -> bool {
        self.items.iter().any(|item| matches!(item.role(), Role::Reference | Role::Restart))
    }

    /// The fields, with another history if one is given.
    pub fn fields_with<'a>(&'a self, history: Option<&'a [u8]>) -> Fields<'a> {
        let (mut fields, name) = (self.fields(), self.reader.api.dialect().history_field());
        for (_, value) in fields.0.iter_mut().filter(|(key, _)| key == name) {
            *value = history.unwrap_or(value);
        }
        fields
    }

    /// The body with other items and other values for some fields. All other bytes stay.
    pub fn splice(&self, items: Option<&[&[u8]]>, changes: &[(&str, Value)]) -> Vec<u8> {
        let SplitBody { body, layout, .. } = &self.split_body;
        let history_size =
            items.map_or(layout.history.len(), |items| items.iter().map(|item| item.len() + 1).sum());
        let mut out = Vec::with_capacity(body.len() - layout.history.len() + history_size + 64);
        let mut copied = 0;
        for (name, value) in &layout.fields {
            let name = split::field_name(body, name).unwrap_or_default();
            let items = items.filter(|_| value.range == layout.history);
            let change = changes.iter().find(|(changed, _)| *changed == name);
            if items.is_none() && change.is_none() {
                continue;
            }
            out.extend_from_slice(body.get(copied..value.range.start).unwrap_or_default());
            copied = value.range.end;
            if let Some((_, value)) = change {
                out.extend_from_slice(value.to_string().as_bytes());
            } else if let Some(items) = items {
                write_array(items, &mut out);
            }
        }
        out.extend_from_slice(body.get(copied..).unwrap_or_default());
        out
    }
}

pub fn write_array(items: &[&[u8]], out: &mut Vec<u8>) {
    out.push(b'[');
    for (index, item) in items.iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        out.extend_from_slice(item);
    }
    out.push(b']');
}

#[cfg(test)]
pub(crate) mod tests;
