//! One request's course: which event leads to which action.

use std::{mem::discriminant, sync::Arc};

use super::{
    Action, AttemptOutcome, ChatRequest, Effects, Event, Observed, ProviderError, Report, Step,
    client_compaction, commit,
    context::Context,
    decide::{Candidate, Choice, Decision, decide},
    outgoing::LastSent,
    provider_count::ProviderCounts,
};
use crate::{
    Time,
    api::{Purpose, Reason, failure::Failure},
    compact::Rewrite,
    conversation::{BreakerState, Cause, ConversationId, ConversationState, Found},
    quota::Quotas,
    settings::Mode,
};

/// The attempts that one request waits for: one that was running already, one that a replica
/// dropped, and its own.
const MAX_WAITS: usize = 3;

pub struct Exchange {
    context: Context,
    quotas: Arc<Quotas>,
    counts: ProviderCounts,
    has_records: bool,
    /// The server has been asked again for its window.
    rediscovered: bool,
    waits: usize,
    /// The breaker's state when the last wait began, if the attempt waited for has failed.
    waited_in: Option<BreakerState>,
    last_sent: Option<LastSent>,
    /// The provider's errors so far. Each kind earns one retry.
    failures: Vec<Failure>,
}

impl Exchange {
    pub fn new(request: Arc<ChatRequest>, quotas: Arc<Quotas>) -> Self {
        Self {
            context: Context::new(request),
            quotas,
            counts: ProviderCounts::default(),
            has_records: false,
            rediscovered: false,
            waits: 0,
            waited_in: None,
            last_sent: None,
            failures: Vec::new(),
        }
    }

    pub fn conversation(&self) -> ConversationId {
        self.context.state.seen.conversation
    }

    pub fn on(&mut self, event: Event, now: Time) -> Step<Action> {
        let mut effects = Effects::default();
        let request = &self.context.request;
        let action = match event {
            Event::Start
                if request.endpoint.purpose == Purpose::Count || request.model.limits.is_configured() =>
            {
                Action::Recall
            }
            Event::Start => Action::Discover { again: false },
            Event::Discovered(mut discovered) => {
                discovered.truncates |= request.model.truncates;
                self.context.discovered = discovered;
                if self.has_records { self.decide(false, now, &mut effects) } else { Action::Recall }
            }
            Event::Recalled(found) => {
                self.take_records(found);
                self.decide(false, now, &mut effects)
            }
            Event::Offloaded => self.decide(true, now, &mut effects),
            Event::Counted(tokens) => {
                match self.counts.answered(&mut self.context, tokens, now, &mut effects) {
                    Some((current, decision)) => self.act(&current, decision, now, &mut effects),
                    None => self.decide(false, now, &mut effects),
                }
            }
            Event::SummaryEnded(outcome) => {
                self.waits += 1;
                if outcome != AttemptOutcome::Failure && self.waits < MAX_WAITS {
                    self.waited_in = None;
                }
                Action::Recall
            }
            Event::Responded { status, error } => self.responded(status, error, now, &mut effects),
        };
        Step { action, effects }
    }

    fn take_records(&mut self, found: Found) {
        let context = &mut self.context;
        if !std::mem::replace(&mut self.has_records, true) {
            context.state = ConversationState::new(found, &context.request.transcript, context.request.keys);
            return;
        }
        let before = context.state.limits;
        context.refresh(found);
        // What a client's compaction leaves is taken over once, from the first records.
        context.state.client_compaction = None;
        // An attempt that left our own limits as they were belonged to a fork.
        let was_ours = context.state.limits != before || self.waits >= MAX_WAITS;
        let waited_in = self.waited_in.take();
        context.failed_in = if was_ours { waited_in } else { None };
    }

    /// `may_be_slow` allows parsing and tokenizing on this thread.
    fn decide(&mut self, may_be_slow: bool, now: Time, effects: &mut Effects) -> Action {
        let context = &mut self.context;
        if context.state.client_compaction.is_some() && !context.request.own_compaction {
            if !may_be_slow {
                return Action::Offload;
            }
            if let Some(pending) = context.state.client_compaction.take() {
                client_compaction::resume(context, *pending, now, effects);
            }
            return Action::Recall;
        }
        let current = if may_be_slow { Some(context.current()) } else { context.current_if_cached() };
        let Some(current) = current else { return Action::Offload };
        if context.request.endpoint.purpose == Purpose::Count {
            return Action::Relay(context.request.body(&current, None));
        }
        let input = context.decision_input(&current, now);
        if !may_be_slow && !input.is_quick() {
            return Action::Offload;
        }
        let decision = decide(&input);
        if context.request.settings.mode == Mode::Observe {
            return self.act(&current, observe(&current, &decision, effects), now, effects);
        }
        match self.counts.check(context, &current, decision, now) {
            Ok(decision) => self.act(&current, decision, now, effects),
            Err(call) => Action::Count(call),
        }
    }

