//! How each tenant's calls to one model have lately fared.

use std::{ops::RangeInclusive, time::Duration};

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
/// An outage is taken to begin this long before a client's request meets it, and to last as long after.
const AROUND: Duration = Duration::from_secs(30);
/// A smaller summary call would have no room beside its instructions.
const SMALLEST_CALL: Tokens = Tokens(2_000);

#[derive(Default)]
pub struct Routes(DashMap<Route, Health, foldhash::fast::RandomState>);

#[derive(Default)]
struct Health {
    paused_until: Time,
    pauses: u32,
    outage: Option<Outage>,
    /// The size of the last summary call that was over the provider's whole quota, and when.
    too_large: Option<(Tokens, Time)>,
    /// The largest input that was lately accepted, and when.
    accepted: (Tokens, Time),
}

/// A run of faults that clients' own requests met.
#[derive(Clone, Copy, Default)]
pub struct Outage {
    /// The status of the last one.
    pub status: u16,
    first: Time,
    pub last: Time,
}

impl Outage {
    pub fn span(self) -> RangeInclusive<Time> {
        Time(self.first.0.saturating_sub(AROUND.as_micros() as u64))..=self.last + AROUND
    }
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
        let outage = &mut self.0.entry(route).or_default().outage;
        let first =
            outage.filter(|outage| now.since(outage.last) <= AROUND * 2).map_or(now, |outage| outage.first);
        *outage = Some(Outage { status, first, last: now });
    }

    pub fn last_outage(&self, route: Route) -> Option<Outage> {
        self.0.get(&route)?.outage
    }

    pub fn call_was_too_large(&self, route: Route, input: Tokens, now: Time) {
        self.0.entry(route).or_default().too_large = Some((input, now));
    }

    /// The most input for a summary call: half of one that was lately over the provider's whole quota.
    pub fn largest_call(&self, route: Route, now: Time) -> Tokens {
        let too_large = self.0.get(&route).and_then(|health| health.too_large);
        too_large
            .filter(|(_, at)| now.since(*at) <= RECENT)
            .map_or(Tokens::MAX, |(input, _)| (input / 2).max(SMALLEST_CALL))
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
            let (outage, too_large) =
                (health.outage.unwrap_or_default(), health.too_large.unwrap_or_default());
            [health.paused_until, health.accepted.1, outage.last, too_large.1]
                .iter()
                .any(|at| now.since(*at) <= RECENT)
        });
    }
}
