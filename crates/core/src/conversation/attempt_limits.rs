//! A conversation's breaker, guard and cap, and how each attempt's end changes them.

use serde::{Deserialize, Serialize};

use super::{Breaker, BreakerState, Cause};
use crate::{Time, Tokens, compact::Avoid, settings::BreakerSettings, transcript::Prefix};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptLimits {
    pub breaker: Breaker,
    /// Set when an attempt did not get under the threshold. It holds the size of that summary's
    /// notes, from which to judge whether another would.
    pub guard: Option<Tokens>,
    /// The number of written summaries and signals in `turn`, which the cap bounds.
    #[serde(rename = "spent")]
    pub attempts_this_turn: u32,
    /// The history up to the turn's first block.
    pub turn: Prefix,
    /// The number of compactions in a row between which the agent only repeated itself.
    #[serde(default)]
    pub loops: u32,
    /// A retry in `turn` has shown that the provider's error is the client's, and not our rewrite's.
    #[serde(default)]
    pub client_is_at_fault: bool,
    #[serde(default)]
    pub avoid: Avoid,
}

/// A summary that brought its request within the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrittenSummary {
    pub under_threshold: bool,
    pub notes_tokens: Tokens,
}

impl AttemptLimits {
    /// A new turn resets the guard and the cap. The breaker is kept, because the summariser may still
    /// be failing.
    pub fn in_turn(self, turn: Prefix) -> Self {
        if turn == self.turn {
            self
        } else {
            Self { breaker: self.breaker, avoid: self.avoid, turn, ..Self::default() }
        }
    }

    /// Keeps the guard and the cap for the history that a client sends after compacting itself.
    pub fn continued_as(self, turn: Prefix) -> Self {
        Self { turn, ..self }
    }

    pub fn summary_ended(
        &mut self,
        result: Result<WrittenSummary, Cause>,
        settings: &BreakerSettings,
        now: Time,
    ) {
        match result {
            Ok(written) => {
                self.breaker.close();
                self.attempts_this_turn = self.attempts_this_turn.saturating_add(1);
                self.guard = (!written.under_threshold).then_some(written.notes_tokens);
            }
            Err(cause) => self.breaker.fail(cause, settings, now),
        }
    }

    pub(crate) fn signal_sent(&mut self, now: Time) {
        self.attempts_this_turn = self.attempts_this_turn.saturating_add(1);
        self.breaker.signalled = self.breaker.state(now) == BreakerState::Open;
    }

    /// Judges a signal by the client's next ordinary request.
    pub fn signal_ended(&mut self, still_over: bool, settings: &BreakerSettings, now: Time) {
        // A signal sent while open is a way out and not a probe, so the cooldown runs on.
        let counts = !self.breaker.signalled;
        if still_over {
            self.guard = Some(Tokens::ZERO);
        }
        match (counts, still_over) {
            (true, true) => self.breaker.fail(Cause::ClientStayedOver, settings, now),
            (true, false) => self.breaker.close(),
            (false, _) => {}
        }
    }
}
