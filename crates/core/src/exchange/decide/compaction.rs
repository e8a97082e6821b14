//! How far down the ladder a request over the threshold goes, and whether a summary is worth an attempt.

use super::{
    Candidate, Choice, Decision, DecisionInput, Hold, LadderStep, SummaryOrder, steps,
    writer::{Writer, choose_writer},
};
use crate::{
    Tokens,
    api::Reason,
    conversation::BreakerState,
    settings::{Strategy, WhenOpen},
};

const ROUNDS_GAINED: u64 = 2;

pub(super) fn plan_compaction(input: &DecisionInput, start: Candidate, client_compacts: bool) -> Decision {
    if input.is_looping() {
        return input.send_or_refuse(start, Reason::TurnLimit);
    }
    let settings = &input.request.settings;
    let sizes = input.ladder.sizes;
    let fails_closed =
        input.breaker() == BreakerState::Open && settings.breaker.when_open == WhenOpen::Refuse;
    let must_shrink = !input.fits(&start.rewrite);
    let size = start.tokens();
    // While there is room, a compaction waits until it removes enough for the cache to be used again.
    let least_gain = if size > sizes.full || must_shrink {
        sizes.worthwhile_gain()
    } else {
        sizes.worthwhile_gain().max(input.ladder.usual_round() * ROUNDS_GAINED)
    };
    let is_worth_taking = |candidate: &Candidate| {
        let gain = size - candidate.tokens();
        gain >= least_gain || (gain > Tokens::ZERO && (fails_closed || must_shrink))
    };
    // Pinned content is cut first, so that the summariser is told what goes.
    let start = if must_shrink { steps::with_pinned_cut(input, &start) } else { start };
    let base = with_ready_notes(input, &start).filter(is_worth_taking).unwrap_or(start);
    if base.tokens() <= sizes.threshold && !has_unread_cuts(&base) {
        return input.send(base);
    }
    // Little but the newly old rounds can go, and finding out how much exactly parses the whole history.
    if size <= sizes.full
        && !(must_shrink || fails_closed || client_compacts)
        && input.ladder.newly_old(&base.rewrite.checkpoint).is_some_and(|tokens| tokens < least_gain)
    {
        return input.send(base);
    }
    let skips_prune = settings.compaction.strategy == Strategy::Summarize
        && !client_compacts
        && !input.request.subscription;
    let pruned = if skips_prune { base.clone() } else { steps::pruned(input, &base) };
    if fails_closed {
        let decision = if pruned.tokens() > sizes.threshold {
            input.refuse(Reason::BreakerOpen)
        } else {
            input.send(pruned)
        };
        return Decision { hold: Some(Hold::Breaker), ..decision };
    }

    let mut best = if is_worth_taking(&pruned) || must_shrink { pruned.clone() } else { base.clone() };
    if !input.request.may_remove_rounds() {
        return input.send_or_refuse(steps::make_fit(input, best, false), Reason::TooLong);
    }
    let wanted = wanted_summary(input, &pruned).filter(|summary| must_shrink || is_worth_taking(summary));
    let expected = wanted.as_ref().map_or(Tokens::ZERO, Candidate::tokens);
    let (writer, hold) = choose_writer(input, client_compacts, expected);
    let hold = if wanted.is_some() || client_compacts { hold } else { None };
    if let Some(mechanical) = wanted {
        let cut = mechanical.rewrite.checkpoint.cut();
        let order = SummaryOrder { base: base.rewrite.clone(), cut, expected: expected.min(sizes.threshold) };
        let may_go_first = settings.compaction.background
            && !must_shrink
            && base.tokens() <= sizes.urgent
            && input.breaker() == BreakerState::Closed;
        match writer {
            Writer::Model if input.notes.is_some_and(|notes| notes.end >= cut) => best = mechanical,
            Writer::Model if may_go_first => {
                return input.choose(Choice::Send { candidate: base, summarise: Some(order) });
            }
            Writer::Model => return input.choose(Choice::AwaitSummary(order)),
            Writer::Proxy => best = mechanical,
            Writer::ProxyWhenFull if pruned.tokens() > sizes.full => best = mechanical,
            Writer::ProxyWhenFull => {}
            // Past the cap, clipping each new round would keep the turn going for ever.
            Writer::NoOne if input.is_capped() && input.fits(&mechanical.rewrite) => {
                return Decision { hold, ..input.send_or_refuse(best, Reason::TurnLimit) };
            }
            Writer::NoOne => {}
        }
    }
    let reason = match writer {
        Writer::NoOne if input.limits.breaker.state(input.now) == BreakerState::Open => Reason::BreakerOpen,
        Writer::NoOne if input.is_capped() => Reason::TurnLimit,
        _ => Reason::TooLong,
    };
    Decision { hold, ..input.send_or_refuse(steps::make_fit(input, best, writer != Writer::NoOne), reason) }
}

/// Whether the candidate cuts pinned content that no summariser has read.
fn has_unread_cuts(candidate: &Candidate) -> bool {
    candidate.steps.contains(&LadderStep::CutPinned) && !candidate.steps.contains(&LadderStep::Summarize)
}

/// The request with notes that have been written and are not yet in use.
fn with_ready_notes(input: &DecisionInput, start: &Candidate) -> Option<Candidate> {
    let in_use = &start.rewrite.checkpoint;
    let notes =
        input.notes.filter(|notes| notes.stopped_at.is_none() && input.request.may_remove_rounds())?;
    let is_new = in_use.notes() != Some(notes) && notes.end >= in_use.cut();
    (is_new && input.ladder.accepts_cut(notes.end)).then(|| steps::written(input, start, notes))
}

/// The request with a mechanical summary, if a summary of any kind would gain enough beyond the prune.
fn wanted_summary(input: &DecisionInput, pruned: &Candidate) -> Option<Candidate> {
    let sizes = input.ladder.sizes;
    let checkpoint = &pruned.rewrite.checkpoint;
    let has_cuts = has_unread_cuts(pruned);
    if pruned.tokens() <= sizes.target() && !has_cuts {
        return None;
    }
    let cut = input.ladder.cut(checkpoint).filter(|cut| input.ladder.removes_more(checkpoint, *cut))?;
    let mechanical = steps::mechanical(input, pruned, cut);
    let gains = has_cuts || pruned.tokens() - mechanical.tokens() >= sizes.worthwhile_gain() / 2;
    let fits_clipped = |candidate| input.fits(&steps::clipped(input, candidate).rewrite);
    let helps = if input.fits(&pruned.rewrite) {
        gains
    } else {
        input.fits(&mechanical.rewrite) || (fits_clipped(&mechanical) && (gains || !fits_clipped(pruned)))
    };
    helps.then_some(mechanical)
}
