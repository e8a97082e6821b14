//! What a provider's answers teach about one conversation's count and limit.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Limit, Time};
use crate::{
    api::failure::Overflow,
    count::{
        Estimate,
        anchor::{self, Anchor, Calibration},
    },
};

/// How long a learned limit is grounds for a refusal, and a stated one holds for the whole tenant.
const TRUSTED: Duration = Duration::from_mins(10);
/// How much longer its own conversation is compacted by it. Finding it again costs a prompt cache.
const HEEDED: Duration = Duration::from_hours(2);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Learned {
    limit: Limit,
    until: Time,
}

impl Learned {
    pub fn new(limit: Limit, now: Time) -> Self {
        Self { limit, until: now + TRUSTED }
    }

    pub fn trusted(self, now: Time) -> Option<Limit> {
        (now < self.until).then_some(self.limit)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lessons {
    /// The tenant, upstream and model that they hold for.
    pub route: u64,
    pub anchor: Option<Anchor>,
    pub limit: Option<Learned>,
}

/// A request as it went to the provider.
#[derive(Clone, Copy, Debug)]
pub struct Sent {
    pub ours: Estimate,
    pub output_cap: Option<u64>,
    pub limit: Option<Limit>,
    pub exact_text: bool,
    /// The server drops what does not fit, and reports what is left.
    pub truncates: bool,
    /// Part of the prompt was held by the provider.
    pub partial: bool,
}

impl Lessons {
    /// The first of: this conversation's own overflow, one `stated` to its tenant, and `otherwise`.
    pub fn limit(&self, stated: Option<Learned>, otherwise: Option<Limit>, now: Time) -> Option<Limit> {
        let heeded = self.limit.filter(|own| now < own.until + HEEDED).map(|own| Limit {
            ceiling: otherwise.map_or(u64::MAX, |limit| limit.ceiling).max(own.limit.ceiling),
            ..own.limit
        });
        [self.limit, stated]
            .into_iter()
            .flatten()
            .find_map(|learned| learned.trusted(now))
            .or(heeded)
            .or(otherwise)
    }

    /// Takes the provider's own count of a request.
    pub fn counted(&mut self, ours: Estimate, exact_text: bool, reported: u64) {
        let mut calibration = Calibration { anchor: self.anchor, cautious: false };
        calibration.learn(ours, reported, exact_text);
        self.anchor = calibration.anchor;
    }

    /// Takes a response's usage. False if it cannot be the size of what was sent.
    pub fn used(&mut self, sent: &Sent, reported: u64) -> bool {
        let truncated =
            sent.truncates && sent.limit.is_some_and(|limit| reported.max(sent.ours.low) >= limit.ceiling);
        let is_size = !truncated && !sent.partial && anchor::is_plausible(sent.ours, reported);
        if is_size {
            self.counted(sent.ours, sent.exact_text, reported);
            self.limit = self.limit.filter(|own| reported <= own.limit.ceiling);
        }
        is_size
    }

    /// Takes an overflow error, and returns the limit that it states for the whole tenant.
    pub fn overflowed(&mut self, sent: &Sent, overflow: Overflow, now: Time) -> Option<Learned> {
        let stated = Limit::stated(overflow, sent.limit);
        // What the provider holds is not in our count, so its size would mislead every later request.
        if !sent.partial {
            let accepted = self.anchor.map(|anchor| anchor.reported);
            if let Some(input) = overflow.input {
                self.counted(sent.ours, sent.exact_text, input);
            }
            let input = Calibration { anchor: self.anchor, cautious: false }.count(sent.ours).tokens;
            let limit = match stated.or(sent.limit) {
                Some(limit) if limit.explains(input, sent.output_cap) => stated,
                known => Some(Limit::guessed(known, input, sent.output_cap, accepted)),
            };
            self.limit = limit.map(|limit| Learned::new(limit, now)).or(self.limit);
        }
        stated.map(|limit| Learned::new(limit, now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        models::{Output, Window},
        policy::LimitSource,
    };

    const START: Time = Time(0);

    fn configured() -> Option<Limit> {
        Some(Limit::new(Window { tokens: 100_000, output: Output::Separate }, LimitSource::Configured))
    }

    fn sent(tokens: u64) -> Sent {
        let ours = Estimate { tokens, low: tokens, high: tokens };
        Sent {
            ours,
            output_cap: None,
            limit: configured(),
            exact_text: true,
            truncates: false,
            partial: false,
        }
    }

    #[test]
    fn a_stated_limit_holds_for_the_tenant_for_ten_minutes_and_guides_its_conversation_for_longer() {
        let (mut own, other) = (Lessons::default(), Lessons::default());
        let stated =
            own.overflowed(&sent(20_000), Overflow { limit: Some(16_000), ..Overflow::default() }, START);
        let at = |lessons: Lessons, now| {
            lessons.limit(stated, configured(), now).map(|limit| (limit.window.tokens, limit.ceiling))
        };
        assert_eq!(at(other, START + (TRUSTED - Duration::from_secs(1))), Some((16_000, 16_000)));
        assert_eq!(at(other, START + TRUSTED), Some((100_000, 100_000)));
        assert_eq!(at(own, START + TRUSTED), Some((16_000, 100_000)));
        assert_eq!(at(own, START + TRUSTED + HEEDED), Some((100_000, 100_000)));
    }

    #[test]
    fn an_overflow_without_numbers_stays_in_its_conversation() {
        let mut lessons = Lessons::default();
        assert!(lessons.used(&sent(18_000), 18_000));
        assert_eq!(lessons.overflowed(&sent(20_000), Overflow::default(), START), None);
        let limit = lessons.limit(None, configured(), START).unwrap();
        assert_eq!((limit.window.tokens, limit.ceiling), (18_000, 19_999));
    }

    #[test]
    fn usage_after_truncation_or_with_hidden_history_is_discarded() {
        let mut lessons = Lessons::default();
        assert!(!lessons.used(&Sent { truncates: true, ..sent(120_000) }, 90_000));
        assert!(!lessons.used(&Sent { partial: true, ..sent(2_000) }, 5_000));
        assert_eq!(lessons.anchor, None);
    }
}
