//! The ladder's steps, applied to a candidate. [`make_fit`] has their order.

use std::sync::Arc;

use super::{Candidate, DecisionInput, LadderStep};
use crate::{
    compact::{Checkpoint, Ladder, Notes, Rewrite, SummaryPlan},
    conversation::{Cause, WrittenSummary},
    settings::Strategy,
    transcript::Position,
};

/// Goes down the ladder, with no model call, only as far as it must to fit.
pub fn make_fit(input: &DecisionInput, mut candidate: Candidate, removes_rounds: bool) -> Candidate {
    let fits = |candidate: &Candidate| input.fits(&candidate.rewrite);
    if !fits(&candidate) {
        candidate = with_pinned_cut(input, &candidate);
    }
    if !fits(&candidate) {
        candidate = pruned(input, &candidate);
    }
    if fits(&candidate) {
        return candidate;
    }
    let cut = input.ladder.cut(&candidate.rewrite.checkpoint).unwrap_or_default();
    if removes_rounds && input.ladder.removes_more(&candidate.rewrite.checkpoint, cut) {
        let summarised = mechanical(input, &candidate, cut);
        let gains = candidate.tokens() - summarised.tokens() >= input.ladder.sizes.worthwhile_gain();
        // A few small rounds are not given up for an output that must be clipped anyway.
        if gains || fits(&summarised) {
            candidate = summarised;
        }
    }
    let clipped = clipped(input, &candidate);
    if fits(&clipped) || !removes_rounds {
        return clipped;
    }
    // What was kept by choice goes next. Last goes the newest round, since a call is never shortened.
    let last_round =
        input.request.transcript.rounds().1.last().and_then(|round| round.first()).map(|first| first.start);
    for cut in last_round.into_iter().chain([input.request.transcript.end()]).filter(|last| *last >= cut) {
        let plan = SummaryPlan { cut, notes: input.notes.cloned() };
        let base = &candidate.rewrite.checkpoint;
        let without_notes = SummaryPlan { cut, notes: None };
        for rewrite in [
            input.ladder.summarised(base, plan.clone(), true),
            input.ladder.bare_summary(base, plan),
            input.ladder.bare_summary(base, without_notes),
        ] {
            let smallest = self::clipped(input, &candidate.then(LadderStep::Mechanical, rewrite));
            if fits(&smallest) {
                return smallest;
            }
        }
    }
    clipped
}

pub fn with_pinned_cut(input: &DecisionInput, from: &Candidate) -> Candidate {
    from.then(LadderStep::CutPinned, input.ladder.with_pinned_cut(&from.rewrite, input.turn_start))
}

pub fn pruned(input: &DecisionInput, from: &Candidate) -> Candidate {
    from.then(LadderStep::Prune, input.ladder.pruned(&from.rewrite))
}

/// A request whose cache has expired is written again anyway, so a prune costs it nothing.
pub fn pruned_for_free(input: &DecisionInput, start: Candidate) -> Candidate {
    let pruned = pruned(input, &start);
    let gains = start.tokens() - pruned.tokens() >= input.ladder.sizes.worthwhile_gain() / 4;
    if gains && input.request.settings.compaction.strategy != Strategy::Summarize { pruned } else { start }
}

/// A summary up to `cut`, with the last notes that were written.
pub fn mechanical(input: &DecisionInput, from: &Candidate, cut: Position) -> Candidate {
    let plan = SummaryPlan { cut, notes: input.notes.cloned() };
    let from = Candidate {
        steps: from.steps.iter().copied().filter(|step| *step != LadderStep::Prune).collect(),
        ..from.clone()
    };
    from.then(LadderStep::Mechanical, input.ladder.summarised(&from.rewrite.checkpoint, plan, true))
}

/// A summary that ends where its notes do, and a prune of what follows if that is not enough.
pub fn written(input: &DecisionInput, from: &Candidate, notes: &Arc<Notes>) -> Candidate {
    let plan = SummaryPlan { cut: notes.end, notes: Some(notes.clone()) };
    let candidate =
        from.then(LadderStep::Summarize, input.ladder.summarised(&from.rewrite.checkpoint, plan, false));
    let prunes = input.request.settings.compaction.strategy != Strategy::Summarize;
    if prunes && candidate.tokens() > input.ladder.sizes.target() {
        pruned(input, &candidate)
    } else {
        candidate
    }
}

pub fn clipped(input: &DecisionInput, from: &Candidate) -> Candidate {
    if input.fits(&from.rewrite) {
        from.clone()
    } else {
        from.then(LadderStep::Clip, input.ladder.clipped(&from.rewrite))
    }
}

/// How new notes leave the request that asked for them.
pub fn judge_notes(input: &DecisionInput, notes: &Arc<Notes>) -> Result<WrittenSummary, Cause> {
    let notes_tokens = input.request.model.counter.text(&notes.text).scaled(input.ladder.calibration.ratio());
    let result = clipped(input, &written(input, &Candidate::new(input.current.clone()), notes));
    if !input.fits(&result.rewrite) {
        return Err(Cause::StillOver);
    }
    Ok(WrittenSummary { under_threshold: result.tokens() < input.ladder.sizes.threshold, notes_tokens })
}

/// What to send in place of a checkpoint that the provider refused: the one that it last accepted if that
/// fits, and otherwise whole rounds removed in place of the changes.
pub fn without_refused_changes(
    input: &DecisionInput,
    refused: &Checkpoint,
    accepted: Arc<Checkpoint>,
) -> Option<Candidate> {
    let ladder = Ladder { avoid: input.ladder.avoid.with_difference(refused, &accepted), ..input.ladder };
    let earlier = Candidate::new(Rewrite::new(&input.request.transcript, accepted, &ladder.calibration));
    let input = DecisionInput { ladder, ..*input };
    Some(make_fit(&input, earlier, input.request.may_remove_rounds()))
        .filter(|candidate| input.fits(&candidate.rewrite))
}
