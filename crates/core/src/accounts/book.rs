//! The accounts that all requests share.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use dashmap::DashMap;

use super::{Quotas, allowance::Allowances, routes::Routes};
use crate::{Time, transcript::Fingerprint};

/// The most summaries in flight for one tenant and upstream. More would mostly meet its rate limit.
const MAX_SUMMARIES: u32 = 16;

#[derive(Default)]
pub struct Accounts {
    pub quotas: Quotas,
    pub(crate) allowances: Allowances,
    pub(crate) routes: Routes,
    summaries: DashMap<Fingerprint, u32, foldhash::fast::RandomState>,
    reloaded_at: AtomicU64,
}

/// One summary's place among those in flight, which it gives up when dropped.
pub struct SummarySlot(Arc<Accounts>, Fingerprint);

impl Accounts {
    /// Limits that were learned before now no longer hold, since a reload often follows a server's restart.
    pub fn reloaded(&self, now: Time) {
        self.reloaded_at.store(now.0, Relaxed);
        self.routes.clear();
    }

    pub(crate) fn reloaded_at(&self) -> Time {
        Time(self.reloaded_at.load(Relaxed))
    }

    /// `upstream` stands for a tenant and an upstream.
    pub(crate) fn summary_slot(self: &Arc<Self>, upstream: Fingerprint) -> Option<SummarySlot> {
        let mut running = self.summaries.entry(upstream).or_default();
        (*running < MAX_SUMMARIES).then(|| {
            *running += 1;
            SummarySlot(self.clone(), upstream)
        })
    }

    /// Forgets what no longer matters.
    pub fn sweep(&self, now: Time) {
        self.quotas.sweep(now);
        self.allowances.sweep(now);
        self.routes.sweep(now);
    }
}

impl Drop for SummarySlot {
    fn drop(&mut self) {
        self.0.summaries.remove_if_mut(&self.1, |_, running| {
            *running -= 1;
            *running == 0
        });
    }
}
