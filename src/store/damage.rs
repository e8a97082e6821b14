//! Counting and logging what the shared store holds that cannot be used.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use strum::EnumCount;

use crate::clock::now;

/// What an earlier release stored is left in place, so one bad record may be met by many requests.
const LOG_PERIOD: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, strum::EnumCount, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Damage {
    Secret,
    /// A key of the wrong type, or a lease that does not expire.
    Key,
    Record,
}

#[derive(Default)]
pub struct DamageCounts {
    counts: [AtomicU64; Damage::COUNT],
    quiet_until: [AtomicU64; Damage::COUNT],
}

impl DamageCounts {
    pub fn get(&self, damage: Damage) -> u64 {
        self.counts.get(damage as usize).map_or(0, |count| count.load(Relaxed))
    }

    pub(super) fn report(&self, damage: Damage, found: u64) {
        let slot = self.counts.iter().zip(&self.quiet_until).nth(damage as usize);
        let Some((count, quiet_until)) = slot.filter(|_| found > 0) else { return };
        count.fetch_add(found, Relaxed);
        let now = now();
        if now.0 >= quiet_until.load(Relaxed) {
            quiet_until.store((now + LOG_PERIOD).0, Relaxed);
            let what = <&str>::from(damage);
            tracing::warn!(what, "the state store holds something unusable: ignoring or replacing it");
        }
    }
}
