//! One summary attempt, from its first call to its effect on the breaker, guard and cap.

use std::{sync::Arc, time::Duration};

use super::{Fault, SummaryCall, SummaryReader, summariser::Summariser};
use crate::{
    Time, Tokens,
    accounts::SummarySlot,
    compact::{Notes, Rewrite},
    conversation::{
        BreakerState, Cause, ConversationId, ConversationState, Found, Keys, Record, Write, WrittenSummary,
    },
    exchange::{
        AttemptKind, ChatRequest, Effects, Hold, Report, Step,
        context::Context,
        decide::{SummaryOrder, judge_notes},
    },
    transcript::{Position, Prefix},
};

pub struct SummaryAttempt {
    /// The attempt is registered under this prefix. A request that has the prefix shares the attempt.
    pub key: Prefix,
    context: Context,
    base: Rewrite,
    cut: Position,
    stage: Stage,
    slot: Option<SummarySlot>,
    /// What the call under way has drawn on the tenant's allowance.
    drawn: Tokens,
}

enum Stage {
    Starting,
    Calling(Box<Summariser>),
    Recording { result: Result<WrittenSummary, Cause>, abandoned: bool },
}

pub enum AttemptAction {
    /// Find the records under the request's prefixes and these keys.
    Recall(Keys),
    Call(SummaryCall),
    End(AttemptOutcome),
}

pub enum AttemptEvent {
    /// The driver has the sole right to make this conversation's attempt.
    Start,
    Recalled(Box<Found>),
    /// A call has ended. `abandoned` says that clients waited for the attempt, and all have gone.
    Answered {
        answer: Result<Box<SummaryReader>, Fault>,
        abandoned: bool,
    },
}

/// What the requests that waited for an attempt are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum AttemptOutcome {
    Success,
    Failure,
    /// The attempt cannot be made or finished now, through no fault of the summariser.
    Deferred,
    /// The attempt ended and changed no limits.
    Aborted,
}

impl SummaryAttempt {
    pub(in crate::exchange) fn new(context: Context, order: SummaryOrder, now: Time) -> Box<Self> {
        let SummaryOrder { base, cut, .. } = order;
        let state = &context.state;
        // Every request that finds a half-open breaker must meet the same probe.
        let is_probe = state.limits.breaker.state(now) == BreakerState::HalfOpen;
        let place = if is_probe { state.limits_at.unwrap_or(cut) } else { cut };
        let key = state.limits_place(&context.request.transcript, Some(place)).1;
        Box::new(Self { key, context, base, cut, stage: Stage::Starting, slot: None, drawn: Tokens::ZERO })
    }

    pub fn request(&self) -> &Arc<ChatRequest> {
        &self.context.request
    }

    pub fn conversation(&self) -> ConversationId {
        self.context.state.seen.conversation
    }

    /// Whether the step for this event parses or tokenizes.
    pub fn is_slow(&self, event: &AttemptEvent) -> bool {
        match event {
            AttemptEvent::Start => false,
            AttemptEvent::Recalled(_) => matches!(self.stage, Stage::Starting),
            AttemptEvent::Answered { answer, .. } => answer
                .as_ref()
                .is_ok_and(|reader| reader.notes.answer.is_billed() || reader.notes.answer.failure.is_some()),
        }
    }

    pub fn on(&mut self, event: AttemptEvent, now: Time) -> Step<AttemptAction> {
        let mut effects = Effects::default();
        let action = match (event, std::mem::replace(&mut self.stage, Stage::Starting)) {
            (AttemptEvent::Start, _) => AttemptAction::Recall(self.summariser_keys()),
            (AttemptEvent::Recalled(found), Stage::Recording { result, abandoned }) => {
                self.context.refresh(*found);
                AttemptAction::End(self.record(result, abandoned, now, &mut effects))
            }
            (AttemptEvent::Recalled(found), _) => self.begin(*found, now, &mut effects),
            (AttemptEvent::Answered { answer, abandoned }, Stage::Calling(mut summariser)) => {
                let retry_after = answer.as_ref().ok().and_then(|reader| Some(reader.retry_after?.left(now)));
                match answer.and_then(|reader| summariser.answered(&self.context, &reader, now, &mut effects))
                {
                    Ok(notes) if notes.stopped_at.is_some() => {
                        // A finished piece is paid for, so it is kept whatever becomes of the next.
                        self.store(notes, &mut effects);
                        self.call(summariser, abandoned, now, &mut effects)
                    }
                    Ok(notes) => {
                        let result = judge_notes(&self.context.decision_input(&self.base, now), &notes);
                        if result.is_ok() {
                            self.store(notes, &mut effects);
                        }
                        self.finish(result, abandoned)
                    }
                    Err(Fault::Passing(cause)) => self.defer(cause, retry_after, now, &mut effects),
                    Err(Fault::Failure(cause)) => {
                        if retry_after.is_some() && cause != Cause::OverQuota {
                            self.context.accounts.routes.pause(
                                self.context.request.summary_route(),
                                retry_after,
                                now,
                            );
                        }
                        self.finish(Err(cause), abandoned)
                    }
                }
            }
            (AttemptEvent::Answered { .. }, _) => AttemptAction::End(AttemptOutcome::Aborted),
        };
        Step { action, effects }
    }

