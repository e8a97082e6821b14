//! What a provider's answers teach about one conversation's count and limit.

use serde::{Deserialize, Serialize};

use crate::{
    Time, Tokens,
    api::failure::Overflow,
    count::{self, Anchor, Calibration, Estimate},
    limit::{Learned, Limit},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProviderFeedback {
    /// A short hash of the tenant, upstream and model that the feedback came from.
    pub route: u64,
    pub anchor: Option<Anchor>,
    pub limit: Option<Learned>,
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
        let is_size = !truncated && !sent.partial && count::is_plausible(sent.estimated, reported);
        if is_size {
            self.counted(sent.estimated, sent.exact_text, reported);
            self.limit = self.limit.filter(|own| reported <= own.limit.ceiling);
        }
        is_size
    }

    /// Takes an overflow error, and returns the limit that it states for the whole tenant.
    pub fn overflowed(&mut self, sent: &SentRequest, overflow: Overflow, now: Time) -> Option<Learned> {
        let stated = Limit::stated(overflow, sent.limit);
        // What the provider holds is not in our count, so its size would mislead every later request.
        if !sent.partial {
            let accepted = self.anchor.map(|anchor| anchor.reported);
            if let Some(input) = overflow.input {
                self.counted(sent.estimated, sent.exact_text, input);
            }
            let input = Calibration { anchor: self.anchor, cautious: false }.count(sent.estimated).tokens;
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
        }
    }

    #[test]
    fn an_overflow_without_numbers_stays_in_its_conversation() {
        let mut feedback = ProviderFeedback::default();
        assert!(feedback.used(&sent(18_000), Tokens(18_000)));
        assert_eq!(feedback.overflowed(&sent(20_000), Overflow::default(), Time(0)), None);
        let limit = feedback.limit.unwrap().limit;
        assert_eq!((limit.window.tokens.0, limit.ceiling.0), (18_000, 19_999));
    }

    #[test]
    fn usage_after_truncation_or_with_hidden_history_is_discarded() {
        let mut feedback = ProviderFeedback::default();
        assert!(!feedback.used(&SentRequest { truncates: true, ..sent(120_000) }, Tokens(90_000)));
        assert!(!feedback.used(&SentRequest { partial: true, ..sent(2_000) }, Tokens(5_000)));
        assert_eq!(feedback.anchor, None);
    }
}
