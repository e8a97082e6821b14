//! How each tenant's calls to one model have lately fared.

use std::time::Duration;

use dashmap::DashMap;

use crate::{Time, Tokens, conversation::Route};

/// The pause in summaries after a first passing fault. It doubles with each further one.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_mins(5);
/// A provider's `retry-after` is obeyed up to this.
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);
/// How long an accepted size or a fault is remembered.
const RECENT: Duration = Duration::from_mins(10);
/// No limit is learned below this size, so smaller requests need no record.
const SMALL: Tokens = Tokens(1_000);

#[derive(Default)]
pub struct Routes(DashMap<Route, Health, foldhash::fast::RandomState>);

#[derive(Default)]
struct Health {
    paused_until: Time,
    pauses: u32,
    /// The status of the last fault that a client's own request met, and when.
    fault: Option<(u16, Time)>,
    /// The largest input that was lately accepted, and when.
    accepted: (Tokens, Time),
}

impl Routes {
    pub fn is_paused(&self, route: Route, now: Time) -> bool {
        self.0.get(&route).is_some_and(|health| now < health.paused_until)
    }

    /// Pauses summaries after a passing fault. Calls that fail together lengthen the pause once.
    pub fn pause(&self, route: Route, retry_after: Option<Duration>, now: Time) {
        let mut health = self.0.entry(route).or_default();
        if now >= health.paused_until {
            health.paused_until =
                now + FIRST_PAUSE.saturating_mul(2u32.saturating_pow(health.pauses)).min(LONGEST_PAUSE);
            health.pauses = health.pauses.saturating_add(1);
        }
        health.paused_until =
            health.paused_until.max(now + retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER));
    }

    pub fn summary_succeeded(&self, route: Route) {
        self.0.alter(&route, |_, health| Health { pauses: 0, ..health });
    }

    pub fn request_failed(&self, route: Route, status: u16, now: Time) {
        self.0.entry(route).or_default().fault = Some((status, now));
    }

    pub fn last_fault(&self, route: Route) -> Option<(u16, Time)> {
        self.0.get(&route)?.fault
    }

    pub fn accepted(&self, route: Route, input: Tokens, now: Time) {
        if input >= SMALL {
            let mut health = self.0.entry(route).or_default();
            if input >= health.accepted.0 || now.since(health.accepted.1) > RECENT {
                health.accepted = (input, now);
            }
        }
    }

    pub fn largest_accepted(&self, route: Route, now: Time) -> Option<Tokens> {
        let (input, at) = self.0.get(&route)?.accepted;
        (now.since(at) <= RECENT).then_some(input)
    }

    pub fn forget_accepted(&self, route: Route) {
        self.0.alter(&route, |_, health| Health { accepted: Default::default(), ..health });
    }

    pub fn clear(&self) {
        self.0.clear();
    }

    pub fn sweep(&self, now: Time) {
        self.0.retain(|_, health| {
            let last = health.paused_until.max(health.accepted.1).max(health.fault.unwrap_or_default().1);
            now.since(last) <= RECENT
        });
    }
}
