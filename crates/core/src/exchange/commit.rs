//! The records and reports that follow from acting on a decision.

use super::{
    Effects, Marks, Outcome, Outgoing, Reply, Report, SummaryAttempt, UsageRecorder, client_compaction,
    context::Context,
    decide::{Choice, Decision},
    outgoing::LastSent,
    reply,
};
use crate::{
    Time, Tokens, api::Reason, clients::Signal, compact::Rewrite, quota::OverQuota, settings::Mode,
    transcript::Position,
};

/// Stores what the decision changes, before the provider sees the request.
pub fn send(
    context: &mut Context,
    current: &Rewrite,
    decision: Decision,
    sent: &LastSent,
    now: Time,
    effects: &mut Effects,
) -> Outgoing {
    let request = context.request.clone();
    let rewrite = &sent.rewrite;
    let (steps, summarise) = match decision.choice {
        Choice::Send { candidate, summarise } => (candidate.steps, summarise),
        _ => Default::default(),
    };
    let mut writes = context.state.visit(&request.transcript, false);
    if !rewrite.is_same(current) {
        writes.extend(context.state.set_checkpoint(rewrite.checkpoint.clone(), &request.transcript));
        effects.report(Report::Checkpoint { steps, from: current.tokens(), to: rewrite.tokens() });
    }
    effects.writes.extend(client_compaction::expect_unasked(context));
    if let Some(limits) = decision.limits {
        let place = context.limits_place(&rewrite.checkpoint, now);
        writes.push(context.state.set_limits(limits, place));
    }
    context.save(writes, effects);
    effects.reports.extend(decision.hold.map(Report::Held));
    Outgoing {
        body: request.body(rewrite, sent.lowered_cap),
        recorder: Box::new(UsageRecorder::new(context, rewrite, sent.lowered_cap, now)),
        background: summarise.map(|cut| SummaryAttempt::new(context.clone(), rewrite.clone(), cut, now)),
    }
}

pub fn await_summary(
    context: &Context,
    base: Rewrite,
    cut: Position,
    now: Time,
    effects: &mut Effects,
) -> Box<SummaryAttempt> {
    context.save(context.state.visit(&context.request.transcript, false), effects);
    SummaryAttempt::new(context.clone(), base, cut, now)
}

/// Answers with a refusal or a signal.
pub fn stop(
    context: &mut Context,
    current: &Rewrite,
    decision: Decision,
    now: Time,
    effects: &mut Effects,
) -> Reply {
    let request = context.request.clone();
    let mut writes = context.state.visit(&request.transcript, true);
    let place = context.limits_place(&current.checkpoint, now);
    if let Some(limits) = decision.limits {
        writes.push(context.state.set_limits(limits, place));
    }
    if matches!(decision.choice, Choice::Signal(_)) {
        writes.push(client_compaction::expect(context, context.state.limits, place));
    }
    context.save(writes, effects);
    effects.reports.extend(decision.hold.map(Report::Held));

    let tokens = current.tokens();
    let (reason, is_final) = match decision.choice {
        Choice::Signal(reason) if request.settings.mode != Mode::Reject => {
            effects.report(Report::Stopped { outcome: Outcome::Signalled, reason, tokens });
            let response = reply::signal(context, current, reason, now);
            return reply::own(context, response, Outcome::Signalled, tokens, now, effects);
        }
        // `reject` answers with errors only, never with a made-up response.
        Choice::Signal(reason) => {
            (reason.unwrap_or(Reason::TooLong), request.signal != Some(Signal::Overflow))
        }
        Choice::Refuse { reason, is_final } => (reason, is_final),
        Choice::Send { .. } | Choice::AwaitSummary { .. } => (Reason::TooLong, false),
    };
    effects.report(Report::Refused(reason));
    effects.report(Report::Stopped { outcome: Outcome::Rejected, reason: Some(reason), tokens });
    let response = reply::refusal(context, current, reason, is_final, now);
    reply::own(context, response, Outcome::Rejected, tokens, now, effects)
}

pub fn over_quota(
    context: &Context,
    over: OverQuota,
    tokens: Tokens,
    now: Time,
    effects: &mut Effects,
) -> Reply {
    let (reason, response) = reply::over_quota(&context.request, over, tokens);
    effects.report(Report::Refused(reason));
    reply::own(context, response, Outcome::Rejected, tokens, now, effects)
}

/// Ends the exchange with the provider's response to `sent`.
pub fn relay(context: &Context, sent: &LastSent, now: Time, effects: &mut Effects) -> Reply {
    let tokens = sent.rewrite.tokens();
    if sent.lowered_cap.is_some() {
        effects.report(Report::LoweredOutputCap);
    }
    if sent.rewrite.checkpoint.compacts() && (200..300).contains(&sent.status) {
        let whole = context.calibration().count(context.request.transcript.estimate_whole());
        effects.report(Report::Saved(whole.tokens - tokens));
    }
    let marks = reply::conclude(context, sent.outcome(), sent.status, tokens, now, effects);
    Reply { own: None, marks: Marks { lowered_cap: sent.lowered_cap, ..marks } }
}