    /// The request's keys, with the route of the model that writes its summaries.
    fn summariser_keys(&self) -> Keys {
        Keys { route: self.context.request.summary_route(), ..self.context.request.keys }
    }

    fn begin(&mut self, found: Found, now: Time, effects: &mut Effects) -> AttemptAction {
        let latest = ConversationState::new(found, &self.context.request.transcript, self.summariser_keys());
        let Context { request, accounts, state, .. } = &mut self.context;
        // Another attempt has ended since this one was decided on, perhaps on another replica.
        if (latest.limits, latest.limits_at) != (state.limits, state.limits_at) {
            let failed = latest.limits.breaker.last_failure.is_some();
            return AttemptAction::End(if failed {
                AttemptOutcome::Failure
            } else {
                AttemptOutcome::Success
            });
        }
        self.slot = accounts.summary_slot(request.upstream_key);
        if self.slot.is_none() || accounts.routes.is_paused(request.summary_route(), now) {
            effects.report(Report::Held(if self.slot.is_none() { Hold::Busy } else { Hold::Backoff }));
            return AttemptAction::End(AttemptOutcome::Deferred);
        }
        (state.notes, state.notes_at) = (latest.notes, latest.notes_at);
        let summariser = Summariser::new(&self.context, latest.stated, &self.base.checkpoint, self.cut, now);
        self.call(Box::new(summariser), false, now, effects)
    }

    fn call(
        &mut self,
        mut summariser: Box<Summariser>,
        abandoned: bool,
        now: Time,
        effects: &mut Effects,
    ) -> AttemptAction {
        let context = &self.context;
        let call = match summariser.next_call(&context.request) {
            Ok(call) => call,
            Err(cause) => return self.finish(Err(cause), abandoned),
        };
        if let Some(window) = context.allowance_window(now) {
            self.drawn = summariser.call_tokens(&context.request).scaled(context.calibration().ratio());
            if !context.accounts.allowances.draw(context.request.tenant, self.drawn, window, now) {
                effects.report(Report::Held(Hold::Allowance));
                return AttemptAction::End(AttemptOutcome::Deferred);
            }
        }
        self.stage = Stage::Calling(summariser);
        AttemptAction::Call(call)
    }

    fn store(&self, notes: Arc<Notes>, effects: &mut Effects) {
        let covered = notes.end + usize::from(notes.stopped_at.is_some_and(|bytes| bytes > 0));
        // Only the furthest notes are found, so another model's would hide these.
        let key = self.context.request.transcript.prefix(covered.max(self.context.state.notes_at));
        effects.writes.extend(key.map(|key| Write::put(key, Record::Notes(notes))));
    }

    fn defer(
        &self,
        cause: Cause,
        retry_after: Option<Duration>,
        now: Time,
        effects: &mut Effects,
    ) -> AttemptAction {
        let Context { request, accounts, .. } = &self.context;
        accounts.routes.pause(request.summary_route(), retry_after, now);
        // The call was not billed, and the pause bounds how often it is made.
        accounts.allowances.refill(request.tenant, self.drawn, now);
        effects.report(Report::AttemptDeferred(cause));
        AttemptAction::End(AttemptOutcome::Deferred)
    }

    /// The records are read again first, because a reset or a new turn may have changed them meanwhile.
    fn finish(&mut self, result: Result<WrittenSummary, Cause>, abandoned: bool) -> AttemptAction {
        self.stage = Stage::Recording { result, abandoned };
        AttemptAction::Recall(self.context.request.keys)
    }

    fn record(
        &mut self,
        result: Result<WrittenSummary, Cause>,
        abandoned: bool,
        now: Time,
        effects: &mut Effects,
    ) -> AttemptOutcome {
        let Context { request, state, accounts, .. } = &mut self.context;
        let transcript = &request.transcript;
        let mut limits = state.limits_in_turn(transcript);
        let before = limits.breaker.state(now);
        if abandoned && result.is_err_and(|cause| !cause.was_answered()) {
            effects.report(Report::AttemptAborted { was_probe: before == BreakerState::HalfOpen });
            return AttemptOutcome::Aborted;
        }
        limits.summary_ended(result, &request.settings.breaker, now);
        let place = state.limits_place(transcript, Some(self.cut));
        effects.writes.push(Write::MovedLimits(state.seen.conversation, place.1));
        effects.writes.push(state.set_limits(limits, place));
        let after = limits.breaker.state(now);
        effects.report(Report::AttemptEnded {
            kind: AttemptKind::Summary,
            result: result.map(drop),
            before,
            after,
        });
        if result.is_err() {
            return AttemptOutcome::Failure;
        }
        accounts.routes.summary_succeeded(request.summary_route());
        AttemptOutcome::Success
    }
}
