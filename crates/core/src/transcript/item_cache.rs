//! The bounded cache of counted items. Everything in it can be worked out again from a request.

use std::sync::Arc;

use quick_cache::{Weighter, sync::Cache};

use super::{Fingerprint, ItemInfo, split::Guesses};
use crate::count::FieldCost;

/// The cache's own slot and index, and an allocation's header.
const ENTRY_OVERHEAD: usize = 112;

/// An item as compaction rewrote it.
#[derive(Debug)]
pub struct Rewritten {
    pub bytes: Box<[u8]>,
    pub info: ItemInfo,
}

#[derive(Clone)]
pub(super) enum Entry {
    Item(Arc<ItemInfo>),
    Field(Arc<FieldCost>),
    Rewritten(Arc<Rewritten>),
}

#[derive(Clone)]
pub(super) struct Weight;

impl Weighter<Fingerprint, Entry> for Weight {
    fn weight(&self, _: &Fingerprint, entry: &Entry) -> u64 {
        let own = match entry {
            Entry::Item(info) => info.weight(),
            Entry::Field(cost) => cost.weight(),
            Entry::Rewritten(item) => item.info.weight() + item.bytes.len(),
        };
        (ENTRY_OVERHEAD + own) as u64
    }
}

pub struct ItemCache {
    pub(super) entries: Cache<Fingerprint, Entry, Weight>,
    pub(super) guesses: Guesses,
}

impl ItemCache {
    pub fn new(max_bytes: u64) -> Self {
        let typical_entries = max_bytes as usize / (ENTRY_OVERHEAD + size_of::<ItemInfo>());
        Self {
            entries: Cache::with_weighter(typical_entries.max(1), max_bytes, Weight),
            guesses: Guesses::default(),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.entries.weight()
    }
}
