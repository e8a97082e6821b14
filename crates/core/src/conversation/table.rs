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

use super::{CHAINED, ConversationId, Found, Kind, Record, RecordKey, Stored};
use crate::{
    Time,
    transcript::{Position, Prefix},
};

/// A slot in a table that is half full on average, and the headers of its allocations.
const NODE_OVERHEAD: usize = 2 * size_of::<(RecordKey, Node)>() + 16;
/// An eviction passes over every record, so it frees one part in this many at once.
const EVICTED_SHARE: usize = 8;

/// A conversation's first request and its id hash alike, so that storing both waits for memory once.
#[derive(PartialEq, Eq)]
struct Key(RecordKey);

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ConversationId::of(self.0.0).hash(state);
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
pub struct Table {
    nodes: DashMap<Key, Node, foldhash::fast::RandomState>,
    bytes: AtomicUsize,
    max_bytes: usize,
    evicting: Mutex<()>,
    pub evictions: AtomicU64,
}

impl Table {
    pub fn new(max_bytes: u64) -> Self {
        Self { max_bytes: usize::try_from(max_bytes).unwrap_or(usize::MAX), ..Self::default() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn get(&self, key: RecordKey, kind: Kind, now: Time) -> Option<Stored> {
        let node = self.nodes.get(&Key(key))?;
        node.used.fetch_max(now.0, Relaxed);
        node.get(kind).cloned()
    }

    /// Each chained kind's record under its own longest prefix.
    pub fn longest(&self, chain: &[Prefix], now: Time) -> Found {
        let mut found = Found::default();
        for (index, key) in chain.iter().enumerate().rev() {
            let Some(node) = self.nodes.get(&Key((*key).into())) else { continue };
            for stored in &node.records {
                if found.get(stored.kind()).is_none() && CHAINED.contains(&stored.kind()) {
                    node.used.fetch_max(now.0, Relaxed);
                    found.set(Position(index + 1), stored.clone());
                }
            }
        }
        found
    }

    /// Replaces the key's record of this kind with what `change` makes of it.
    pub fn update(
        &self,
        key: RecordKey,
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

    fn put(table: &Table, key: u64, record: Record, now: u64) {
        table.update(RecordKey(key.into()), Kind::from(&record), Time(now), |_| Stored {
            record,
            revision: Time(now),
        });
    }

    #[test]
    fn each_kind_is_found_under_its_own_longest_prefix() {
        let table = Table::new(1 << 20);
        put(&table, 1, Record::AttemptLimits(Box::default()), 0);
        put(&table, 1, Record::Refused(false), 0);
        put(&table, 3, Record::Refused(true), 0);
        put(&table, 9, Record::AttemptLimits(Box::default()), 0);
        let found = table.longest(&[1, 2, 3, 4].map(|key: u64| Prefix(key.into())), Time(0));
        let position = |kind| found.get(kind).map(|(position, _)| position.0);
        assert_eq!([Kind::AttemptLimits, Kind::Refused, Kind::Seen].map(position), [Some(1), Some(3), None]);
    }

    #[test]
    fn past_the_bound_the_least_recently_used_go() {
        let table = Table::new(20_000);
        for key in 0..1000 {
            put(&table, key, Record::Refused(true), key);
            assert!(table.get(RecordKey(0.into()), Kind::Refused, Time(key)).is_some());
            assert!(table.bytes() <= 20_000);
        }
        assert!(table.get(RecordKey(1.into()), Kind::Refused, Time(1000)).is_none());
        assert!(table.get(RecordKey(999.into()), Kind::Refused, Time(1000)).is_some());
    }

    #[test]
    fn idle_records_expire_and_give_their_bytes_back() {
        let table = Table::new(1 << 20);
        put(&table, 1, Record::Seen(Box::default()), 0);
        put(&table, 1, Record::Seen(Box::default()), 5);
        table.expire(Duration::from_micros(10), Time(15));
        assert!(table.bytes() > 0);
        table.expire(Duration::from_micros(10), Time(16));
        assert_eq!(table.bytes(), 0);
    }
}
