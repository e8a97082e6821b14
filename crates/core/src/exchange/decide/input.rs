//! All that a decision depends on, and the endings that its branches share.

use std::sync::Arc;

use super::{Candidate, Choice, Decision, Hold};
use crate::{
    Time,
    api::Reason,
    compact::{Ladder, Notes, Progress, Rewrite},
    conversation::{AttemptLimits, BreakerState},
    exchange::ChatRequest,
    limit::{BodyLimit, Limit},
    transcript::Position,
};

/// A client that sees only reduced usage never compacts, so it is signalled at this size. This is half
/// of Anthropic's limit on a body, so that the client's own compaction request still passes anywhere.
const MAX_CLIENT_HISTORY_BYTES: usize = 16 << 20;

pub struct DecisionInput<'a> {
    pub request: &'a ChatRequest,
    pub ladder: Ladder<'a>,
    pub limit: Limit,
    pub body_limit: BodyLimit,
    /// The request with the checkpoint in use.
    pub current: &'a Rewrite,
    /// The notes that reach furthest, which may be in use already.
    pub notes: Option<&'a Arc<Notes>>,
    /// The breaker, guard and cap as they stand in the request's turn.
    pub limits: AttemptLimits,
    pub turn_start: Position,
    /// The request extends one that we have seen, so it is no one-off prompt.
    pub running: bool,
    /// The breaker's state when this request waited for an attempt that then failed.
    pub failed_in: Option<BreakerState>,
    /// Why no summary can be written just now, apart from the breaker, guard and cap.
    pub must_wait: Option<Hold>,
    /// The provider has dropped its cache of this history, so an edit costs nothing.
    pub cache_expired: bool,
    pub now: Time,
}

impl DecisionInput<'_> {
    /// Whether deciding takes no parsing or tokenizing.
    pub fn is_quick(&self) -> bool {
        !self.is_over(self.current)
            && !self.cache_expired
            && !self.current.exceeds(&self.request.transcript, self.body_limit)
    }

    /// Whether a rewrite is past the point at which anything is done about it.
    pub fn is_over(&self, rewrite: &Rewrite) -> bool {
        rewrite.tokens() > self.ladder.sizes.threshold || self.client_history_is_too_large()
    }

    pub(super) fn client_history_is_too_large(&self) -> bool {
        self.request.signal.is_some() && self.request.transcript.body().len() > MAX_CLIENT_HISTORY_BYTES
    }

    /// What the agent has done since the last compaction.
    pub(super) fn progress(&self) -> Progress {
        self.ladder.progress(self.current.checkpoint.made_at, self.turn_start)
    }

    /// Whether the agent has only repeated itself through as many compactions as a turn allows.
    pub fn is_looping(&self) -> bool {
        self.limits.loops >= self.request.settings.compaction.max_per_turn.max(1)
            && self.progress() != Progress::New
    }

    pub(super) fn fits(&self, rewrite: &Rewrite) -> bool {
        rewrite.tokens() <= self.ladder.sizes.limit
    }

    pub(super) fn is_capped(&self) -> bool {
        self.limits.attempts_this_turn >= self.request.settings.compaction.max_per_turn
    }

    /// The breaker counts as closed for the request whose own failure opened it.
    pub(super) fn breaker(&self) -> BreakerState {
        match self.failed_in {
            Some(BreakerState::Closed) => BreakerState::Closed,
            _ => self.limits.breaker.state(self.now),
        }
    }

    pub(super) fn signal_hold(&self) -> Option<Hold> {
        let breaker = self.limits.breaker;
        if self.is_capped() {
            Some(Hold::Cap)
        } else if self.limits.guard.is_some() {
            Some(Hold::Guard)
        } else if breaker.signalled && breaker.state(self.now) == BreakerState::Open {
            Some(Hold::Breaker)
        } else {
            None
        }
    }

    pub(super) fn may_signal(&self) -> bool {
        // Without a session no cap can follow the client, so a history that it has just made gets no signal.
        self.request.signal.is_some()
            && (self.request.keys.has_session || self.running)
            && self.signal_hold().is_none()
            && self.request.transcript.has_answer()
            && self.ladder.fixed_tokens() < self.ladder.sizes.threshold
    }

    pub(super) fn choose(&self, choice: Choice) -> Decision {
        let mut limits = self.limits;
        match &choice {
            Choice::Send { candidate, .. } => {
                if !candidate.steps.is_empty() {
                    limits.loops = match self.progress() {
                        Progress::New => 0,
                        Progress::NoCalls => limits.loops,
                        Progress::OnlyRepeats => limits.loops.saturating_add(1),
                    };
                }
                if !self.is_over(&candidate.rewrite) {
                    limits.guard = None;
                }
            }
            Choice::Signal(_) => limits.signal_sent(self.now),
            Choice::AwaitSummary(_) | Choice::Refuse { .. } => {}
        }
        Decision { choice, limits: (limits != self.limits).then_some(limits), hold: None }
    }

    pub(super) fn send(&self, candidate: Candidate) -> Decision {
        self.choose(Choice::Send { candidate, summarise: None })
    }

    pub(super) fn send_or_refuse(&self, candidate: Candidate, reason: Reason) -> Decision {
        if self.limit.rules_out(candidate.rewrite.count) { self.refuse(reason) } else { self.send(candidate) }
    }

    /// Overflow wording makes some clients compact themselves, so for them a refusal is a signal.
    pub fn refuse(&self, reason: Reason) -> Decision {
        let would_compact = self.request.compacts_when_refused();
        if would_compact && reason != Reason::TurnLimit && self.may_signal() {
            return self.choose(Choice::Signal(Some(reason)));
        }
        self.choose(Choice::Refuse { reason, is_final: would_compact })
    }
}
