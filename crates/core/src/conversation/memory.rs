//! One replica's records, and the operations on them. All of it is a cache: losing it costs a compaction.

use std::{cmp::Reverse, sync::atomic::Ordering::Relaxed, time::Duration};

use super::{
    AttemptLimits, BreakerState, ConversationId, Found, Keys, Kind, PendingClientCompaction, Record,
    RecordKey, Status, Stored, Write, Writes, table::Table,
};
use crate::{
    Time,
    transcript::{Position, Prefix, Tenant},
};

pub struct Memory(Table);

/// A row of `plimsoll status`.
pub struct Conversation {
    pub status: Status,
    pub limits: AttemptLimits,
    pub last_seen: Time,
    pending: Option<Box<PendingClientCompaction>>,
}

impl Conversation {
    /// The writes that close the breaker, and reset the guard and the cap.
    pub fn reset(&self) -> Writes {
        let cleared = |key: Prefix| Write::put(key, Record::AttemptLimits(Box::default()));
        let mut writes: Writes = self.status.limits_key.map(cleared).into_iter().collect();
        // The client's next request would bring back this copy of the limits, and judge the signal.
        if let Some(mut pending) = self.pending.clone() {
            pending.limits = AttemptLimits::default();
            pending.signalled = false;
            writes.push(cleared(pending.limits_at.1));
            writes.push(Write::put(self.status.keys.session, Record::ClientCompaction(Some(pending))));
        }
        writes
    }
}

impl Memory {
    pub fn new(max_bytes: u64) -> Self {
        Self(Table::new(max_bytes))
    }

    pub fn bytes(&self) -> usize {
        self.0.bytes()
    }

    pub fn evictions(&self) -> u64 {
        self.0.evictions.load(Relaxed)
    }

    /// Drops some of the excess that a large write has left. Returns true if more must go.
    pub fn evict(&self) -> bool {
        self.0.evict()
    }

    /// This passes over every record.
    pub fn expire(&self, idle: Duration, now: Time) {
        self.0.expire(idle, now);
    }

    pub fn recall(&self, chain: &[Prefix], keys: Keys, now: Time) -> Found {
        let mut found = self.0.longest(chain);
        let running = found
            .get(Kind::Seen)
            .is_some_and(|(position, seen)| seen.is_running() || position.0 < chain.len());
        for (position, _) in found.0.iter().flatten() {
            if let Some(prefix) = chain.get(position.0 - 1) {
                self.0.touch((*prefix).into(), running, now);
            }
        }
        for (key, kind) in Found::unchained(keys) {
            if let Some(stored) = self.0.get(key, kind) {
                self.0.touch(key, running, now);
                found.set(Position::START, stored);
            }
        }
        found
    }

    /// `share` is shown each record that other replicas should have too.
    pub fn write(&self, write: Write, tenant: Tenant, now: Time, share: impl FnOnce(RecordKey, &Stored)) {
        match write {
            Write::Put(key, record) => self.0.update((key, Kind::from(&record)), tenant, now, |old| {
                // Another replica's clock may be ahead of ours.
                let revision = old.map_or(now, |old| now.max(old.revision + Duration::from_micros(1)));
                let stored = Stored { record, revision };
                share(key, &stored);
                stored
            }),
            Write::Served(latest) => self.add_to_status(latest, now),
            Write::MovedLimits(id, key) => {
                if let Some(Conversation { status, last_seen, .. }) = self.conversation(id) {
                    let moved = Status { requests: 0, checkpoints: 0, limits_key: Some(key), ..status };
                    self.add_to_status(Box::new(moved), last_seen);
                }
            }
        }
    }

    /// Takes another replica's record, unless ours is later.
    pub fn merge(&self, key: RecordKey, theirs: Stored, tenant: Tenant, now: Time) {
        self.0.update((key, theirs.kind()), tenant, now, |ours| {
            ours.filter(|ours| ours.revision > theirs.revision).unwrap_or(theirs)
        });
    }

    /// At most `most` of the conversations that this replica has served, latest first, and the number
    /// of them all. This passes over every record.
    pub fn conversations(&self, most: usize) -> (Vec<Conversation>, usize) {
        let mut ids = self.0.collect(Kind::Status, |used, record| match record {
            Record::Status(status) => Some((used, status.id)),
            _ => None,
        });
        ids.sort_unstable_by_key(|(used, _)| Reverse(*used));
        (ids.iter().take(most).filter_map(|(_, id)| self.conversation(*id)).collect(), ids.len())
    }

    pub fn conversation(&self, id: ConversationId) -> Option<Conversation> {
        let Stored { record: Record::Status(status), revision } = self.0.get(id.key(), Kind::Status)? else {
            return None;
        };
        let pending = match self.0.get(status.keys.session.into(), Kind::ClientCompaction) {
            // Subagents share the session.
            Some(Stored { record: Record::ClientCompaction(Some(pending)), .. }) => {
                Some(pending).filter(|pending| pending.seen.conversation == id)
            }
            _ => None,
        };
        Some(Conversation {
            limits: self.limits(status.limits_key),
            status: *status,
            last_seen: revision,
            pending,
        })
    }

    /// The breaker's state in each conversation that was seen `within` this long.
    pub fn breakers(&self, within: Duration, now: Time) -> Vec<BreakerState> {
        let keys = self.0.collect(Kind::Status, |used, record| match record {
            Record::Status(status) if now.since(used) <= within => Some(status.limits_key),
            _ => None,
        });
        keys.into_iter().map(|key| self.limits(key).breaker.state(now)).collect()
    }

    fn add_to_status(&self, mut latest: Box<Status>, now: Time) {
        self.0.update((latest.id.key(), Kind::Status), latest.keys.tenant, now, |old| {
            if let Some(Record::Status(old)) = old.map(|old| old.record) {
                latest.requests += old.requests;
                latest.checkpoints += old.checkpoints;
                latest.limits_key = latest.limits_key.or(old.limits_key);
            }
            Stored { record: Record::Status(latest), revision: now }
        });
    }

    fn limits(&self, key: Option<Prefix>) -> AttemptLimits {
        match key.and_then(|key| self.0.get(key.into(), Kind::AttemptLimits)) {
            Some(Stored { record: Record::AttemptLimits(limits), .. }) => *limits,
            _ => AttemptLimits::default(),
        }
    }
}
