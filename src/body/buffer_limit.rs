//! Bounds the bytes of request bodies in memory, over all requests (`limits.max_buffered`).

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use plimsoll_core::transcript::Tenant;
use prometheus::IntGauge;
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};

use super::admission::{Admission, ShareId};
use crate::config::Limits;
use crate::telemetry::Metrics;

pub struct BufferLimit {
    bytes: usize,
    admission: Mutex<Admission>,
    next_id: AtomicU64,
    open: TaskTracker,
    held: IntGauge,
    waiters: IntGauge,
}

/// One request's share of the limit, given back on drop.
pub struct Permit {
    buffer_limit: Arc<BufferLimit>,
    id: ShareId,
    tenant: Tenant,
    /// The bytes set aside for it, and those of them that it has filled.
    room: usize,
    held: usize,
    _open: TaskTrackerToken,
}

impl BufferLimit {
    /// `open` tracks each permit. A summary holds its request's, so a shutdown waits for summaries too.
    pub fn new(limits: &Limits, metrics: &Metrics, open: TaskTracker) -> Self {
        let bytes = usize::try_from(limits.max_buffered.as_u64()).unwrap_or(usize::MAX);
        metrics.buffer_limit_bytes.set(i64::try_from(bytes).unwrap_or(i64::MAX));
        Self {
            bytes,
            admission: Mutex::new(Admission::new(bytes)),
            next_id: AtomicU64::new(0),
            open,
            held: metrics.buffered_bytes.clone(),
            waiters: metrics.buffer_waiters.clone(),
        }
    }

    pub fn permit(self: &Arc<Self>, tenant: Tenant) -> Permit {
        let id = self.next_id.fetch_add(1, Relaxed);
        Permit { buffer_limit: self.clone(), id, tenant, room: 0, held: 0, _open: self.open.token() }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Admission) -> T) -> T {
        let mut admission = self.admission.lock().unwrap_or_else(PoisonError::into_inner);
        let result = change(&mut admission);
        self.waiters.set(admission.waiters() as i64);
        result
    }
}

impl Permit {
    pub(super) fn limit(&self) -> usize {
        self.buffer_limit.bytes
    }

    pub(super) fn room(&self) -> usize {
        self.room
    }

    /// Whether it has room while others wait for some.
    pub(super) fn is_in_the_way(&self) -> bool {
        self.room > 0 && self.buffer_limit.waiters.get() > 0
    }

    /// Sets aside at least this much room, waiting its turn if need be.
    pub(super) async fn reserve(&mut self, bytes: usize) {
        if bytes > self.room {
            if let Some(granted) = self.buffer_limit.change(|all| all.grow(self.id, self.tenant, bytes)) {
                let _ = granted.await;
            }
            self.room = bytes;
        }
    }

    /// Records that this much is in memory, once there is room for it.
    pub(super) async fn hold(&mut self, bytes: usize) {
        self.reserve(bytes).await;
        self.buffer_limit.held.add(bytes as i64 - self.held as i64);
        self.held = bytes;
    }

    /// Gives back the room that is not filled, but for `spare` bytes.
    pub fn trim(&mut self, spare: usize) {
        let room = self.held.saturating_add(spare);
        if room < self.room {
            self.buffer_limit.change(|all| all.shrink(self.id, room));
            self.room = room;
        }
    }

    /// Makes it count among background summaries, where no request waits for it. False if they have no room.
    pub fn move_to_background(&self) -> bool {
        self.buffer_limit.change(|all| all.move_to_background(self.id))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.buffer_limit.held.sub(self.held as i64);
        self.buffer_limit.change(|all| all.remove(self.id));
    }
}
