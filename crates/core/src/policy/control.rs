//! A conversation's breaker, guard and cap, and how each attempt's end changes them.

use serde::{Deserialize, Serialize};

use super::{Breaker, BreakerSettings, BreakerState, Cause, Time};
use crate::transcript::Fingerprint;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Control {
    pub breaker: Breaker,
    /// Set when an attempt did not get under the threshold. It holds the size of that summary's
    /// notes, from which to judge whether another would.
    pub guard: Option<u64>,
    /// Summaries, signals and looping prunes in `turn`: what the cap bounds.
    pub spent: u32,
    /// The history up to the turn's first block.
    pub turn: Fingerprint,
}

/// A summary that brought its request within the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    pub under_threshold: bool,
    pub notes_tokens: u64,
}

impl Control {
    /// A new turn lifts the guard and the cap. The breaker stays: a prompt mends no summariser.
    pub fn in_turn(self, turn: Fingerprint) -> Self {
        if turn == self.turn { self } else { Self { breaker: self.breaker, guard: None, spent: 0, turn } }
    }

    /// For the history that a client sends after compacting itself, which continues the turn.
    pub fn continued_as(self, turn: Fingerprint) -> Self {
        Self { turn, ..self }
    }

    pub fn summary_ended(&mut self, result: Result<Written, Cause>, settings: &BreakerSettings, now: Time) {
        match result {
            Ok(written) => {
                self.breaker.close();
                self.spent = self.spent.saturating_add(1);
                self.guard = (!written.under_threshold).then_some(written.notes_tokens);
            }
            Err(cause) => self.breaker.fail(cause, settings, now),
        }
    }

    pub(super) fn signal_sent(&mut self, now: Time) {
        self.spent = self.spent.saturating_add(1);
        self.breaker.signalled = self.breaker.state(now) == BreakerState::Open;
    }

    /// Judges a signal by the client's next ordinary request.
    pub fn signal_ended(&mut self, still_over: bool, settings: &BreakerSettings, now: Time) {
        // A signal sent while open is a way out and not a probe, so the cooldown runs on.
        let counts = !self.breaker.signalled;
        if still_over {
            self.guard = Some(0);
        }
        match (counts, still_over) {
            (true, true) => self.breaker.fail(Cause::ClientStayedOver, settings, now),
            (true, false) => self.breaker.close(),
            (false, _) => {}
        }
    }
}
