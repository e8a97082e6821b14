//! How far a response's usage is believed. A count call or an overflow error comes from the check that
//! enforces the limit, but usage is bookkeeping, which servers and gateways get wrong.

use super::{
    Calibration, Estimate,
    anchor::{HIDDEN, TEMPLATE, is_plausible},
};
use crate::{Tokens, api::Usage};

/// Usage may lie this many times beyond either bound.
const MARGIN: f64 = 1.5;

impl Calibration {
    /// The size of the prompt by this usage. Some servers include the cache in a figure that should leave
    /// it out, so that the total has it twice. That reading is taken only where ours rules the total out.
    pub fn prompt_size(&self, estimated: Estimate, usage: Usage) -> Option<Tokens> {
        let (total, cache) = (usage.input?, usage.cached + usage.cache_written);
        let (once, expected) = (total - cache, self.count(estimated));
        let distance = |size: Tokens| size.0.abs_diff(expected.tokens.0);
        let is_doubled = once >= cache && total > expected.high && distance(once) < distance(total);
        Some(if is_doubled { once } else { total })
    }

    /// Learns from usage, unless it is far outside our own bounds. Returns whether it was believed.
    pub fn learn_usage(&mut self, estimated: Estimate, reported: Tokens, exact_text: bool) -> bool {
        let expected = self.count(estimated);
        // Only a count call or an error can have set an anchor so far out, which shows that our bounds are wrong.
        let is_proven = self.anchor.is_some_and(|anchor| !is_near(anchor.estimated, anchor.reported));
        let is_believed = is_plausible(estimated, reported)
            && (is_near(estimated, reported) || is_proven && is_near(expected, reported));
        if is_believed {
            self.learn(estimated, reported, exact_text);
        } else if !is_proven && !is_near(estimated, expected.tokens) {
            // While the prompt was small, the same fault passed for a hidden part and taught a false ratio.
            self.anchor = None;
        }
        is_believed
    }
}

fn is_near(ours: Estimate, reported: Tokens) -> bool {
    // The wider the bounds, the less is known of the tokenizer, and the further it may be beyond them.
    let margin = MARGIN.max(ours.high.share_of(ours.tokens).powi(2));
    (reported + TEMPLATE).as_f64() * MARGIN >= ours.low.as_f64()
        && (reported - HIDDEN).as_f64() <= ours.high.as_f64() * margin
}

#[cfg(test)]
mod tests {
    use super::*;

    fn within(tokens: u64, [low, high]: [u64; 2]) -> Estimate {
        let tokens = Tokens(tokens);
        Estimate { tokens, low: tokens * low / 100, high: tokens * high / 100 }
    }

    const EXACT: [u64; 2] = [100, 100];
    const CLAUDE: [u64; 2] = [87, 115];
    const UNKNOWN: [u64; 2] = [80, 140];

    /// Our count of a last request of 62,000, after a conversation that grew to it by 2,000 a turn.
    /// `usage` gets our count of each request and of the one before.
    fn counted(bounds: [u64; 2], usage: impl Fn(u64, u64) -> [u64; 3]) -> u64 {
        let mut calibration = Calibration::default();
        for ours in (2_000..=60_000).step_by(2_000) {
            let [input, cached, cache_written] = usage(ours, ours - 2_000).map(Tokens);
            let usage = Usage { input: Some(input), cached, cache_written, ..Usage::default() };
            let estimated = within(ours, bounds);
            let size = calibration.prompt_size(estimated, usage).unwrap();
            calibration.learn_usage(estimated, size, bounds == EXACT);
        }
        calibration.count(within(62_000, bounds)).tokens.0
    }

    #[test]
    fn a_cache_that_is_counted_twice_gives_the_counts_of_honest_usage() {
        for bounds in [EXACT, CLAUDE, UNKNOWN] {
            let honest = counted(bounds, |now, before| [now, before, now - before]);
            assert_eq!(honest, 62_000);
            assert_eq!(counted(bounds, |now, before| [now + before, before, 0]), honest);
            assert_eq!(counted(bounds, |now, before| [2 * now, before, now - before]), honest);
        }
        // From an unknown tokenizer, a third more could be honest.
        for bounds in [EXACT, CLAUDE] {
            assert_eq!(counted(bounds, |now, before| [now + before / 3, before / 3, 0]), 62_000);
        }
    }

    #[test]
    fn usage_far_outside_the_bounds_teaches_nothing() {
        for bounds in [EXACT, CLAUDE] {
            assert_eq!(counted(bounds, |now, _| [2 * now, 0, 0]), 62_000);
            assert_eq!(counted(bounds, |now, _| [now * 4 / 10, 0, 0]), 62_000);
        }
    }

    #[test]
    fn an_unknown_tokenizer_and_a_hidden_prompt_still_calibrate() {
        for tenths in [6, 13, 19, 25] {
            let count = counted(UNKNOWN, |now, before| [now * tenths / 10, before * tenths / 10, 0]);
            assert!(count.abs_diff(6_200 * tenths) < 100, "{tenths}: {count}");
        }
        for hidden in [500, 4_000, 15_000] {
            let count = counted(EXACT, |now, before| [now + hidden, before, 0]);
            assert!(count.abs_diff(62_000 + hidden) <= hidden / 50, "{hidden}: {count}");
        }
    }

    #[test]
    fn usage_that_agrees_with_an_overflow_errors_count_is_believed() {
        let mut calibration = Calibration::default();
        assert!(!calibration.learn_usage(within(50_000, CLAUDE), Tokens(110_000), false));
        calibration.learn(within(60_000, CLAUDE), Tokens(132_000), false);
        assert!(calibration.learn_usage(within(50_000, CLAUDE), Tokens(110_000), false));
    }
}
