//! What a provider's answers teach about one conversation's count and limit.

use serde::{Deserialize, Serialize};

use crate::{
    Time, Tokens,
    api::failure::Overflow,
    count::{Anchor, Calibration, Estimate},
    limit::{Discovered, Learned, Limit},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProviderFeedback {
    /// A short hash of the tenant, upstream and model that the feedback came from.
    pub route: u64,
    pub anchor: Option<Anchor>,
    pub limit: Option<Learned>,
    /// What errors have shown of the limits on a body's bytes and media.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<(Option<u64>, Option<u64>)>,
}

/// What an overflow error teaches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lesson {
    /// It holds the limit that the error states for the whole tenant, if it states one.
    Learned(Option<Learned>),
    /// The provider has just accepted a larger request, so the error must come again to be believed.
    Doubtful,
    /// This request cannot have exceeded a real limit.
    Implausible,
}

/// No model in use has a smaller window, so a smaller figure is something else.
const SMALLEST_LIMIT: Tokens = Tokens(1_000);
/// A provider's count can be this many times our upper bound.
const MAX_UNDERCOUNT: u64 = 3;

/// Whether a request of at most this size can have caused the error.
pub fn is_plausible(overflow: Overflow, size: Tokens, output_cap: Option<Tokens>) -> bool {
    let output = output_cap.unwrap_or_default();
    match overflow.limit {
        Some(limit) => (SMALLEST_LIMIT..size * MAX_UNDERCOUNT + output).contains(&limit),
        // The limit would be guessed at three quarters of the input.
        None => size.min(overflow.input.unwrap_or(Tokens::MAX)) > SMALLEST_LIMIT * 4 / 3,
    }
}

/// A request as it went to the provider.
#[derive(Clone, Copy, Debug)]
pub struct SentRequest {
    pub estimated: Estimate,
    pub output_cap: Option<Tokens>,
    pub limit: Option<Limit>,
    pub exact_text: bool,
    /// The server drops what does not fit, and reports what is left.
    pub truncates: bool,
    /// Part of the prompt was held by the provider.
    pub partial: bool,
    pub discovered: Discovered,
    /// The largest input that was lately accepted on this route.
    pub accepted: Option<Tokens>,
}

impl ProviderFeedback {
    /// Takes the provider's own count of a request.
    pub fn counted(&mut self, estimated: Estimate, exact_text: bool, reported: Tokens) {
        let mut calibration = Calibration { anchor: self.anchor, cautious: false };
        calibration.learn(estimated, reported, exact_text);
        self.anchor = calibration.anchor;
    }

    /// Takes a response's usage. Returns false if the usage cannot be the size of what was sent.
    pub fn used(&mut self, sent: &SentRequest, reported: Tokens) -> bool {
        let truncated = sent.truncates
            && sent.limit.is_some_and(|limit| reported.max(sent.estimated.low) >= limit.ceiling);
        let mut calibration = Calibration { anchor: self.anchor, cautious: false };
        let is_size =
            !truncated && !sent.partial && calibration.learn_usage(sent.estimated, reported, sent.exact_text);
        self.anchor = calibration.anchor;
        if is_size {
            self.limit = self.limit.filter(|own| reported <= own.limit.ceiling);
        }
        is_size
    }

    pub fn overflowed(&mut self, sent: &SentRequest, overflow: Overflow, now: Time) -> Lesson {
        if !is_plausible(
            overflow,
            if sent.partial { Tokens::MAX } else { sent.estimated.high },
            sent.output_cap,
        ) {
            return Lesson::Implausible;
        }
        let implied = overflow.limit.or((!sent.partial).then_some(sent.estimated.high));
        let is_confirmed =
            sent.discovered.window.zip(implied).is_some_and(|(listed, implied)| listed.tokens <= implied);
        if !is_confirmed && sent.accepted.zip(implied).is_some_and(|(accepted, implied)| implied < accepted) {
            return Lesson::Doubtful;
        }
        let learned = |limit| Learned::new(limit, sent.discovered, now);
        let stated = Limit::stated(overflow, sent.limit);
        // What the provider holds is not in our count, so its size would mislead every later request.
        if !sent.partial {
            let accepted = self.anchor.map(|anchor| anchor.reported);
            // A figure far under our own count is the size of something else, and would give a tiny limit.
            if let Some(input) = overflow.input.filter(|input| *input * MAX_UNDERCOUNT >= sent.estimated.low)
            {
                self.counted(sent.estimated, sent.exact_text, input);
            }
            let input = Calibration { anchor: self.anchor, cautious: false }.count(sent.estimated).tokens;
            let limit = match stated.or(sent.limit) {
                Some(limit) if limit.explains(input, sent.output_cap) => stated,
                known => Some(Limit::guessed(known, input, sent.output_cap, accepted)),
            };
            self.limit = limit.map(learned).or(self.limit);
        }
        Lesson::Learned(stated.map(learned))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        limit::LimitSource,
        models::{Output, Window},
    };

    fn sent(tokens: u64) -> SentRequest {
        let window = Window { tokens: Tokens(100_000), output: Output::Separate };
        SentRequest {
            estimated: Estimate::exact(Tokens(tokens)),
            output_cap: None,
            limit: Some(Limit::new(window, LimitSource::Configured)),
            exact_text: true,
            truncates: false,
            partial: false,
            discovered: Discovered::default(),
            accepted: None,
        }
    }

    #[test]
    fn an_overflow_without_numbers_stays_in_its_conversation() {
        let mut feedback = ProviderFeedback::default();
        assert!(feedback.used(&sent(18_000), Tokens(18_000)));
        assert_eq!(feedback.overflowed(&sent(20_000), Overflow::default(), Time(0)), Lesson::Learned(None));
        let limit = feedback.limit.unwrap().limit;
        assert_eq!((limit.window.tokens.0, limit.ceiling.0), (18_000, 19_999));
    }

    #[test]
    fn an_input_that_is_far_too_small_teaches_no_tiny_limit() {
        for (input, limit) in [(3, None), (1_500, Some(15_000))] {
            let mut feedback = ProviderFeedback::default();
            let overflow = Overflow { input: Some(Tokens(input)), ..Overflow::default() };
            feedback.overflowed(&sent(20_000), overflow, Time(0));
            assert_eq!((feedback.limit.map(|own| own.limit.window.tokens.0), feedback.anchor), (limit, None));
        }
    }

    #[test]
    fn usage_after_truncation_or_with_hidden_history_is_discarded() {
        let mut feedback = ProviderFeedback::default();
        assert!(!feedback.used(&SentRequest { truncates: true, ..sent(120_000) }, Tokens(90_000)));
        assert!(!feedback.used(&SentRequest { partial: true, ..sent(2_000) }, Tokens(5_000)));
        assert_eq!(feedback.anchor, None);
    }
}
