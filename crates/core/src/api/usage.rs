//! The token counts that providers report.

use crate::Tokens;

/// Hundreds of times the largest window. A provider's figure above this is a fault, not a count.
pub(super) const MAX_REPORTED: Tokens = Tokens(u32::MAX as u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The size of the prompt, cache included. None when the provider's figure is a sum over
    /// several model calls.
    pub input: Option<Tokens>,
    pub cached: Tokens,
    /// Read only for the APIs whose input figure is meant to leave it out.
    pub cache_written: Tokens,
    pub output: Tokens,
}

impl Usage {
    /// The same usage, or none if any of its figures is absurd.
    pub fn credible(self) -> Self {
        let largest = self.input.unwrap_or_default().max(self.cached).max(self.output);
        if largest <= MAX_REPORTED { self } else { Self::default() }
    }
}

/// The total in any provider's answer to a count call.
pub fn counted_tokens(body: &[u8]) -> Option<Tokens> {
    #[derive(serde::Deserialize)]
    struct Counted {
        #[serde(alias = "totalTokens")]
        input_tokens: Tokens,
    }
    serde_json::from_slice::<Counted>(body).ok().map(|counted| counted.input_tokens)
}
