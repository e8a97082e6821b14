//! Places in a history.

use std::ops::Add;

use serde::{Deserialize, Serialize};

/// The number of content blocks before a place. Blocks are counted and not messages, because clients
/// add text to a message that they have already sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Position(pub usize);

impl Position {
    pub const START: Self = Self(0);

    /// None when `earlier` is later.
    pub fn blocks_since(self, earlier: Self) -> Option<usize> {
        self.0.checked_sub(earlier.0)
    }
}

impl Add<usize> for Position {
    type Output = Self;

    fn add(self, blocks: usize) -> Self {
        Self(self.0.saturating_add(blocks))
    }
}
