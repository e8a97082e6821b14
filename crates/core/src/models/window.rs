//! How much a model takes.

use serde::{Deserialize, Serialize};

use crate::Tokens;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub tokens: Tokens,
    pub output: Output,
}

/// How a model's output bears on its window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Output {
    /// The window is a pure input limit.
    Separate,
    /// Output uses the window, but only input is checked.
    Shared,
    /// Input plus requested output must fit.
    Checked,
}
