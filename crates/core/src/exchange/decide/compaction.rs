//! How far down the ladder a request goes, and whether a summary is worth an attempt.

use std::sync::Arc;

use super::{Candidate, Choice, Decision, DecisionInput, Hold, LadderStep};
use crate::{
    Tokens,
    api::Reason,
    compact::{Rewrite, Summary},
    conversation::{BreakerState, Cause, WrittenSummary},
    settings::{Strategy, WhenOpen},
    transcript::Position,
};

pub(super) fn plan_compaction(
    input: &DecisionInput,
    start: Candidate,
    cut: Position,
    writes_summaries: bool,
) -> Decision {
    let settings = &input.request.settings;
    let sizes = input.ladder.sizes;
    let prunes = settings.compaction.strategy != Strategy::Summarize || !writes_summaries;
    let fails_closed =
        input.breaker() == BreakerState::Open && settings.breaker.when_open == WhenOpen::Refuse;
    let is_worth_taking = |candidate: &Candidate| {
        let gain = start.tokens() - candidate.tokens();
        gain >= sizes.worthwhile_gain()
            || (gain > Tokens::ZERO && (fails_closed || !input.fits(&start.rewrite)))
    };

    let ready = unused_summary(input).map(|summary| summarised(input, &start, summary, prunes));
    let base = ready.filter(is_worth_taking).unwrap_or_else(|| start.clone());
    if base.tokens() <= sizes.threshold {
        return input.send(base);
    }
    let pruned = if prunes { pruned(input, &base) } else { base.clone() };
    let is_over = pruned.tokens() > sizes.threshold;
    if fails_closed {
        let decision = if is_over { input.refuse(Reason::BreakerOpen) } else { input.send(pruned) };
        return Decision { hold: Some(Hold::Breaker), ..decision };
    }

    let mut hold = None;
    if pruned.tokens() > sizes.target() && writes_summaries && input.failed_in.is_none() {
        let may_go_first = settings.compaction.background
            && input.fits(&base.rewrite)
            && input.breaker() == BreakerState::Closed;
        match weigh_summary(input, &pruned.rewrite, cut) {
            Some(Ok(())) if may_go_first => {
                return input.choose(Choice::Send { candidate: base, summarise: Some(cut) });
            }
            Some(Ok(())) => return input.choose(Choice::AwaitSummary { base: base.rewrite, cut }),
            Some(Err(held)) => hold = Some(held),
            None => {}
        }
    }
    if is_over && input.request.subscription && input.may_signal() && input.ladder.has_old_rounds() {
        return input.choose(Choice::Signal(None));
    }
    let best = if is_worth_taking(&pruned) { pruned } else { base };
    Decision { hold, ..last_resort(input, best, cut) }
}

/// The client's own compaction request is its way out, so nothing but the limit holds it back.
pub(super) fn make_room_for_client(input: &DecisionInput, mut candidate: Candidate) -> Decision {
    if input.request.rewritable && !input.fits(&candidate.rewrite) {
        candidate = candidate.then(LadderStep::Prune, input.ladder.pruned(&candidate.rewrite));
        if !input.fits(&candidate.rewrite)
            && let Some(summary) = unused_summary(input)
        {
            candidate = summarised(input, &candidate, summary, false);
        }
        candidate = clipped_to_fit(input, candidate);
    }
    input.send_or_refuse(candidate, Reason::TooLong)
}

/// How a new summary leaves the request that asked for it.
pub fn judge_summary(input: &DecisionInput, summary: Arc<Summary>) -> Result<WrittenSummary, Cause> {
    let counter = &input.request.transcript.reader.counter;
    let notes_tokens = counter.text(&summary.notes).scaled(input.ladder.calibration.ratio());
    let prunes = input.request.settings.compaction.strategy != Strategy::Summarize;
    let start = Candidate::new(input.current.clone());
    let result = clipped_to_fit(input, summarised(input, &start, summary, prunes));
    if !input.fits(&result.rewrite) {
        return Err(Cause::StillOver);
    }
    Ok(WrittenSummary { under_threshold: result.tokens() < input.ladder.sizes.threshold, notes_tokens })
}

