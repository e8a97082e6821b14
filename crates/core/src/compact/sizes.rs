//! The sizes that follow from a limit.

use crate::Tokens;
use crate::models::{Output, Window};

/// Few answers are longer, whatever cap the client asks for.
const MAX_RESERVE: Tokens = Tokens(20_000);
const MAX_USER_WORDS: Tokens = Tokens(20_000);
/// Longer notes crowd out the work and are slow to write.
const MAX_NOTES: Tokens = Tokens(4_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// The most input that the provider accepts.
    pub limit: Tokens,
    /// Compaction starts above this.
    pub threshold: Tokens,
}

impl Sizes {
    pub fn new(window: Window, requested_output: Option<Tokens>, threshold_share: f64) -> Self {
        let reserve = match window.output {
            Output::Separate => Tokens::ZERO,
            Output::Shared | Output::Checked => {
                requested_output.unwrap_or(Tokens::MAX).min(MAX_RESERVE).min(window.tokens / 4)
            }
        };
        Self { limit: window.tokens, threshold: (window.tokens - reserve).scaled(threshold_share) }
    }

    /// Compaction stops at or below this.
    pub fn target(self) -> Tokens {
        self.threshold / 2
    }

    /// A smaller gain is not worth a broken prompt cache, or a summary's price.
    pub fn worthwhile_gain(self) -> Tokens {
        self.limit / 10
    }

    pub(super) fn newest_rounds(self) -> Tokens {
        self.limit / 8
    }

    pub(super) fn ledger(self) -> Tokens {
        self.limit / 10
    }

    pub(super) fn user_words(self) -> Tokens {
        MAX_USER_WORDS.min(self.limit / 8)
    }

    /// The length that the summariser is asked to keep to.
    pub(super) fn notes(self) -> Tokens {
        MAX_NOTES.min(self.limit / 20)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserve_comes_off_only_where_output_shares_the_window() {
        let threshold = |tokens, output, requested: Option<u64>| {
            Sizes::new(Window { tokens: Tokens(tokens), output }, requested.map(Tokens), 0.75).threshold.0
        };
        assert_eq!(threshold(200_000, Output::Separate, Some(32_000)), 150_000);
        assert_eq!(threshold(200_000, Output::Shared, Some(32_000)), 135_000);
        assert_eq!(threshold(200_000, Output::Checked, Some(4_000)), 147_000);
        assert_eq!(threshold(8_000, Output::Checked, None), 4_500);
    }
}
