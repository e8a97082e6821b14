//! Correcting our own count by what the provider has reported for the same conversation.

use serde::{Deserialize, Serialize};

use super::Estimate;

/// A chat template adds up to about this much to any prompt, which says nothing of the ratio.
const TEMPLATE_TOKENS: u64 = 64;
/// The ratio starts at 1 with the weight of this many tokens.
const PRIOR_TOKENS: u64 = 100;
/// Evidence is halved past this, so that the ratio follows a change in the kind of text.
const MEMORY_TOKENS: u64 = 200_000;
/// No tokenizer is this many times finer or coarser than our estimate of it.
const MAX_RATIO: u64 = 3;
/// A provider can add this much that the body does not show, such as a hosted tool's prompt.
const HIDDEN_TOKENS: u64 = 4_000;
/// Where the upper bound is the count, a cut adds one part in this many to it. An unknown model's
/// whole doubt would hide what a summary gains, and its ratio has been seen by then.
const CAUTIOUS_SHARE: u64 = 10;

/// The last request whose true size is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub reported: u64,
    ours: Estimate,
    /// Growth seen so far, by the provider's count and by ours.
    growth: (u64, u64),
    /// Text is counted with the model's own tokenizer. Where we were high, media or framing was.
    exact_text: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Calibration {
    pub anchor: Option<Anchor>,
    /// Go by the upper bound, because the server would truncate without a word.
    pub cautious: bool,
}

impl Calibration {
    /// The provider's tokens for each of ours.
    pub fn ratio(&self) -> f64 {
        let (theirs, ours) = self.anchor.map_or((0, 0), |anchor| anchor.growth);
        let ratio = theirs.saturating_add(PRIOR_TOKENS) as f64 / ours.saturating_add(PRIOR_TOKENS) as f64;
        let least =
            if self.anchor.is_some_and(|anchor| anchor.exact_text) { 1.0 } else { 1.0 / MAX_RATIO as f64 };
        ratio.clamp(least, MAX_RATIO as f64)
    }

    pub fn count(&self, ours: Estimate) -> Estimate {
        self.judged(self.anchor.map_or(ours, |anchor| anchor.extend(ours, self.ratio())))
    }

    /// For a new compaction. What the provider counted may be the very part that has gone, so the
    /// whole request is in doubt again, and not only the difference.
    pub fn count_after_compaction(&self, ours: Estimate) -> Estimate {
        let Some(anchor) = self.anchor.filter(|anchor| anchor.ours != ours) else { return self.count(ours) };
        let count = anchor.extend(ours, self.ratio());
        let tokens = if anchor.exact_text { count.tokens.max(ours.tokens) } else { count.tokens };
        let scaled = |bound: u64| (bound as f64 * tokens as f64 / ours.tokens.max(1) as f64) as u64;
        let widest = if self.cautious { tokens.saturating_add(tokens / CAUTIOUS_SHARE) } else { u64::MAX };
        self.judged(Estimate {
            tokens,
            low: count.low.min(scaled(ours.low)),
            high: count.high.max(scaled(ours.high).min(widest)).max(tokens),
        })
    }

    fn judged(&self, count: Estimate) -> Estimate {
        if self.cautious { exactly(count.high) } else { count }
    }

    /// Takes the provider's count of a request that we counted as `ours`.
    pub fn learn(&mut self, ours: Estimate, reported: u64, exact_text: bool) {
        let (before, step) = match self.anchor {
            Some(last) => (
                last.growth,
                reported.checked_sub(last.reported).zip(ours.tokens.checked_sub(last.ours.tokens)),
            ),
            // With the model's own tokenizer, a first difference is all in the template and tools.
            None if exact_text => ((0, 0), Some((ours.tokens, ours.tokens))),
            None => {
                let (least, most) =
                    (reported.saturating_sub(TEMPLATE_TOKENS), reported.saturating_add(TEMPLATE_TOKENS));
                ((0, 0), Some((ours.tokens.clamp(least, most), ours.tokens)))
            }
        };
        let step = step.unwrap_or_default();
        let fade = if before.1 > MEMORY_TOKENS { 2 } else { 1 };
        let growth = ((before.0 / fade).saturating_add(step.0), (before.1 / fade).saturating_add(step.1));
        self.anchor = Some(Anchor { reported, ours, growth, exact_text });
    }
}

/// Whether reported usage can be the size of a prompt that we counted as `ours`.
pub fn is_plausible(ours: Estimate, reported: u64) -> bool {
    reported > 0
        && (ours.low / MAX_RATIO..=ours.high.saturating_mul(MAX_RATIO).saturating_add(HIDDEN_TOKENS))
            .contains(&reported)
}