    fn act(&mut self, current: &Rewrite, decision: Decision, now: Time, effects: &mut Effects) -> Action {
        let context = &mut self.context;
        match decision.choice {
            Choice::Send { ref candidate, .. } => {
                let next = LastSent::new(context, candidate, now);
                self.send(current, decision, next, now, effects)
            }
            Choice::AwaitSummary { base, cut } => {
                self.waited_in = Some(context.state.limits.breaker.state(now));
                Action::AwaitSummary(commit::await_summary(context, base, cut, now, effects))
            }
            // Ollama's window changes with a restart, which is just what our guidance asks for.
            Choice::Refuse { .. }
                if context.discovered.truncates
                    && !context.request.model.limits.is_configured()
                    && !self.rediscovered =>
            {
                self.rediscovered = true;
                Action::Discover { again: true }
            }
            // The provider's own error says the same, unless its wording would send the client into a loop.
            Choice::Refuse { reason: Reason::TooLong, is_final: false } if self.last_sent.is_some() => {
                self.relay(now, effects)
            }
            Choice::Refuse { .. } | Choice::Signal(_) => {
                self.report_failure(false, effects);
                Action::Reply(commit::stop(&mut self.context, current, decision, now, effects))
            }
        }
    }

    fn send(
        &mut self,
        current: &Rewrite,
        decision: Decision,
        next: LastSent,
        now: Time,
        effects: &mut Effects,
    ) -> Action {
        let request = &self.context.request;
        match &self.last_sent {
            None => {
                if let Err(over) = self.quotas.charge(request.tenant, next.rewrite.tokens(), now) {
                    return Action::Reply(commit::over_quota(
                        &self.context,
                        over,
                        next.rewrite.tokens(),
                        now,
                        effects,
                    ));
                }
            }
            Some(last) if last.is_same(&next) || self.has_no_retry_left() => {
                // If it were relayed, an overflow would make the client compact, and no cap would count that.
                if request.compacts_when_refused()
                    && matches!(self.failures.last(), Some(Failure::Overflow(_)))
                {
                    let refusal = self.context.decision_input(current, now).refuse(Reason::TooLong);
                    return self.act(current, refusal, now, effects);
                }
                return self.relay(now, effects);
            }
            Some(_) => self.report_failure(true, effects),
        }
        let outgoing = commit::send(&mut self.context, current, decision, &next, now, effects);
        self.last_sent = Some(next);
        Action::Send(outgoing)
    }

    fn responded(
        &mut self,
        status: u16,
        error: Option<Box<ProviderError>>,
        now: Time,
        effects: &mut Effects,
    ) -> Action {
        let context = &mut self.context;
        if let Some(sent) = &mut self.last_sent {
            sent.status = status;
            sent.failure = error.as_ref().map(|error| error.failure);
        }
        let Some(error) = error else { return self.relay(now, effects) };
        match error.failure {
            Failure::Overflow(_) if context.request.settings.mode != Mode::Observe => {
                context.overflowed = true;
                context.state.seen.feedback = error.feedback;
                // A summary call that overflowed was sized by the count that has just been corrected.
                if context.state.limits.breaker.last_failure == Some(Cause::NoRoom) && self.waits < MAX_WAITS
                {
                    context.failed_in = None;
                }
            }
            Failure::BoundThinking if context.request.may_change() => context.strip_thinking(effects),
            _ => return self.relay(now, effects),
        }
        self.failures.push(error.failure);
        self.decide(false, now, effects)
    }

    fn has_no_retry_left(&self) -> bool {
        let mut kinds = self.failures.iter().rev().map(discriminant);
        kinds.next().is_some_and(|last| kinds.any(|earlier| earlier == last))
    }

    /// Gives the client the provider's response to the last request sent.
    fn relay(&mut self, now: Time, effects: &mut Effects) -> Action {
        self.report_failure(false, effects);
        match &self.last_sent {
            Some(sent) => Action::Reply(commit::relay(&self.context, sent, now, effects)),
            None => Action::Relay(None),
        }
    }

    fn report_failure(&self, retried: bool, effects: &mut Effects) {
        if let Some(LastSent { failure: Some(failure), rewrite, .. }) = &self.last_sent {
            effects.report(Report::ProviderError { failure: *failure, retried, tokens: rewrite.tokens() });
        }
    }
}

/// Reports a decision in place of acting on it, and returns the decision to send the request as it is.
fn observe(current: &Rewrite, decision: &Decision, effects: &mut Effects) -> Decision {
    let observed = match &decision.choice {
        Choice::Send { candidate, summarise: None } if candidate.steps.is_empty() => None,
        Choice::Refuse { .. } => Some(Observed::Reject),
        _ => Some(Observed::Compact),
    };
    if let Some(decision) = observed {
        effects.report(Report::Observed { decision, tokens: current.tokens() });
    }
    let choice = Choice::Send { candidate: Candidate::new(current.clone()), summarise: None };
    Decision { choice, limits: None, hold: None }
}
