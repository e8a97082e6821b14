//! Correcting our own count by what the provider has reported for the same conversation.

use serde::{Deserialize, Serialize};

use super::Estimate;
use crate::Tokens;

/// A chat template adds up to about this much to any prompt, which says nothing of the ratio.
pub(super) const TEMPLATE: Tokens = Tokens(64);
/// The ratio starts at 1, with as much weight as this many tokens of evidence.
const PRIOR: Tokens = Tokens(100);
/// Evidence is halved past this size, so that the ratio follows a change in the kind of text.
const MEMORY: Tokens = Tokens(200_000);
/// No tokenizer is this many times finer or coarser than our estimate of it.
const MAX_RATIO: u64 = 3;
/// A provider can add this much that the body does not show, such as a hosted tool's prompt.
pub(super) const HIDDEN: Tokens = Tokens(4_000);
/// Where the upper bound serves as the count, a compaction widens it by at most one part in this many.
/// An unknown model's full margin would hide what a summary gains, and its ratio is known by then.
const CAUTIOUS_SHARE: u64 = 10;

/// The last request whose true size is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub reported: Tokens,
    #[serde(rename = "ours")]
    pub(super) estimated: Estimate,
    /// The growth seen so far, by the provider's count and by ours.
    growth: (Tokens, Tokens),
    /// Text is counted with the model's own tokenizer, so any overestimate was in media or framing.
    exact_text: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Calibration {
    pub anchor: Option<Anchor>,
    /// The upper bound serves as the count, because the server would truncate silently.
    pub cautious: bool,
}

impl Calibration {
    /// The provider's tokens for each of ours.
    pub fn ratio(&self) -> f64 {
        let (reported, estimated) = self.anchor.map(|anchor| anchor.growth).unwrap_or_default();
        let least =
            if self.anchor.is_some_and(|anchor| anchor.exact_text) { 1.0 } else { 1.0 / MAX_RATIO as f64 };
        (reported + PRIOR).share_of(estimated + PRIOR).clamp(least, MAX_RATIO as f64)
    }

    pub fn count(&self, estimated: Estimate) -> Estimate {
        self.with_caution(self.anchor.map_or(estimated, |anchor| anchor.extend(estimated, self.ratio())))
    }

    /// The count of a new compaction. What the provider counted may be the very part that has gone,
    /// so the whole request is uncertain again, and not only the difference.
    pub fn count_after_compaction(&self, estimated: Estimate) -> Estimate {
        let Some(anchor) = self.anchor.filter(|anchor| anchor.estimated != estimated) else {
            return self.count(estimated);
        };
        let count = anchor.extend(estimated, self.ratio());
        let tokens = if anchor.exact_text { count.tokens.max(estimated.tokens) } else { count.tokens };
        let scaled = |bound: Tokens| {
            Tokens((bound.as_f64() * tokens.as_f64() / estimated.tokens.as_f64().max(1.0)) as u64)
        };
        let widest = if self.cautious { tokens + tokens / CAUTIOUS_SHARE } else { Tokens::MAX };
        self.with_caution(Estimate {
            tokens,
            low: count.low.min(scaled(estimated.low)),
            high: count.high.max(scaled(estimated.high).min(widest)).max(tokens),
        })
    }

    fn with_caution(&self, count: Estimate) -> Estimate {
        if self.cautious { Estimate::exact(count.high) } else { count }
    }

    /// Takes the provider's count of a request for which ours was `estimated`.
    pub fn learn(&mut self, estimated: Estimate, reported: Tokens, exact_text: bool) {
        let tokens = estimated.tokens;
        let step = match self.anchor {
            Some(last) => reported
                .checked_sub(last.reported)
                .zip(tokens.checked_sub(last.estimated.tokens))
                .unwrap_or_default(),
            // With the model's own tokenizer, a first difference is all in the template and tools.
            None if exact_text => (tokens, tokens),
            None => (tokens.clamp(reported - TEMPLATE, reported + TEMPLATE), tokens),
        };
        let before = self.anchor.map(|last| last.growth).unwrap_or_default();
        let fade = if before.1 > MEMORY { 2 } else { 1 };
        let growth = (before.0 / fade + step.0, before.1 / fade + step.1);
        self.anchor = Some(Anchor { reported, estimated, growth, exact_text });
    }
}

