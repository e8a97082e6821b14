//! The decision for one request.

use std::sync::Arc;

use super::{
    BreakerSettings, BreakerState, Compaction, Control, Decision, Denial, Hold, Limit, Mode, Strategy, Time,
    Verdict, descent::Rung,
};
use crate::{
    api::Reason,
    compact::{Ladder, Rewrite, Summary},
    transcript::Position,
};

/// A client that sees only reduced usage never compacts. Half of Anthropic's limit on a body, so
/// that the client's own compaction request still passes anywhere.
const HAND_OVER_BYTES: usize = 16 << 20;

/// All that a decision depends on.
pub struct Case<'a> {
    pub ladder: Ladder<'a>,
    pub limit: Limit,
    pub mode: Mode,
    pub compaction: &'a Compaction,
    pub breaker: &'a BreakerSettings,
    /// The request with the checkpoint in use.
    pub current: &'a Rewrite,
    /// The latest finished summary, which may be in use already.
    pub summary: Option<Arc<Summary>>,
    /// As it stands in the request's turn.
    pub control: Control,
    pub turn_start: Position,
    /// It extends a request that we have seen, so it is no one-off prompt.
    pub running: bool,
    /// No part of its prompt is held by the provider.
    pub rewritable: bool,
    /// The client compacts itself when signalled.
    pub signalable: bool,
    /// It is the client's own compaction request.
    pub own_compaction: bool,
    /// Its credential is not ours to make calls with.
    pub subscription: bool,
    /// The breaker's state when this request waited for an attempt that then failed.
    pub failed_in: Option<BreakerState>,
    pub now: Time,
}

impl Case<'_> {
    /// Whether the request is past the point at which anything is done about it.
    pub fn is_over(ladder: &Ladder, current: &Rewrite, signalable: bool) -> bool {
        current.tokens() > ladder.sizes.threshold
            || (signalable && ladder.transcript.body_size() > HAND_OVER_BYTES)
    }

    /// Whether deciding takes no parsing or tokenizing.
    pub fn is_quick(&self) -> bool {
        self.mode == Mode::Observe
            || !(Self::is_over(&self.ladder, self.current, self.signalable) || self.outgrew_checkpoint())
    }

    /// What `compact` mode would do about a request that `observe` lets through.
    pub fn not_taken(&self) -> Option<&'static str> {
        let (over, ruled_out) =
            (self.current.tokens() > self.ladder.sizes.threshold, self.limit.rules_out(self.current.count));
        let compactable = self.rewritable && self.ladder.transcript.answered_since(0);
        match (ruled_out, over && self.running && !self.own_compaction) {
            (true, _) | (_, true) if compactable => Some("compact"),
            (true, _) => Some("reject"),
            _ => None,
        }
    }

    /// After a move to a larger window, the whole history may do better than its summary.
    fn outgrew_checkpoint(&self) -> bool {
        let whole = || self.ladder.calibration.count(self.ladder.transcript.estimate_whole()).tokens;
        self.rewritable && self.current.checkpoint.compacts() && whole() < self.ladder.sizes.target()
    }

    pub fn decide(&self) -> Decision {
        let start = Rung::top(self.current);
        if self.is_quick() {
            return self.forward(start);
        }
        if !Self::is_over(&self.ladder, self.current, self.signalable) {
            return self
                .forward(Rung { rewrite: self.ladder.uncompacted(&self.current.checkpoint), ..start });
        }
        let Some(cut) = self.ladder.cut(&self.current.checkpoint).filter(|_| self.mode.rewrites()) else {
            return self.forward_or_refuse(start, Reason::TooLong);
        };
        if self.own_compaction {
            return self.make_room_for_client(start);
        }
        // Where our estimate may be wrong, the provider judges a prompt that may be a one-off.
        if !self.running && !self.limit.rules_out(self.current.count) {
            return self.forward(start);
        }
        let client_compacts = self.signalable && self.mode == Mode::Signal;
        let hand_over = self.signalable && self.ladder.transcript.body_size() > HAND_OVER_BYTES;
        let signal_due = (client_compacts || hand_over) && self.state() != BreakerState::Open;
        if signal_due && self.may_signal() && self.ladder.has_old_rounds() {
            return self.signal(None);
        }
        if !self.rewritable || start.tokens() <= self.ladder.sizes.threshold {
            return self.forward_or_refuse(start, Reason::TooLong);
        }
        let writes_summaries =
            self.compaction.strategy != Strategy::Prune && !client_compacts && !self.subscription;
        let mut decision = self.descend(start, cut, writes_summaries);
        decision.hold = decision.hold.or(self.signal_hold().filter(|_| client_compacts));
        decision
    }

    pub(super) fn capped(&self) -> bool {
        self.control.spent >= self.compaction.max_per_turn
    }

    /// The request whose own failure opened the breaker still goes on if it fits.
    pub(super) fn state(&self) -> BreakerState {
        self.failed_in
            .filter(|state| *state == BreakerState::Closed)
            .unwrap_or(self.control.breaker.state(self.now))
    }

    fn signal_hold(&self) -> Option<Hold> {
        match self.control {
            _ if self.capped() => Some(Hold::Cap),
            Control { guard: Some(_), .. } => Some(Hold::Guard),
            Control { breaker, .. } if breaker.signalled && breaker.state(self.now) == BreakerState::Open => {
                Some(Hold::Breaker)
            }
            _ => None,
        }
    }

    pub(super) fn may_signal(&self) -> bool {
        self.signal_hold().is_none()
            && self.ladder.transcript.answered_since(0)
            && self.ladder.fixed_tokens() < self.ladder.sizes.threshold
    }

    pub(super) fn decision(&self, verdict: Verdict) -> Decision {
        Decision { verdict, control: self.control, hold: None }
    }

    pub(super) fn forward(&self, rung: Rung) -> Decision {
        self.forward_and_summarise(rung, None)
    }

    pub(super) fn forward_and_summarise(
        &self,
        Rung { rewrite, steps, loops }: Rung,
        summarise: Option<Position>,
    ) -> Decision {
        let mut control = self.control;
        control.spent += u32::from(loops);
        control.guard = control.guard.filter(|_| Self::is_over(&self.ladder, &rewrite, self.signalable));
        Decision { verdict: Verdict::Forward { rewrite, steps, summarise }, control, hold: None }
    }

    pub(super) fn forward_or_refuse(&self, rung: Rung, reason: Reason) -> Decision {
        if self.limit.rules_out(rung.rewrite.count) { self.refuse(reason) } else { self.forward(rung) }
    }

    pub(super) fn signal(&self, reason: Option<Reason>) -> Decision {
        let mut decision = self.decision(Verdict::Deny(Denial::Signal(reason)));
        decision.control.signal_sent(self.now);
        decision
    }

    /// Overflow wording makes a signalable client compact, so for it a refusal is a signal.
    pub fn refuse(&self, reason: Reason) -> Decision {
        let would_compact = self.signalable && !self.own_compaction;
        if would_compact && self.may_signal() {
            return self.signal(Some(reason));
        }
        self.decision(Verdict::Deny(Denial::Refuse { reason, is_final: would_compact }))
    }
}
