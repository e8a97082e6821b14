//! How far down the ladder a request goes, and whether a summary is worth an attempt.

use std::sync::Arc;

use super::{BreakerState, Case, Cause, Decision, Hold, Step, Strategy, Verdict, WhenOpen, Written};
use crate::{
    api::Reason,
    compact::{Checkpoint, Rewrite, Summary},
    transcript::Position,
};

/// A rewrite on the way down the ladder.
#[derive(Clone)]
pub(super) struct Rung {
    pub rewrite: Rewrite,
    pub steps: Vec<Step>,
    /// Its prune repeats earlier ones, and so counts against the cap.
    pub loops: bool,
}

impl Rung {
    pub fn top(rewrite: &Rewrite) -> Self {
        Self { rewrite: rewrite.clone(), steps: Vec::new(), loops: false }
    }

    fn then(&self, step: Step, rewrite: Rewrite) -> Self {
        let mut steps = self.steps.clone();
        steps.extend((!rewrite.is_same(&self.rewrite)).then_some(step));
        Self { rewrite, steps, loops: self.loops }
    }

    pub fn tokens(&self) -> u64 {
        self.rewrite.tokens()
    }
}

impl Case<'_> {
    /// How a summary leaves the request that asked for it.
    pub fn judge(&self, summary: Arc<Summary>) -> Result<Written, Cause> {
        let start = Rung::top(self.current);
        let notes_tokens = self.ladder.transcript.reader.counter.text(&summary.notes) as f64
            * self.ladder.calibration.ratio();
        let summarised =
            self.summarised(&start, summary, self.compaction.strategy != Strategy::Summarize).rewrite;
        let result = if self.fits(&summarised) { summarised } else { self.clipped(&summarised) };
        let under_threshold = result.tokens() < self.ladder.sizes.threshold;
        self.fits(&result)
            .then_some(Written { under_threshold, notes_tokens: notes_tokens as u64 })
            .ok_or(Cause::StillOver)
    }

    pub(super) fn descend(&self, start: Rung, cut: Position, writes_summaries: bool) -> Decision {
        let sizes = self.ladder.sizes;
        let prunes = self.compaction.strategy != Strategy::Summarize || !writes_summaries;
        let fails_closed = self.state() == BreakerState::Open && self.breaker.when_open == WhenOpen::Refuse;
        let is_worth_taking = |rung: &Rung| {
            let gain = start.tokens().saturating_sub(rung.tokens());
            gain >= sizes.worthwhile_gain() || (gain > 0 && (fails_closed || !self.fits(&start.rewrite)))
        };

        let ready = self.unused_summary().map(|summary| self.summarised(&start, summary, prunes));
        let base = ready.filter(is_worth_taking).unwrap_or_else(|| start.clone());
        if base.tokens() <= sizes.threshold {
            return self.forward(base);
        }
        let pruned = if prunes { self.pruned(&base) } else { base.clone() };
        if fails_closed {
            let under = pruned.tokens() <= sizes.threshold;
            let decision = if under { self.forward(pruned) } else { self.refuse(Reason::BreakerOpen) };
            return Decision { hold: Some(Hold::Breaker), ..decision };
        }

        let mut hold = None;
        if pruned.tokens() > sizes.target() && writes_summaries && self.failed_in.is_none() {
            match self.weigh_summary(&pruned.rewrite, cut) {
                Some(Ok(()))
                    if self.compaction.background
                        && self.fits(&base.rewrite)
                        && self.state() == BreakerState::Closed =>
                {
                    return self.forward_and_summarise(base, Some(cut));
                }
                Some(Ok(())) => return self.decision(Verdict::Wait { base: base.rewrite, cut }),
                Some(Err(held)) => hold = Some(held),
                None => {}
            }
        }
        let over = pruned.tokens() > sizes.threshold;
        if over && self.subscription && self.signalable && self.may_signal() && self.ladder.has_old_rounds() {
            return self.signal(None);
        }
        let best = if is_worth_taking(&pruned) { pruned } else { base };
        Decision { hold, ..self.last_resort(best, cut) }
    }

    /// None when a summary would gain too little; else whether one may be written.
    fn weigh_summary(&self, pruned: &Rewrite, cut: Position) -> Option<Result<(), Hold>> {
        if cut <= self.summary.as_ref().map_or(0, |summary| summary.cut).max(pruned.checkpoint.cut()) {
            return None;
        }
        let sizes = self.ladder.sizes;
        let empty = self.with_empty_summary(pruned, cut);
        let gains = pruned.tokens().saturating_sub(empty.tokens()) >= sizes.worthwhile_gain();
        let fits_clipped = |rewrite: &Rewrite| self.fits(rewrite) || self.fits(&self.clipped(rewrite));
        let helps = if self.fits(pruned) {
            gains
        } else {
            self.fits(&empty) || (fits_clipped(&empty) && (gains || !fits_clipped(pruned)))
        };
        helps.then(|| match self.control.guard {
            _ if self.state() == BreakerState::Open => Err(Hold::Breaker),
            _ if self.capped() => Err(Hold::Cap),
            Some(notes) if empty.tokens().saturating_add(notes) >= sizes.threshold => Err(Hold::Guard),
            _ => Ok(()),
        })
    }

    fn last_resort(&self, best: Rung, cut: Position) -> Decision {
        if self.fits(&best.rewrite) {
            return self.forward(best);
        }
        // Past the cap, clipping each new round would keep a looping agent going for ever.
        let needs_clip = || !self.fits(&self.with_empty_summary(&best.rewrite, cut));
        if self.capped()
            && (self.ladder.newest_repeat(&best.rewrite.checkpoint, self.turn_start) || !needs_clip())
        {
            return self.forward_or_refuse(best, Reason::TurnLimit);
        }
        let clipped = best.then(Step::Clip, self.clipped(&best.rewrite));
        let reason = match self.control.breaker.state(self.now) {
            BreakerState::Open => Reason::BreakerOpen,
            _ if self.capped() => Reason::TurnLimit,
            _ => Reason::TooLong,
        };
        self.forward_or_refuse(clipped, reason)
    }

    /// The client's own compaction request is its way out, so nothing but the limit stands in its way.
    pub(super) fn make_room_for_client(&self, mut rung: Rung) -> Decision {
        if self.rewritable && !self.fits(&rung.rewrite) {
            rung = rung.then(Step::Prune, self.ladder.pruned(&rung.rewrite));
            if let Some(summary) = self.unused_summary().filter(|_| !self.fits(&rung.rewrite)) {
                rung = self.summarised(&rung, summary, false);
            }
            if !self.fits(&rung.rewrite) {
                rung = rung.then(Step::Clip, self.clipped(&rung.rewrite));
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
        let rung = from.then(Step::Summarize, self.ladder.with_summary(&from.rewrite.checkpoint, summary));
        if prunes && rung.tokens() > self.ladder.sizes.target() { self.pruned(&rung) } else { rung }
    }

    fn with_empty_summary(&self, rewrite: &Rewrite, cut: Position) -> Rewrite {
        self.ladder.with_summary(&rewrite.checkpoint, Arc::new(self.ladder.summary(cut, "")))
    }

    fn pruned(&self, from: &Rung) -> Rung {
        let mut rung = from.then(Step::Prune, self.ladder.pruned(&from.rewrite));
        let (before, after): (&Checkpoint, &Checkpoint) =
            (&from.rewrite.checkpoint, &rung.rewrite.checkpoint);
        let loops = self.ladder.prune_loops(before, after, self.turn_start);
        if loops && self.capped() {
            return from.clone();
        }
        // A summary in the same checkpoint has been counted already.
        rung.loops |= loops && !from.steps.contains(&Step::Summarize);
        rung
    }

    fn clipped(&self, rewrite: &Rewrite) -> Rewrite {
        self.ladder.clipped(rewrite, self.turn_start)
    }

    fn fits(&self, rewrite: &Rewrite) -> bool {
        rewrite.tokens() <= self.ladder.sizes.limit
    }
}
