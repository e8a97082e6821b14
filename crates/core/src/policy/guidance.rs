//! What a refusal tells the user.
//!
//! Clients search error text for words such as "exceeds" and "too long", and compact when they
//! find them. A final error must not start that, so none of those words appear here.

use std::{fmt, time::Duration};

use super::{BreakerState, Control, Limit, Mode, Time};
use crate::{api::Reason, count::Estimate};

pub struct Guidance<'a> {
    pub reason: Reason,
    pub mode: Mode,
    pub count: Estimate,
    /// The system messages and tools alone.
    pub fixed: u64,
    pub limit: Limit,
    pub threshold: u64,
    pub control: Control,
    pub conversation: &'a dyn fmt::Display,
    pub ollama: bool,
    pub now: Time,
}

impl fmt::Display for Guidance<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { count, limit, control, threshold, fixed, conversation, .. } = self;
        let about = if count.low == count.high { "" } else { "about " };
        write!(
            out,
            "this request has {about}{} tokens, and the limit is {} ({}). ",
            count.tokens, limit.window.tokens, limit.source
        )?;
        if self.mode == Mode::Reject {
            write!(out, "Compaction is off (mode \"reject\"). ")?;
        }
        if self.mode == Mode::Reject && count.tokens <= limit.window.tokens {
            write!(
                out,
                "The output that it asks for does not fit in the rest: lower your client's output cap. "
            )?;
        }
        if let Some(cause) = control.breaker.last_failure {
            write!(out, "The last attempt to compact it failed: {cause}. ")?;
        }
        if control.breaker.state(self.now) == BreakerState::Open {
            let seconds =
                Duration::from_secs(control.breaker.cooldown_left(self.now).as_secs_f64().ceil() as u64);
            write!(
                out,
                "After {} failures in a row compaction is paused, and requests over {threshold} tokens are refused. \
                 The next attempt is in {}, or at once after `plimsoll reset {conversation}`. ",
                control.breaker.failures,
                humantime::format_duration(seconds),
            )?;
        }
        if fixed >= threshold {
            write!(
                out,
                "The system prompt and tools alone take {fixed} tokens, so compacting cannot help: use a model with a \
                 larger window, or fewer tools and instructions."
            )?;
        } else if self.reason == Reason::TurnLimit {
            write!(
                out,
                "This turn has already been compacted {} times. Send a new message to go on.",
                control.spent
            )?;
        } else {
            write!(
                out,
                "To go on now, send less at once, compact the conversation in your client, or start a new one."
            )?;
        }
        if self.ollama {
            write!(out, " Ollama's window is set by OLLAMA_CONTEXT_LENGTH, or by a request's num_ctx.")?;
        }
        Ok(())
    }
}
