//! Records in bounded memory. Past the bound, the least recently used go.

use std::{
    hash::{Hash, Hasher},
    sync::{
        Mutex,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use dashmap::DashMap;
use smallvec::SmallVec;
use strum::EnumCount;

use super::record::{ConversationId, Kind, Record};
use crate::{
    policy::Time,
    transcript::{Fingerprint, Position},
};

/// A slot in a table that is half full on average, and the headers of its allocations.
const NODE_OVERHEAD: usize = 2 * size_of::<(Fingerprint, Node)>() + 16;
/// An eviction passes over every record, so it frees one part in this many at once.
const EVICTED_SHARE: usize = 8;

/// The kinds that are looked up by their longest stored prefix.
pub(super) const CHAINED: [Kind; 6] =
    [Kind::Seen, Kind::Refused, Kind::Checkpoint, Kind::Summary, Kind::Control, Kind::Heir];

#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub record: Record,
    /// Of two versions under one key, the later wins.
    pub revision: Time,
}

impl Stored {
    pub(super) fn kind(&self) -> Kind {
        Kind::from(&self.record)
    }
}

/// For each kind, the record that a request found and the position of its key.
#[derive(Clone, Debug, Default)]
pub struct Found(pub(super) [Option<(Position, Stored)>; Kind::COUNT]);

impl Found {
    pub(super) fn get(&self, kind: Kind) -> Option<(Position, &Stored)> {
        self.0.get(kind as usize)?.as_ref().map(|(position, stored)| (*position, stored))
    }

    pub(super) fn set(&mut self, position: Position, stored: Stored) {
        if let Some(slot) = self.0.get_mut(stored.kind() as usize) {
            *slot = Some((position, stored));
        }
    }
}

/// A conversation's first request and its id hash alike, so that storing both waits for memory once.
#[derive(PartialEq, Eq)]
struct Key(Fingerprint);

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ConversationId::of(self.0).hash(state);
    }
}

#[derive(Default)]
struct Node {
    records: SmallVec<[Stored; 1]>,
    used: AtomicU64,
}

impl Node {
    fn weight(&self) -> usize {
        NODE_OVERHEAD
            + self.records.iter().map(|stored| size_of::<Stored>() + stored.record.weight()).sum::<usize>()
    }

    fn used(&self) -> Time {
        Time(self.used.load(Relaxed))
    }

    fn get(&self, kind: Kind) -> Option<&Stored> {
        self.records.iter().find(|stored| stored.kind() == kind)
    }
}

#[derive(Default)]
pub struct Memory {
    nodes: DashMap<Key, Node, foldhash::fast::RandomState>,
    bytes: AtomicUsize,
    max_bytes: usize,
    evicting: Mutex<()>,
    pub evictions: AtomicU64,
}