/// Whether a provider's count can be the size of a prompt for which our count was `estimated`.
pub fn is_plausible(estimated: Estimate, reported: Tokens) -> bool {
    reported > Tokens::ZERO
        && (estimated.low / MAX_RATIO..=estimated.high * MAX_RATIO + HIDDEN).contains(&reported)
}

impl Anchor {
    fn extend(&self, now: Estimate, ratio: f64) -> Estimate {
        let base = self.reported.as_f64();
        let then = self.estimated;
        let change = |now: Tokens, then: Tokens| now.as_f64() - then.as_f64();
        let (tokens, low, high) = if now.tokens >= then.tokens {
            (
                base + ratio * change(now.tokens, then.tokens),
                base + ratio.min(1.0) * change(now.low, then.low),
                base + ratio.max(1.0) * change(now.high, then.high),
            )
        } else {
            // After a compaction, what is left and what has gone each give bounds, and both hold.
            let scale = self.reported.share_of(then.tokens);
            // A difference no larger than a template's is taken for one, and so stays whatever is removed.
            let is_template = self.reported.checked_sub(then.tokens).is_some_and(|extra| extra <= TEMPLATE);
            (
                if is_template {
                    base + change(now.tokens, then.tokens)
                } else {
                    scale * now.tokens.as_f64()
                },
                (scale.min(1.0) * now.low.as_f64()).max(base + scale.max(1.0) * change(now.high, then.high)),
                (scale.max(1.0) * now.high.as_f64()).min(base + scale.min(1.0) * change(now.low, then.low)),
            )
        };
        let tokens = Tokens(tokens.round() as u64);
        Estimate { tokens, low: tokens.min(Tokens(low as u64)), high: tokens.max(Tokens(high.ceil() as u64)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exactly(tokens: u64) -> Estimate {
        Estimate::exact(Tokens(tokens))
    }

    fn rough(tokens: u64) -> Estimate {
        let tokens = Tokens(tokens);
        Estimate { tokens, low: tokens * 8 / 10, high: tokens * 12 / 10 }
    }

    fn taught(lessons: &[(Estimate, u64)], exact_text: bool) -> Calibration {
        let mut calibration = Calibration::default();
        lessons.iter().for_each(|(ours, reported)| calibration.learn(*ours, Tokens(*reported), exact_text));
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
            assert!(count.tokens.0.abs_diff(truth) < truth / 100, "{count:?}");
            assert!((count.low..=count.high).contains(&Tokens(truth)), "{count:?}");
        }
    }

    #[test]
    fn a_templates_overhead_is_not_taken_for_a_ratio() {
        for exact_text in [true, false] {
            assert_eq!(taught(&[(exactly(10), 37)], exact_text).count(exactly(1010)).tokens.0, 1037);
        }
    }

    #[test]
    fn an_overpriced_image_does_not_discount_exactly_counted_text() {
        let calibration = taught(&[(exactly(100), 100), (exactly(1_100), 600)], true);
        assert_eq!(calibration.count(exactly(9_100)).tokens.0, 8_600);
        assert_eq!(calibration.count_after_compaction(exactly(9_100)).tokens.0, 9_100);
    }

    #[test]
    fn a_compacted_request_of_the_anchors_size_is_as_doubtful_as_any() {
        let count = taught(&[(rough(7_000), 7_000)], false).count_after_compaction(rough(7_010));
        assert_eq!(count, rough(7_010));
    }

    #[test]
    fn a_templates_overhead_outlasts_a_cut() {
        assert_eq!(taught(&[(exactly(2000), 2022)], true).count_after_compaction(exactly(900)).tokens.0, 922);
    }

    #[test]
    fn going_by_the_upper_bound_does_not_hide_what_a_cut_gains() {
        let vague = |tokens: u64| Estimate { high: Tokens(tokens * 15 / 10), ..rough(tokens) };
        let calibration = Calibration { cautious: true, ..taught(&[(vague(2_000), 2_000)], false) };
        assert_eq!(calibration.count_after_compaction(vague(1_200)), exactly(1_360));
    }

    #[test]
    fn a_server_that_truncates_is_judged_by_the_upper_bound() {
        assert_eq!(Calibration { anchor: None, cautious: true }.count(rough(1000)), exactly(1200));
    }

    #[test]
    fn a_sum_over_iterations_is_no_prompt_size() {
        assert!(is_plausible(rough(2_400), Tokens(2_479)));
        assert!(!is_plausible(rough(2_400), Tokens(404_500)));
        assert!(!is_plausible(rough(50_000), Tokens(2_048)));
    }
}
