//! What a decision says. It changes nothing until the state machine acts on it.

use super::Candidate;
use crate::{Tokens, api::Reason, compact::Rewrite, conversation::AttemptLimits, transcript::Position};

pub struct Decision {
    pub choice: Choice,
    /// The breaker, guard and cap after this decision, if it changes them.
    pub limits: Option<AttemptLimits>,
    /// What kept an attempt back, if one was called for.
    pub hold: Option<Hold>,
}

pub struct SummaryOrder {
    pub base: Rewrite,
    pub cut: Position,
    /// About the size that the request will have with the summary.
    pub expected: Tokens,
}

pub enum Choice {
    /// Send the candidate, and have a summary written meanwhile.
    Send { candidate: Candidate, summarise: Option<SummaryOrder> },
    /// Wait for a summary, and then decide again.
    AwaitSummary(SummaryOrder),
    /// Asks the client to compact itself. The reason is set when the request would otherwise be refused.
    Signal(Option<Reason>),
    /// A final refusal must not look like overflow, or the client would compact in a loop.
    Refuse { reason: Reason, is_final: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Hold {
    Breaker,
    Guard,
    Cap,
    /// The provider has lately had a passing fault.
    Backoff,
    Allowance,
    /// Too many of the tenant's summaries are in flight.
    Busy,
}
