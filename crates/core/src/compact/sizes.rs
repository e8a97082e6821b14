//! The sizes that follow from a limit.

use crate::models::{Output, Window};

/// Few answers are longer, whatever cap the client asks for.
const MAX_RESERVE: u64 = 20_000;
const MAX_USER_WORDS: u64 = 20_000;
/// Longer notes crowd out the work and are slow to write.
const MAX_NOTES: u64 = 4_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// The most input that the provider accepts.
    pub limit: u64,
    /// Compaction starts above this.
    pub threshold: u64,
}

impl Sizes {
    pub fn new(window: Window, requested_output: Option<u64>, threshold_share: f64) -> Self {
        let reserve = match window.output {
            Output::Separate => 0,
            Output::Shared | Output::Checked => {
                requested_output.unwrap_or(u64::MAX).min(MAX_RESERVE).min(window.tokens / 4)
            }
        };
        Self { limit: window.tokens, threshold: ((window.tokens - reserve) as f64 * threshold_share) as u64 }
    }

    /// Compaction stops at or below this.
    pub fn target(self) -> u64 {
        self.threshold / 2
    }

    /// A smaller gain is not worth a broken prompt cache, or a summary's price.
    pub fn worthwhile_gain(self) -> u64 {
        self.limit / 10
    }

    pub(super) fn newest_rounds(self) -> u64 {
        self.limit / 8
    }

    pub(super) fn ledger(self) -> u64 {
        self.limit / 10
    }

    pub(super) fn user_words(self) -> u64 {
        MAX_USER_WORDS.min(self.limit / 8)
    }

    /// The length that the summariser is asked to keep to.
    pub(super) fn notes(self) -> u64 {
        MAX_NOTES.min(self.limit / 20)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserve_comes_off_only_where_output_shares_the_window() {
        let threshold =
            |tokens, output, requested| Sizes::new(Window { tokens, output }, requested, 0.75).threshold;
        assert_eq!(threshold(200_000, Output::Separate, Some(32_000)), 150_000);
        assert_eq!(threshold(200_000, Output::Shared, Some(32_000)), 135_000);
        assert_eq!(threshold(200_000, Output::Checked, Some(4_000)), 147_000);
        assert_eq!(threshold(8_000, Output::Checked, None), 4_500);
    }
}
