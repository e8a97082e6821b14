//! How far down the ladder a request goes, and whether a summary is worth an attempt.

use std::sync::Arc;

use super::{BreakerState, Case, Cause, Decision, Hold, Step, Strategy, Verdict, WhenOpen, Written};
use crate::{
    api::Reason,
    compact::{Checkpoint, Draft, Summary},
    transcript::Position,
};

/// A draft on the way down the ladder.
#[derive(Clone)]
pub(super) struct Rung {
    pub draft: Draft,
    pub steps: Vec<Step>,
    /// Its prune repeats earlier ones, and so counts against the cap.
    pub loops: bool,
}

impl Rung {
    pub fn top(draft: &Draft) -> Self {
        Self { draft: draft.clone(), steps: Vec::new(), loops: false }
    }

    fn then(&self, step: Step, draft: Draft) -> Self {
        let mut steps = self.steps.clone();
        steps.extend((!draft.is_same(&self.draft)).then_some(step));
        Self { draft, steps, loops: self.loops }
    }

    pub fn tokens(&self) -> u64 {
        self.draft.tokens()
    }
}

impl Case<'_> {
    /// How a summary leaves the request that asked for it.
    pub fn judge(&self, summary: Arc<Summary>) -> Result<Written, Cause> {
        let start = Rung::top(self.current);
        let notes_tokens = self.ladder.transcript.reader.counter.text(&summary.notes) as f64
            * self.ladder.calibration.ratio();
        let summarised =
            self.summarised(&start, summary, self.compaction.strategy != Strategy::Summarize).draft;
        let result = if self.fits(&summarised) { summarised } else { self.clipped(&summarised) };
        let under_threshold = result.tokens() < self.ladder.budget.threshold;
        self.fits(&result)
            .then_some(Written { under_threshold, notes_tokens: notes_tokens as u64 })
            .ok_or(Cause::StillOver)
    }

    pub(super) fn descend(&self, start: Rung, cut: Position, writes_summaries: bool) -> Decision {
        let budget = self.ladder.budget;
        let prunes = self.compaction.strategy != Strategy::Summarize || !writes_summaries;
        let fails_closed = self.state() == BreakerState::Open && self.breaker.when_open == WhenOpen::Refuse;
        let is_worth_taking = |rung: &Rung| {
            let gain = start.tokens().saturating_sub(rung.tokens());
            gain >= budget.worthwhile_gain() || (gain > 0 && (fails_closed || !self.fits(&start.draft)))
        };

        let ready = self.unused_summary().map(|summary| self.summarised(&start, summary, prunes));
        let base = ready.filter(is_worth_taking).unwrap_or_else(|| start.clone());
        if base.tokens() <= budget.threshold {
            return self.forward(base);
        }
        let pruned = if prunes { self.pruned(&base) } else { base.clone() };
        if fails_closed {
            let under = pruned.tokens() <= budget.threshold;
            let decision = if under { self.forward(pruned) } else { self.refuse(Reason::BreakerOpen) };
            return Decision { hold: Some(Hold::Breaker), ..decision };
        }

        let mut hold = None;
        if pruned.tokens() > budget.target() && writes_summaries && self.failed_in.is_none() {
            match self.weigh_summary(&pruned.draft, cut) {
                Some(Ok(()))
                    if self.compaction.background
                        && self.fits(&base.draft)
                        && self.state() == BreakerState::Closed =>
                {
                    return self.forward_and_summarise(base, Some(cut));
                }
                Some(Ok(())) => return self.decision(Verdict::Wait { base: base.draft, cut }),
                Some(Err(held)) => hold = Some(held),
                None => {}
            }
        }
        let over = pruned.tokens() > budget.threshold;
        if over && self.subscription && self.signalable && self.may_signal() && self.ladder.has_old_rounds() {
            return self.signal(None);
        }
        let best = if is_worth_taking(&pruned) { pruned } else { base };
        Decision { hold, ..self.last_resort(best, cut) }
    }

    /// None when a summary would gain too little; else whether one may be written.
    fn weigh_summary(&self, pruned: &Draft, cut: Position) -> Option<Result<(), Hold>> {
        if cut <= self.summary.as_ref().map_or(0, |summary| summary.cut).max(pruned.checkpoint.cut()) {
            return None;
        }
        let budget = self.ladder.budget;
        let empty = self.with_empty_summary(pruned, cut);
        let gains = pruned.tokens().saturating_sub(empty.tokens()) >= budget.worthwhile_gain();
        let fits_clipped = |draft: &Draft| self.fits(draft) || self.fits(&self.clipped(draft));
        let helps = if self.fits(pruned) {
            gains
        } else {
            self.fits(&empty) || (fits_clipped(&empty) && (gains || !fits_clipped(pruned)))
        };
        helps.then(|| match self.control.guard {
            _ if self.state() == BreakerState::Open => Err(Hold::Breaker),
            _ if self.capped() => Err(Hold::Cap),
            Some(notes) if empty.tokens().saturating_add(notes) >= budget.threshold => Err(Hold::Guard),
            _ => Ok(()),
        })
    }

    fn last_resort(&self, best: Rung, cut: Position) -> Decision {
        if self.fits(&best.draft) {
            return self.forward(best);
        }
        // Past the cap, clipping each new round would keep a looping agent going for ever.
        let needs_clip = || !self.fits(&self.with_empty_summary(&best.draft, cut));
        if self.capped()
            && (self.ladder.newest_repeat(&best.draft.checkpoint, self.turn_start) || !needs_clip())
        {
            return self.forward_or_refuse(best, Reason::TurnLimit);
        }
        let clipped = best.then(Step::Clip, self.clipped(&best.draft));
        let reason = match self.control.breaker.state(self.now) {
            BreakerState::Open => Reason::BreakerOpen,
            _ if self.capped() => Reason::TurnLimit,
            _ => Reason::TooLong,
        };
        self.forward_or_refuse(clipped, reason)
    }

    /// The client's own compaction request is its way out, so nothing but the limit stands in its way.
    pub(super) fn make_room_for_client(&self, mut rung: Rung) -> Decision {
        if self.rewritable && !self.fits(&rung.draft) {
            rung = rung.then(Step::Prune, self.ladder.pruned(&rung.draft));
            if let Some(summary) = self.unused_summary().filter(|_| !self.fits(&rung.draft)) {
                rung = self.summarised(&rung, summary, false);
            }
            if !self.fits(&rung.draft) {
                rung = rung.then(Step::Clip, self.clipped(&rung.draft));
            }
        }
        self.forward_or_refuse(rung, Reason::TooLong)
    }

    fn unused_summary(&self) -> Option<Arc<Summary>> {
        self.summary
            .clone()
            .filter(|summary| summary.cut > self.current.checkpoint.cut() && self.ladder.accepts(summary))
    }

    fn summarised(&self, from: &Rung, summary: Arc<Summary>, prunes: bool) -> Rung {
        let rung = from.then(Step::Summarize, self.ladder.with_summary(&from.draft.checkpoint, summary));
        if prunes && rung.tokens() > self.ladder.budget.target() { self.pruned(&rung) } else { rung }
    }

    fn with_empty_summary(&self, draft: &Draft, cut: Position) -> Draft {
        self.ladder.with_summary(&draft.checkpoint, Arc::new(self.ladder.summary(cut, "")))
    }

    fn pruned(&self, from: &Rung) -> Rung {
        let mut rung = from.then(Step::Prune, self.ladder.pruned(&from.draft));
        let (before, after): (&Checkpoint, &Checkpoint) = (&from.draft.checkpoint, &rung.draft.checkpoint);
        let loops = self.ladder.prune_loops(before, after, self.turn_start);
        if loops && self.capped() {
            return from.clone();
        }
        // A summary in the same checkpoint has been counted already.
        rung.loops |= loops && !from.steps.contains(&Step::Summarize);
        rung
    }

    fn clipped(&self, draft: &Draft) -> Draft {
        self.ladder.clipped(draft, self.turn_start)
    }

    fn fits(&self, draft: &Draft) -> bool {
        draft.tokens() <= self.ladder.budget.limit
    }
}
