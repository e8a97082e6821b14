//! Carrying a conversation's state across the client's own compaction.

use std::sync::Arc;

use super::{AttemptKind, Effects, Report, context::Context};
use crate::{
    Time,
    compact::Checkpoint,
    conversation::{
        AttemptLimits, Cause, Checkpoints, PendingClientCompaction, Record, StoredCheckpoint, Write,
    },
    transcript::{Position, Prefix},
};

/// The write by which the client's next history will find this conversation.
pub fn expect(context: &Context, limits: AttemptLimits, limits_at: (Position, Prefix)) -> Write {
    let request = &context.request;
    let pending = PendingClientCompaction {
        seen: context.state.seen,
        limits,
        limits_at,
        has_tools: request.transcript.has_tools(),
        signalled: !request.own_compaction,
    };
    Write::put(request.keys.session, Record::ClientCompaction(Some(Box::new(pending))))
}

/// A client that compacts of its own accord continues its turn too, with its cap and breaker.
pub fn expect_unasked(context: &Context) -> Option<Write> {
    let Context { request, state, .. } = context;
    let transcript = &request.transcript;
    let has_state_to_carry = request.own_compaction
        && request.keys.signalable
        && request.keys.has_session
        && state.limits_at.is_some()
        && state.client_compaction.is_none()
        && transcript.has_tools();
    has_state_to_carry
        .then(|| expect(context, state.limits_in_turn(transcript), state.limits_place(transcript, None)))
}

/// Carries the state over to the client's first ordinary request since, and judges a signal by that request.
pub fn resume(context: &mut Context, pending: PendingClientCompaction, now: Time, effects: &mut Effects) {
    let request = context.request.clone();
    let transcript = &request.transcript;
    let (position, mut place) = pending.limits_at;
    let replaced = transcript.prefix(position) != Some(place);
    let mut limits = pending.limits;
    if replaced {
        context.state.seen.opening = Position::START;
        limits = limits.continued_as(context.state.turn(transcript).1);
        place = transcript.whole().unwrap_or(place);
        if request.model.binds_thinking && request.settings.mode.rewrites() {
            strip_kept_thinking(context, now, effects);
        }
    }
    if pending.signalled {
        let current = context.current(now);
        let still_over = context.decision_input(&current, now).is_over(&current);
        let before = limits.breaker.state(now);
        limits.signal_ended(still_over, &request.settings.breaker, now);
        let result = if still_over { Err(Cause::ClientStayedOver) } else { Ok(()) };
        effects.report(Report::AttemptEnded {
            kind: AttemptKind::Signal,
            result,
            before,
            after: limits.breaker.state(now),
        });
    }

    let mut writes = context.state.visit(transcript, false);
    writes.push(Write::put(request.keys.session, Record::ClientCompaction(None)));
    if replaced || pending.signalled {
        writes.push(Write::put(place, Record::AttemptLimits(Box::new(limits))));
    }
    context.save(writes, effects);
}

/// The client keeps the thinking in its last rounds, which was signed over the old history.
fn strip_kept_thinking(context: &mut Context, now: Time, effects: &mut Effects) {
    context.strip_thinking(now, effects);
    // The client's next compaction request leaves out the newest rounds, so it need not extend this one.
    let transcript = &context.request.transcript;
    let opening = transcript.first_answer_end().filter(|end| *end < transcript.stem());
    if let Some(prefix) = opening.and_then(|end| transcript.prefix(end)) {
        let stripped = Checkpoint::default().stripping_before(transcript.end());
        let stored = StoredCheckpoint { checkpoint: Arc::new(stripped), ..StoredCheckpoint::default() };
        context.save([Write::put(prefix, Record::Checkpoint(Arc::new(Checkpoints(vec![stored]))))], effects);
    }
}