fn exactly(tokens: u64) -> Estimate {
    Estimate { tokens, low: tokens, high: tokens }
}

impl Anchor {
    fn extend(&self, now: Estimate, ratio: f64) -> Estimate {
        let (base, then) = (self.reported as f64, self.ours);
        let change = |now: u64, then: u64| now as f64 - then as f64;
        let (tokens, low, high) = if now.tokens >= then.tokens {
            (
                base + ratio * change(now.tokens, then.tokens),
                base + ratio.min(1.0) * change(now.low, then.low),
                base + ratio.max(1.0) * change(now.high, then.high),
            )
        } else {
            // After a cut, what is left and what has gone each give bounds; both hold.
            let scale = base / then.tokens as f64;
            // A difference no larger than a template's is one, and stays whatever is cut.
            let is_template =
                self.reported.checked_sub(then.tokens).is_some_and(|extra| extra <= TEMPLATE_TOKENS);
            (
                if is_template { base + change(now.tokens, then.tokens) } else { scale * now.tokens as f64 },
                (scale.min(1.0) * now.low as f64).max(base + scale.max(1.0) * change(now.high, then.high)),
                (scale.max(1.0) * now.high as f64).min(base + scale.min(1.0) * change(now.low, then.low)),
            )
        };
        let tokens = tokens.round() as u64;
        Estimate { tokens, low: tokens.min(low as u64), high: tokens.max(high.ceil() as u64) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rough(tokens: u64) -> Estimate {
        Estimate { tokens, low: tokens * 8 / 10, high: tokens * 12 / 10 }
    }

    fn taught(lessons: &[(Estimate, u64)], exact_text: bool) -> Calibration {
        let mut calibration = Calibration::default();
        lessons.iter().for_each(|(ours, reported)| calibration.learn(*ours, *reported, exact_text));
        calibration
    }

    #[test]
    fn a_request_that_the_provider_counted_is_exact() {
        assert_eq!(taught(&[(rough(1000), 1400)], false).count(rough(1000)), exactly(1400));
    }

    #[test]
    fn growth_and_cuts_are_scaled_by_the_ratio_seen() {
        let calibration = taught(&[(rough(10_000), 14_000), (rough(20_000), 28_000)], false);
        for ours in [30_000, 5_000] {
            let (count, truth) = (calibration.count(rough(ours)), ours * 14 / 10);
            assert!(count.tokens.abs_diff(truth) < truth / 100, "{count:?}");
            assert!((count.low..=count.high).contains(&truth), "{count:?}");
        }
    }

    #[test]
    fn a_templates_overhead_is_not_taken_for_a_ratio() {
        for exact_text in [true, false] {
            assert_eq!(taught(&[(exactly(10), 37)], exact_text).count(exactly(1010)).tokens, 1037);
        }
    }

    #[test]
    fn an_overpriced_image_does_not_discount_exactly_counted_text() {
        let calibration = taught(&[(exactly(100), 100), (exactly(1_100), 600)], true);
        assert_eq!(calibration.count(exactly(9_100)).tokens, 8_600);
        assert_eq!(calibration.count_after_compaction(exactly(9_100)).tokens, 9_100);
    }

    #[test]
    fn a_compacted_request_of_the_anchors_size_is_as_doubtful_as_any() {
        let count = taught(&[(rough(7_000), 7_000)], false).count_after_compaction(rough(7_010));
        assert_eq!(count, rough(7_010));
    }

    #[test]
    fn a_templates_overhead_outlasts_a_cut() {
        assert_eq!(taught(&[(exactly(2000), 2022)], true).count_after_compaction(exactly(900)).tokens, 922);
    }

    #[test]
    fn going_by_the_upper_bound_does_not_hide_what_a_cut_gains() {
        let vague = |tokens: u64| Estimate { tokens, low: tokens * 8 / 10, high: tokens * 15 / 10 };
        let calibration = Calibration { cautious: true, ..taught(&[(vague(2_000), 2_000)], false) };
        assert_eq!(calibration.count_after_compaction(vague(1_200)), exactly(1_360));
    }

    #[test]
    fn a_server_that_truncates_is_judged_by_the_upper_bound() {
        assert_eq!(Calibration { anchor: None, cautious: true }.count(rough(1000)), exactly(1200));
    }

    #[test]
    fn a_sum_over_iterations_is_no_prompt_size() {
        assert!(is_plausible(rough(2_400), 2_479));
        assert!(!is_plausible(rough(2_400), 404_500));
        assert!(!is_plausible(rough(50_000), 2_048));
    }
}