/// None when a summary would gain too little. Otherwise, whether one may be written.
fn weigh_summary(input: &DecisionInput, pruned: &Rewrite, cut: Position) -> Option<Result<(), Hold>> {
    if cut <= input.summary.map(|summary| summary.cut).unwrap_or_default().max(pruned.checkpoint.cut()) {
        return None;
    }
    let sizes = input.ladder.sizes;
    let empty = with_empty_summary(input, pruned, cut);
    let gains = pruned.tokens() - empty.tokens() >= sizes.worthwhile_gain();
    let fits_clipped =
        |rewrite: &Rewrite| input.fits(&clipped_to_fit(input, Candidate::new(rewrite.clone())).rewrite);
    let helps = if input.fits(pruned) {
        gains
    } else {
        input.fits(&empty) || (fits_clipped(&empty) && (gains || !fits_clipped(pruned)))
    };
    helps.then(|| match input.limits.guard {
        _ if input.breaker() == BreakerState::Open => Err(Hold::Breaker),
        _ if input.is_capped() => Err(Hold::Cap),
        Some(notes) if empty.tokens() + notes >= sizes.threshold => Err(Hold::Guard),
        _ => Ok(()),
    })
}

fn last_resort(input: &DecisionInput, best: Candidate, cut: Position) -> Decision {
    if input.fits(&best.rewrite) {
        return input.send(best);
    }
    // Past the cap, clipping each new round would keep a looping agent going for ever.
    let needs_clip = || !input.fits(&with_empty_summary(input, &best.rewrite, cut));
    if input.is_capped()
        && (input.ladder.newest_repeat(&best.rewrite.checkpoint, input.turn_start) || !needs_clip())
    {
        return input.send_or_refuse(best, Reason::TurnLimit);
    }
    let reason = match input.limits.breaker.state(input.now) {
        BreakerState::Open => Reason::BreakerOpen,
        _ if input.is_capped() => Reason::TurnLimit,
        _ => Reason::TooLong,
    };
    input.send_or_refuse(clipped_to_fit(input, best), reason)
}

fn unused_summary(input: &DecisionInput) -> Option<Arc<Summary>> {
    input
        .summary
        .filter(|summary| summary.cut > input.current.checkpoint.cut() && input.ladder.accepts(summary))
        .cloned()
}

fn summarised(input: &DecisionInput, from: &Candidate, summary: Arc<Summary>, prunes: bool) -> Candidate {
    let candidate =
        from.then(LadderStep::Summarize, input.ladder.with_summary(&from.rewrite.checkpoint, summary));
    if prunes && candidate.tokens() > input.ladder.sizes.target() {
        pruned(input, &candidate)
    } else {
        candidate
    }
}

fn with_empty_summary(input: &DecisionInput, rewrite: &Rewrite, cut: Position) -> Rewrite {
    input.ladder.with_summary(&rewrite.checkpoint, Arc::new(input.ladder.summary(cut, "")))
}

fn pruned(input: &DecisionInput, from: &Candidate) -> Candidate {
    let mut candidate = from.then(LadderStep::Prune, input.ladder.pruned(&from.rewrite));
    let loops =
        input.ladder.prune_loops(&from.rewrite.checkpoint, &candidate.rewrite.checkpoint, input.turn_start);
    if loops && input.is_capped() {
        return from.clone();
    }
    // A summary in the same checkpoint has been counted already.
    candidate.loops |= loops && !from.steps.contains(&LadderStep::Summarize);
    candidate
}

fn clipped_to_fit(input: &DecisionInput, from: Candidate) -> Candidate {
    if input.fits(&from.rewrite) {
        return from;
    }
    from.then(LadderStep::Clip, input.ladder.clipped(&from.rewrite, input.turn_start))
}
