//! A limit, and what it says about a request.

use serde::{Deserialize, Serialize};

use crate::{
    Tokens,
    api::failure::Overflow,
    count::Estimate,
    models::{Output, Window},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum LimitSource {
    #[strum(to_string = "learned from the provider's error")]
    Learned,
    #[strum(to_string = "from the configuration")]
    Configured,
    #[strum(to_string = "reported by the server")]
    Discovered,
    #[strum(to_string = "from the built-in catalogue")]
    Catalogue,
    #[strum(to_string = "the request's num_ctx")]
    Requested,
    #[strum(to_string = "Ollama's default")]
    OllamaDefault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    /// The sizes of compaction follow from this.
    pub window: Window,
    /// Only a request above this is known not to fit. It is higher than the window when that is
    /// a guess, from an overflow that gave no numbers.
    pub ceiling: Tokens,
    pub source: LimitSource,
}

impl Limit {
    /// Stands in where no limit is known. No request reaches it, so all are counted and forwarded.
    pub const NONE: Self = Self {
        window: Window { tokens: Tokens(u64::MAX / 4), output: Output::Separate },
        ceiling: Tokens::MAX,
        source: LimitSource::Catalogue,
    };

    pub fn new(window: Window, source: LimitSource) -> Self {
        Self { window, ceiling: window.tokens, source }
    }

    pub fn rules_out(&self, count: Estimate) -> bool {
        count.low > self.ceiling
    }

    /// The limit that an error states. `known` is the limit that applied until then.
    pub fn stated(overflow: Overflow, known: Option<Self>) -> Option<Self> {
        let output = match known.map(|known| known.window.output) {
            _ if overflow.with_output => Output::Checked,
            Some(Output::Separate) => Output::Separate,
            _ => Output::Shared,
        };
        Some(Self::new(Window { tokens: overflow.limit?, output }, LimitSource::Learned))
    }

    /// Whether the provider would refuse this much input and requested output.
    pub fn explains(&self, input: Tokens, requested: Option<Tokens>) -> bool {
        let output = if self.window.output == Output::Checked { requested } else { None };
        input + output.unwrap_or_default() > self.window.tokens
    }

    /// For a request that overflowed although our count and limit said that it would fit: `refused`
    /// is its input, and `accepted` the largest that is known to have passed.
    pub fn guessed(
        known: Option<Self>,
        refused: Tokens,
        requested: Option<Tokens>,
        accepted: Option<Tokens>,
    ) -> Self {
        let (window, ceiling) = match known.zip(requested) {
            // The window is known, so our count is low, and less output may be enough.
            Some((known, requested))
                if known.source == LimitSource::Learned && known.window.output == Output::Checked =>
            {
                (Window { tokens: (refused + requested) / 10 * 9, output: Output::Checked }, known.ceiling)
            }
            _ => {
                let tokens =
                    accepted.filter(|accepted| *accepted < refused).unwrap_or_default().max(refused / 4 * 3);
                (Window { tokens, output: Output::Separate }, refused - Tokens(1))
            }
        };
        Self { window, ceiling, source: LimitSource::Learned }
    }

    /// The output cap to send, when the provider would refuse the requested one.
    pub fn lowered_output(&self, count: Estimate, requested: Option<Tokens>) -> Option<Tokens> {
        let room = self.window.tokens - count.tokens;
        let requested =
            requested.filter(|requested| self.window.output == Output::Checked && *requested > room)?;
        // Where the true room may be far larger, a guess must not cut the answer to nothing. If the
        // provider then refuses, its error gives the count.
        let most = self.window.tokens - count.low;
        if room < most / 2 {
            return (requested > most).then_some(most / 2);
        }
        Some((room - (count.high - count.tokens).min(room / 4)).max(Tokens(1)))
    }

    /// Whether the provider is certain to refuse this input with this much output.
    pub fn rules_out_output(&self, count: Estimate, requested: Tokens) -> bool {
        // A listing does not say whether the server refuses a large output cap, or lowers it.
        self.source != LimitSource::Discovered
            && self.window.output == Output::Checked
            && count.low + requested > self.ceiling
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_output_cap_is_lowered_only_where_the_provider_checks_it() {
        let limit = |output| Limit::new(Window { tokens: Tokens(1000), output }, LimitSource::Configured);
        let count = Estimate { tokens: Tokens(700), low: Tokens(690), high: Tokens(710) };
        assert_eq!(limit(Output::Checked).lowered_output(count, Some(Tokens(500))), Some(Tokens(290)));
        assert_eq!(limit(Output::Checked).lowered_output(count, Some(Tokens(300))), None);
        assert_eq!(limit(Output::Checked).lowered_output(count, None), None);
        assert_eq!(limit(Output::Shared).lowered_output(count, Some(Tokens(500))), None);
    }

    #[test]
    fn a_doubtful_count_does_not_cut_the_answer_to_nothing() {
        let limit =
            Limit::new(Window { tokens: Tokens(1000), output: Output::Checked }, LimitSource::Configured);
        let count = Estimate { tokens: Tokens(1020), low: Tokens(800), high: Tokens(1400) };
        assert_eq!(limit.lowered_output(count, Some(Tokens(150))), None);
        assert_eq!(limit.lowered_output(count, Some(Tokens(500))), Some(Tokens(100)));
    }

    #[test]
    fn a_guessed_limit_refuses_only_what_has_been_seen_to_fail() {
        let limit = Limit::guessed(None, Tokens(1001), None, Some(Tokens(100)));
        assert_eq!(limit.window.tokens, Tokens(750));
        assert!(!limit.rules_out(Estimate { tokens: Tokens(1000), low: Tokens(1000), high: Tokens(1000) }));
        assert!(limit.rules_out(Estimate { tokens: Tokens(1001), low: Tokens(1001), high: Tokens(1001) }));
    }
}
