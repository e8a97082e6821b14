//! Decides whose body gets room in memory next.
//!
//! Most of the room is given out in strict order, so that a large request gets its turn. The rest
//! lets small requests pass that queue.

use std::cmp::Reverse;

use foldhash::HashMap;
use plimsoll_core::transcript::Tenant;
use tokio::sync::oneshot;

/// One part in this many is kept for small requests.
const EXPRESS_DIVISOR: usize = 16;
/// A request is small if this many like it would still fit there, so a smaller one always finds room.
const EXPRESS_COPIES: usize = 4;
/// Bodies that are kept for background summaries may take one part in this many, beside the limit.
const BACKGROUND_DIVISOR: usize = 4;

/// Names one request's share. A lower number is older.
pub type ShareId = u64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pool {
    Main,
    Express,
    Background,
}

struct Share {
    tenant: Tenant,
    pool: Pool,
    bytes: usize,
}

struct Waiter {
    bytes: usize,
    granted: oneshot::Sender<()>,
}

pub struct Admission {
    /// The bytes of each pool, and those in use.
    size: [usize; 3],
    used: [usize; 3],
    shares: HashMap<ShareId, Share>,
    waiters: HashMap<ShareId, Waiter>,
}

impl Admission {
    pub fn new(limit: usize) -> Self {
        let express = limit / EXPRESS_DIVISOR;
        let size = [limit - express, express, limit / BACKGROUND_DIVISOR];
        Self { size, used: [0; 3], shares: HashMap::default(), waiters: HashMap::default() }
    }

    pub fn waiters(&self) -> usize {
        self.waiters.len()
    }

    /// Grows a share to this size: at once, or when the receiver resolves.
    pub fn grow(&mut self, id: ShareId, tenant: Tenant, bytes: usize) -> Option<oneshot::Receiver<()>> {
        self.shares.entry(id).or_insert(Share { tenant, pool: Pool::Main, bytes: 0 });
        if self.waiters.is_empty() && bytes <= self.room_for(id, Pool::Main) {
            self.place(id, Pool::Main, bytes);
            return None;
        }
        let (granted, receiver) = oneshot::channel();
        self.waiters.insert(id, Waiter { bytes, granted });
        self.admit();
        self.waiters.contains_key(&id).then_some(receiver)
    }

    pub fn shrink(&mut self, id: ShareId, bytes: usize) {
        if let Some(share) = self.shares.get(&id) {
            self.place(id, share.pool, bytes.min(share.bytes));
            self.admit();
        }
    }

    pub fn remove(&mut self, id: ShareId) {
        self.waiters.remove(&id);
        self.place(id, Pool::Main, 0);
        self.shares.remove(&id);
        self.admit();
    }

    /// Moves a share out of the way of requests. False if there is no room for it there.
    pub fn move_to_background(&mut self, id: ShareId) -> bool {
        let bytes = self.shares.get(&id).map_or(0, |share| share.bytes);
        let fits = bytes <= self.room_for(id, Pool::Background)
            || self.used[Pool::Background as usize] == self.held(id, Pool::Background);
        if fits {
            self.place(id, Pool::Background, bytes);
            self.admit();
        }
        fits
    }

    fn admit(&mut self) {
        while let Some((id, pool)) = self.next()
            && let Some(waiter) = self.waiters.remove(&id)
        {
            self.place(id, pool, waiter.bytes);
            let _ = waiter.granted.send(());
        }
    }

    /// The waiter to serve now, and from which pool.
    fn next(&self) -> Option<(ShareId, Pool)> {
        let (&smallest, least) = self.waiters.iter().min_by_key(|(id, waiter)| (waiter.bytes, **id))?;
        let mut in_use = HashMap::<Tenant, usize>::default();
        for (id, share) in &self.shares {
            if share.pool == Pool::Main && share.bytes > 0 && !self.waiters.contains_key(id) {
                *in_use.entry(share.tenant).or_default() += share.bytes;
            }
        }
        // First comes the tenant that uses least. Of its requests, those that hold room finish first.
        let turn = |id: &ShareId| {
            let tenant_uses = self.shares.get(id).and_then(|share| in_use.get(&share.tenant));
            (tenant_uses.copied().unwrap_or(0), Reverse(self.held(*id, Pool::Main) > 0), *id)
        };
        let (&first, waiter) = self.waiters.iter().min_by_key(|(id, _)| turn(id))?;
        // If all who hold room wait for more, none will come free. The first then goes past the limit.
        // It stays the first until it has finished, so only one request is ever past it.
        if waiter.bytes <= self.room_for(first, Pool::Main) || in_use.is_empty() {
            return Some((first, Pool::Main));
        }
        (least.bytes <= self.room_for(smallest, Pool::Express) / EXPRESS_COPIES)
            .then_some((smallest, Pool::Express))
    }

    fn held(&self, id: ShareId, pool: Pool) -> usize {
        self.shares.get(&id).filter(|share| share.pool == pool).map_or(0, |share| share.bytes)
    }

    /// The largest size that this share could have in a pool.
    fn room_for(&self, id: ShareId, pool: Pool) -> usize {
        self.size[pool as usize].saturating_sub(self.used[pool as usize] - self.held(id, pool))
    }

    fn place(&mut self, id: ShareId, pool: Pool, bytes: usize) {
        if let Some(share) = self.shares.get_mut(&id) {
            self.used[share.pool as usize] -= share.bytes;
            self.used[pool as usize] += bytes;
            (share.pool, share.bytes) = (pool, bytes);
        }
    }
}