impl Memory {
    pub fn new(max_bytes: u64) -> Self {
        Self { max_bytes: usize::try_from(max_bytes).unwrap_or(usize::MAX), ..Self::default() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn get(&self, key: Fingerprint, kind: Kind, now: Time) -> Option<Stored> {
        let node = self.nodes.get(&Key(key))?;
        node.used.fetch_max(now.0, Relaxed);
        node.get(kind).cloned()
    }

    /// Each chained kind's record under its own longest prefix.
    pub fn longest(&self, chain: &[Fingerprint], now: Time) -> Found {
        let mut found = Found::default();
        for (index, key) in chain.iter().enumerate().rev() {
            let Some(node) = self.nodes.get(&Key(*key)) else { continue };
            for stored in &node.records {
                if found.get(stored.kind()).is_none() && CHAINED.contains(&stored.kind()) {
                    node.used.fetch_max(now.0, Relaxed);
                    found.set(index + 1, stored.clone());
                }
            }
        }
        found
    }

    /// Replaces the key's record of this kind with what `change` makes of it.
    pub fn update(
        &self,
        key: Fingerprint,
        kind: Kind,
        now: Time,
        change: impl FnOnce(Option<Stored>) -> Stored,
    ) {
        let mut node = self.nodes.entry(Key(key)).or_default();
        let before = if node.records.is_empty() { 0 } else { node.weight() };
        let old = node.records.iter().position(|stored| stored.kind() == kind);
        let new = change(old.map(|index| node.records.swap_remove(index)));
        node.records.push(new);
        node.used.fetch_max(now.0, Relaxed);
        self.bytes.fetch_add(node.weight(), Relaxed);
        self.bytes.fetch_sub(before, Relaxed);
        drop(node);
        if self.bytes() > self.max_bytes {
            self.evict();
        }
    }

    /// What `view` makes of each record of one kind, given the time of its last use.
    pub fn collect<T>(&self, kind: Kind, view: impl Fn(Time, &Record) -> Option<T>) -> Vec<T> {
        self.nodes.iter().filter_map(|node| view(node.used(), &node.get(kind)?.record)).collect()
    }

    pub fn expire(&self, idle: Duration, now: Time) {
        self.remove_where(|node| now.since(node.used()) > idle);
    }

    fn evict(&self) {
        let Ok(_alone) = self.evicting.try_lock() else { return };
        let mut excess = self.bytes().saturating_sub(self.max_bytes - self.max_bytes / EVICTED_SHARE);
        let mut ages: Vec<_> = self.nodes.iter().map(|node| (node.used(), node.weight())).collect();
        ages.sort_unstable();
        let last = ages.into_iter().find(|(_, weight)| {
            excess = excess.saturating_sub(*weight);
            excess == 0
        });
        let removed = self.remove_where(|node| last.is_none_or(|(used, _)| node.used() <= used));
        self.evictions.fetch_add(removed, Relaxed);
    }

    fn remove_where(&self, stale: impl Fn(&Node) -> bool) -> u64 {
        let mut removed = 0;
        self.nodes.retain(|_, node| {
            let goes = stale(node);
            if goes {
                self.bytes.fetch_sub(node.weight(), Relaxed);
                removed += 1;
            }
            !goes
        });
        removed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(memory: &Memory, key: u64, record: Record, now: u64) {
        memory.update(key.into(), Kind::from(&record), Time(now), |_| Stored { record, revision: Time(now) });
    }

    #[test]
    fn each_kind_is_found_under_its_own_longest_prefix() {
        let memory = Memory::new(1 << 20);
        put(&memory, 1, Record::Control(Box::default()), 0);
        put(&memory, 1, Record::Refused(false), 0);
        put(&memory, 3, Record::Refused(true), 0);
        put(&memory, 9, Record::Control(Box::default()), 0);
        let found = memory.longest(&[1, 2, 3, 4].map(Fingerprint::from), Time(0));
        let position = |kind| found.get(kind).map(|(position, _)| position);
        assert_eq!([Kind::Control, Kind::Refused, Kind::Seen].map(position), [Some(1), Some(3), None]);
    }

    #[test]
    fn past_the_bound_the_least_recently_used_go() {
        let memory = Memory::new(20_000);
        for key in 0..1000 {
            put(&memory, key, Record::Refused(true), key);
            assert!(memory.get(0.into(), Kind::Refused, Time(key)).is_some());
            assert!(memory.bytes() <= 20_000);
        }
        assert!(memory.get(1.into(), Kind::Refused, Time(1000)).is_none());
        assert!(memory.get(999.into(), Kind::Refused, Time(1000)).is_some());
    }

    #[test]
    fn idle_records_expire_and_give_their_bytes_back() {
        let memory = Memory::new(1 << 20);
        put(&memory, 1, Record::Seen(Box::default()), 0);
        put(&memory, 1, Record::Seen(Box::default()), 5);
        memory.expire(Duration::from_micros(10), Time(15));
        assert!(memory.bytes() > 0);
        memory.expire(Duration::from_micros(10), Time(16));
        assert_eq!(memory.bytes(), 0);
    }
}
