//! The output cap of a summary call. Reasoning counts against it, so it is far above the notes' length.

use crate::{Tokens, conversation::Cause};

pub const MAX_OUTPUT: Tokens = Tokens(16_000);
/// Nearly every model allows this much. It is twice the longest notes.
const USUAL_OUTPUT: Tokens = Tokens(8_192);
/// Every model allows this much.
const SAFE_OUTPUT: Tokens = Tokens(4_096);

/// What is known of how much the summariser may write, and needs to.
#[derive(Clone, Copy, Default)]
pub struct OutputFacts {
    /// The catalogue's output limit.
    pub listed: Option<Tokens>,
    /// The cap that the client sets for the same model.
    pub accepted: Option<Tokens>,
    pub reasons: bool,
    pub last_failure: Option<Cause>,
}

impl OutputFacts {
    pub fn cap(self, window: Tokens) -> Tokens {
        // Where the limit is unknown, a failure tells which way the last guess was wrong.
        let guess = match self.last_failure {
            Some(Cause::Status(400 | 422)) => SAFE_OUTPUT,
            Some(Cause::CutOff | Cause::Blank) => MAX_OUTPUT,
            _ if self.reasons => MAX_OUTPUT,
            _ if self.accepted.is_some() => SAFE_OUTPUT,
            _ => USUAL_OUTPUT,
        };
        self.listed.unwrap_or(guess.max(self.accepted.unwrap_or_default())).min(MAX_OUTPUT).min(window / 4)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_leaves_room_to_reason_within_what_the_model_allows() {
        let unknown = OutputFacts::default();
        let reasons = OutputFacts { reasons: true, ..unknown };
        for (facts, cap) in [
            (unknown, 8_192),
            (reasons, 16_000),
            (OutputFacts { listed: Some(Tokens(4_096)), ..reasons }, 4_096),
            (OutputFacts { accepted: Some(Tokens(500)), ..unknown }, 4_096),
            (OutputFacts { accepted: Some(Tokens(64_000)), ..unknown }, 16_000),
            (OutputFacts { last_failure: Some(Cause::CutOff), ..unknown }, 16_000),
            (OutputFacts { last_failure: Some(Cause::Status(400)), ..reasons }, 4_096),
        ] {
            assert_eq!(facts.cap(Tokens(128_000)), Tokens(cap));
        }
        assert_eq!(reasons.cap(Tokens(8_000)), Tokens(2_000));
    }
}
