//! The `observe` mode.

use super::{
    Effects, Observed, Report,
    decide::{Candidate, Choice, Decision},
};
use crate::compact::Rewrite;

/// Reports a decision in place of acting on it, and returns the decision to send the request as it is.
pub fn observe(current: &Rewrite, decision: &Decision, effects: &mut Effects) -> Decision {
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
