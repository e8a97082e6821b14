//! The settings that decisions depend on.

use std::{num::NonZeroU32, time::Duration};

use serde::{Deserialize, Serialize};

/// What the configuration says for one request, after all overrides.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub mode: Mode,
    pub compaction: Compaction,
    pub breaker: BreakerSettings,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Mode {
    /// The proxy compacts.
    #[default]
    Compact,
    /// A client that can be made to compact itself does.
    Signal,
    /// Refuse what is over the limit.
    Reject,
    /// Forward everything, and record what would have been done.
    Observe,
}

impl Mode {
    pub fn rewrites(self) -> bool {
        matches!(self, Self::Compact | Self::Signal)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// Prune, then summarise if that is not enough.
    #[default]
    Auto,
    Prune,
    Summarize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Compaction {
    /// The share of the limit at which compaction starts.
    pub threshold: f64,
    pub strategy: Strategy,
    pub background: bool,
    pub max_per_turn: u32,
    /// The time limit for one summary call. A long history takes several calls.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    /// The summariser, when it is not the request's own model.
    pub model: Option<String>,
}

impl Default for Compaction {
    fn default() -> Self {
        Self {
            threshold: 0.75,
            strategy: Strategy::Auto,
            background: true,
            max_per_turn: 3,
            timeout: Duration::from_secs(120),
            model: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WhenOpen {
    /// Fail closed over the threshold.
    #[default]
    Refuse,
    /// Send what still fits.
    Forward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BreakerSettings {
    /// Failures in a row that open the breaker.
    pub failures: u32,
    #[serde(with = "humantime_serde")]
    pub cooldown: Duration,
    pub when_open: WhenOpen,
}

impl Default for BreakerSettings {
    fn default() -> Self {
        Self { failures: 3, cooldown: Duration::from_secs(300), when_open: WhenOpen::Refuse }
    }
}

/// The quotas of each tenant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RateLimit {
    pub requests_per_minute: Option<NonZeroU32>,
    pub tokens_per_minute: Option<NonZeroU32>,
}
