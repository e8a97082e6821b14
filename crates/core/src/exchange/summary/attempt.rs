//! One summary attempt, from its first call to its effect on the breaker, guard and cap.

use std::sync::Arc;

use super::{NotesReader, SummaryCall, summariser::Summariser};
use crate::{
    Time,
    compact::{Rewrite, Summary},
    conversation::{
        BreakerState, Cause, ConversationId, ConversationState, Found, Keys, Record, Write, WrittenSummary,
    },
    exchange::{AttemptKind, ChatRequest, Effects, Report, Step, context::Context, decide::judge_summary},
    transcript::{Position, Prefix},
};

pub struct SummaryAttempt {
    /// The attempt is registered under this prefix. A request that has the prefix shares the attempt.
    pub key: Prefix,
    context: Context,
    base: Rewrite,
    cut: Position,
    stage: Stage,
}

enum Stage {
    Starting,
    Calling(Box<Summariser>),
    Recording { result: Result<(WrittenSummary, Arc<Summary>), Cause>, abandoned: bool },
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
        answer: Result<Box<NotesReader>, Cause>,
        abandoned: bool,
    },
}

/// What the requests that waited for an attempt are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum AttemptOutcome {
    Success,
    Failure,
    /// The attempt ended and recorded nothing.
    Aborted,
}

impl SummaryAttempt {
    pub(in crate::exchange) fn new(context: Context, base: Rewrite, cut: Position, now: Time) -> Box<Self> {
        let state = &context.state;
        // Every request that finds a half-open breaker must meet the same probe.
        let is_probe = state.limits.breaker.state(now) == BreakerState::HalfOpen;
        let place = if is_probe { state.limits_at.unwrap_or(cut) } else { cut };
        let key = state.limits_place(&context.request.transcript, Some(place)).1;
        Box::new(Self { key, context, base, cut, stage: Stage::Starting })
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
            AttemptEvent::Answered { answer, .. } => {
                answer.as_ref().is_ok_and(|reader| reader.answer.is_billed())
            }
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
            (AttemptEvent::Recalled(found), _) => self.begin(*found, now),
            (AttemptEvent::Answered { answer, abandoned }, Stage::Calling(mut summariser)) => {
                let request = &self.context.request;
                match answer.and_then(|answer| summariser.answered(request, &answer, now, &mut effects)) {
                    Ok(None) => self.call(summariser, abandoned),
                    Ok(Some(notes)) => self.finish(self.judge(notes, now), abandoned),
                    Err(cause) => self.finish(Err(cause), abandoned),
                }
            }
            (AttemptEvent::Answered { .. }, _) => AttemptAction::End(AttemptOutcome::Aborted),
        };
        Step { action, effects }
    }

    /// The request's keys, with the route of the model that writes its summaries.
    fn summariser_keys(&self) -> Keys {
        let request = &self.context.request;
        Keys {
            route: request.summariser.as_ref().map_or(request.keys.route, |(_, route)| *route),
            ..request.keys
        }
    }

    fn begin(&mut self, found: Found, now: Time) -> AttemptAction {
        let latest = ConversationState::new(found, &self.context.request.transcript, self.summariser_keys());
        let decided_on = &self.context.state;
        // Another attempt has ended since this one was decided on, perhaps on another replica.
        if (latest.limits, latest.limits_at) != (decided_on.limits, decided_on.limits_at) {
            let failed = latest.limits.breaker.last_failure.is_some();
            return AttemptAction::End(if failed {
                AttemptOutcome::Failure
            } else {
                AttemptOutcome::Success
            });
        }
        let summariser = Summariser::new(&self.context, latest.stated, &self.base.checkpoint, self.cut, now);
        self.call(Box::new(summariser), false)
    }

    fn call(&mut self, mut summariser: Box<Summariser>, abandoned: bool) -> AttemptAction {
        match summariser.next_call(&self.context.request) {
            Ok(call) => {
                self.stage = Stage::Calling(summariser);
                AttemptAction::Call(call)
            }
            Err(cause) => self.finish(Err(cause), abandoned),
        }
    }

    fn judge(&self, notes: &str, now: Time) -> Result<(WrittenSummary, Arc<Summary>), Cause> {
        let input = self.context.decision_input(&self.base, now);
        let summary = Arc::new(input.ladder.summary(self.cut, notes));
        Ok((judge_summary(&input, summary.clone())?, summary))
    }

    /// The records are read again first, because a reset or a new turn may have changed them meanwhile.
    fn finish(
        &mut self,
        result: Result<(WrittenSummary, Arc<Summary>), Cause>,
        abandoned: bool,
    ) -> AttemptAction {
        self.stage = Stage::Recording { result, abandoned };
        AttemptAction::Recall(self.context.request.keys)
    }

    fn record(
        &mut self,
        result: Result<(WrittenSummary, Arc<Summary>), Cause>,
        abandoned: bool,
        now: Time,
        effects: &mut Effects,
    ) -> AttemptOutcome {
        let Context { request, state, .. } = &mut self.context;
        let transcript = &request.transcript;
        let mut limits = state.limits_in_turn(transcript);
        let before = limits.breaker.state(now);
        if result.is_err() && abandoned {
            effects.report(Report::AttemptAborted { was_probe: before == BreakerState::HalfOpen });
            return AttemptOutcome::Aborted;
        }
        let written = result.map(|(written, summary)| {
            effects
                .writes
                .extend(transcript.prefix(self.cut).map(|key| Write::put(key, Record::Summary(summary))));
            written
        });
        limits.summary_ended(written, &request.settings.breaker, now);
        let place = state.limits_place(transcript, Some(self.cut));
        effects.writes.push(Write::MovedLimits(state.seen.conversation, place.1));
        effects.writes.push(state.set_limits(limits, place));
        let after = limits.breaker.state(now);
        effects.report(Report::AttemptEnded {
            kind: AttemptKind::Summary,
            result: written.map(drop),
            before,
            after,
        });
        if written.is_ok() { AttemptOutcome::Success } else { AttemptOutcome::Failure }
    }
}
