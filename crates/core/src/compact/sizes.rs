//! The sizes that follow from a limit.

use crate::{
    Tokens,
    models::{Output, Window},
};

/// Few answers are longer, whatever cap the client asks for.
const MAX_RESERVE: Tokens = Tokens(20_000);
/// Longer notes crowd out the work and are slow to write.
const MAX_NOTES: Tokens = Tokens(4_000);
/// The threshold is this share of the limit by default.
const USUAL_SHARE: f64 = 0.75;
/// Compaction starts at this share of a client's own trigger, which leaves time to write a summary.
const BEFORE_TRIGGER: f64 = 0.85;
/// From this share of the trigger on, the next answer and result could reach it.
const NEAR_TRIGGER: f64 = 0.93;
/// What a compaction keeps by choice takes at most this share of the room beside the pinned content.
const KEPT_SHARE: f64 = 0.6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// The most input that may be sent.
    pub limit: Tokens,
    /// A larger request leaves too little room for its answer, or may make the client compact itself.
    pub full: Tokens,
    /// A larger request does not go on while its summary is written.
    pub urgent: Tokens,
    /// Compaction starts above this.
    pub threshold: Tokens,
    /// The threshold that the limit alone gives.
    pub usual_threshold: Tokens,
}

/// The room for each thing that a compaction keeps by choice.
#[derive(Clone, Copy)]
pub(super) struct Budgets {
    pub newest_rounds: Tokens,
    pub working_set: Tokens,
    pub names: Tokens,
    pub ledger: Tokens,
    /// The length that the summariser is asked to keep to.
    pub notes: Tokens,
}

impl Sizes {
    pub fn new(window: Window, requested_output: Option<Tokens>, threshold_share: f64) -> Self {
        let limit = window.tokens;
        let reserve = match window.output {
            Output::Separate => Tokens::ZERO,
            Output::Shared | Output::Checked => {
                requested_output.unwrap_or(Tokens::MAX).min(MAX_RESERVE).min(limit / 4)
            }
        };
        let threshold = (limit - reserve).scaled(threshold_share);
        Self { limit, full: limit - reserve, urgent: limit, threshold, usual_threshold: threshold }
    }

    /// Leaves room for an answer of this length.
    pub fn leaving(self, output: Tokens) -> Self {
        let limit = self.limit - output;
        Self {
            limit,
            full: self.full.min(limit),
            urgent: self.urgent.min(limit),
            threshold: self.threshold.min(limit),
            ..self
        }
    }

    pub fn with_budget(self, budget: Tokens) -> Self {
        Self { threshold: self.threshold.min(budget), ..self }
    }

    /// For a client that compacts itself once the reported usage reaches `trigger`.
    pub fn under_trigger(self, trigger: Tokens) -> Self {
        let near = trigger.scaled(NEAR_TRIGGER);
        Self {
            full: self.full.min(near),
            urgent: self.urgent.min(near),
            ..self.with_budget(trigger.scaled(BEFORE_TRIGGER))
        }
    }

    /// Compaction stops at or below this.
    pub fn target(self) -> Tokens {
        self.threshold / 2
    }

    /// A smaller gain is not worth a broken prompt cache, or a summary's price.
    pub fn worthwhile_gain(self) -> Tokens {
        self.basis() / 10
    }

    /// The limit, or the one that a lowered threshold would usually belong to.
    fn basis(self) -> Tokens {
        if self.threshold < self.usual_threshold {
            self.limit.min(self.threshold.scaled(1.0 / USUAL_SHARE))
        } else {
            self.limit
        }
    }

    /// Names are taken from this much of the newest history. Older ones would rank too low to be listed.
    pub(super) fn name_horizon(self) -> Tokens {
        self.basis().scaled(1.5).max(Tokens(50_000))
    }

    /// The budgets where there is room for all of them. On real logs, more of any costs more than it saves.
    pub(super) fn budgets(self) -> Budgets {
        let basis = self.basis();
        let share = |share, most| basis.scaled(share).min(Tokens(most));
        Budgets {
            newest_rounds: share(0.04, 5_000),
            working_set: share(0.14, 12_000),
            names: share(0.06, 10_000),
            ledger: share(0.1, 2_500),
            notes: MAX_NOTES.min(basis / 20),
        }
    }

    /// The budgets beside `floor`, which no compaction can remove. They leave room for new work.
    pub(super) fn budgets_beside(self, floor: Tokens) -> Budgets {
        let has_room = |ceiling: &Tokens| floor + self.worthwhile_gain() <= *ceiling;
        let ceiling = [self.threshold, self.usual_threshold, self.full]
            .into_iter()
            .find(has_room)
            .unwrap_or(self.limit);
        let budgets = self.budgets();
        let wanted =
            budgets.newest_rounds + budgets.working_set + budgets.names + budgets.ledger + budgets.notes;
        budgets.scaled((ceiling - floor).scaled(KEPT_SHARE).share_of(wanted).min(1.0))
    }
}

impl Budgets {
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            newest_rounds: self.newest_rounds.scaled(factor),
            working_set: self.working_set.scaled(factor),
            names: self.names.scaled(factor),
            ledger: self.ledger.scaled(factor),
            notes: self.notes.scaled(factor),
        }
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
