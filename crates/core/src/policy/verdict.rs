//! What a decision says.

use super::Control;
use crate::{api::Reason, compact::Rewrite, transcript::Position};

pub struct Decision {
    pub verdict: Verdict,
    pub control: Control,
    /// What kept an attempt back, if one was called for.
    pub hold: Option<Hold>,
}

#[derive(Clone)]
pub enum Verdict {
    /// `steps` made the rewrite's checkpoint, if it is new. A summary up to `summarise` is to be
    /// written meanwhile.
    Forward {
        rewrite: Rewrite,
        steps: Vec<Step>,
        summarise: Option<Position>,
    },
    /// Wait for a summary of `base` up to `cut`, then decide again.
    Wait {
        base: Rewrite,
        cut: Position,
    },
    Deny(Denial),
}

/// Why a request goes no further.
#[derive(Clone, Copy)]
pub enum Denial {
    /// Make the client compact itself. With a reason, this stands in for a refusal.
    Signal(Option<Reason>),
    /// A final refusal must not look like overflow, or the client would compact in a loop.
    Refuse { reason: Reason, is_final: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    Prune,
    Summarize,
    Clip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Hold {
    Breaker,
    Guard,
    Cap,
}
