//! What a refusal tells the user.
//!
//! Clients search error text for words such as "exceeds" and "too long", and compact when they
//! find them. A final error must not start that, so none of those words appear here.

use std::{fmt, time::Duration};

use crate::{
    Time, Tokens,
    api::Reason,
    conversation::{AttemptLimits, BreakerState, ConversationId},
    count::Estimate,
    limit::Limit,
    settings::Mode,
};

pub struct Guidance {
    pub reason: Reason,
    pub mode: Mode,
    pub count: Estimate,
    /// The size of the system messages and tools alone.
    pub fixed: Tokens,
    pub limit: Limit,
    pub threshold: Tokens,
    pub limits: AttemptLimits,
    pub conversation: ConversationId,
    pub refuses_when_open: bool,
    /// The turn ends because the agent only repeats itself.
    pub is_loop: bool,
    pub ollama: bool,
    pub now: Time,
}

impl fmt::Display for Guidance {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { count, limit, limits, threshold, fixed, conversation, .. } = self;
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
        if let Some(cause) = limits.breaker.last_failure {
            write!(out, "The last attempt to compact it failed: {cause}. ")?;
        }
        if limits.breaker.state(self.now) == BreakerState::Open {
            let seconds =
                Duration::from_secs(limits.breaker.cooldown_left(self.now).as_secs_f64().ceil() as u64);
            let refused = if self.refuses_when_open {
                format!(", and requests over {threshold} tokens are refused (`breaker.when_open`)")
            } else {
                String::new()
            };
            write!(
                out,
                "After {} failures in a row compaction is paused{refused}. \
                 The next attempt is in {}, or at once after `plimsoll reset {conversation}`. ",
                limits.breaker.failures,
                humantime::format_duration(seconds),
            )?;
        }
        if self.is_loop {
            write!(
                out,
                "Through its last {} compactions, this turn has only repeated calls that it had already made. Send a new message to go on.",
                limits.loops
            )?;
        } else if fixed >= threshold {
            write!(
                out,
                "The system prompt and tools alone take {fixed} tokens, so compacting cannot help: use a model with a \
                 larger window, or fewer tools and instructions."
            )?;
        } else if self.reason == Reason::TurnLimit {
            write!(
                out,
                "This turn has already been compacted as often as `compaction.max_per_turn` allows, and \
                 `compaction.past_cap` ends it here. Send a new message to go on."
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
