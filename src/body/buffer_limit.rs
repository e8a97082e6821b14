//! Bounds the bytes of request bodies in memory, over all requests (`limits.max_buffered`).
//!
//! Bytes are charged as they arrive, so an upload that only announces a large body holds nothing.
//! Half-read bodies could then fill the limit and wait on each other for ever. So room for one
//! whole body is set aside as a lane, and the request that holds the lane never waits.

use std::sync::Arc;

use prometheus::IntGauge;
use tokio::sync::Semaphore;

use crate::config::Limits;
use crate::telemetry::Metrics;

/// Bytes to a permit, so that any body's permits fit the `u32` that a semaphore hands out.
const UNIT: usize = 1024;

pub struct BufferLimit {
    shared: Semaphore,
    lane: Semaphore,
    held: IntGauge,
    waiters: IntGauge,
}

/// One request's share of the limit, given back on drop.
pub struct Permit {
    buffer_limit: Arc<BufferLimit>,
    bytes: usize,
    units: usize,
    has_lane: bool,
}

impl BufferLimit {
    pub fn new(limits: &Limits, metrics: &Metrics) -> Self {
        let total = limits.max_buffered.as_u64();
        metrics.buffer_limit_bytes.set(i64::try_from(total).unwrap_or(i64::MAX));
        let shared = total.saturating_sub(limits.max_body.as_u64()) / UNIT as u64;
        Self {
            shared: Semaphore::new(shared.min(Semaphore::MAX_PERMITS as u64) as usize),
            lane: Semaphore::new(1),
            held: metrics.buffered_bytes.clone(),
            waiters: metrics.buffer_waiters.clone(),
        }
    }

    pub fn permit(self: &Arc<Self>) -> Permit {
        Permit { buffer_limit: self.clone(), bytes: 0, units: 0, has_lane: false }
    }

    pub fn has_waiters(&self) -> bool {
        self.waiters.get() > 0
    }
}

impl Permit {
    /// Makes the share this large, waiting in turn if that needs more room than is free.
    pub async fn resize(&mut self, bytes: usize) {
        let units = bytes.div_ceil(UNIT);
        if units <= self.units {
            self.buffer_limit.shared.add_permits(self.units - units);
            self.units = units;
        } else if !self.has_lane {
            self.acquire(u32::try_from(units - self.units).unwrap_or(u32::MAX)).await;
        }
        self.buffer_limit.held.add(bytes as i64 - self.bytes as i64);
        self.bytes = bytes;
    }

    async fn acquire(&mut self, units: u32) {
        let BufferLimit { shared, lane, waiters, .. } = &*self.buffer_limit;
        let granted = match shared.try_acquire_many(units) {
            Ok(granted) => Some(granted),
            Err(_) => {
                let _waiting = Waiting::new(waiters);
                tokio::select! {
                    biased;
                    granted = shared.acquire_many(units) => granted.ok(),
                    lane = lane.acquire() => {
                        self.has_lane = lane.map(|lane| lane.forget()).is_ok();
                        None
                    }
                }
            }
        };
        if let Some(granted) = granted {
            self.units += granted.num_permits();
            granted.forget();
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.buffer_limit.held.sub(self.bytes as i64);
        self.buffer_limit.shared.add_permits(self.units);
        self.buffer_limit.lane.add_permits(self.has_lane.into());
    }
}

/// Counts a waiter until it is served, or its client goes away.
struct Waiting<'a>(&'a IntGauge);

impl<'a> Waiting<'a> {
    fn new(waiters: &'a IntGauge) -> Self {
        waiters.inc();
        Self(waiters)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}
