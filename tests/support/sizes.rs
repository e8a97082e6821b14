//! The token counts and the settings that most tests share.

pub const LIMIT: u64 = 8_000;
pub const THRESHOLD: u64 = LIMIT * 3 / 4;
pub const TARGET: u64 = THRESHOLD / 2;
/// Far enough from the threshold and the limit that an estimate also falls between them.
pub const OVER_THRESHOLD: u64 = 6_900;
pub const OVER_LIMIT: u64 = 10_000;

/// Makes a request over the threshold wait for its summary.
pub const BLOCKING: &str = "compaction.background = false\n";
/// The strict endings: an open breaker and a spent cap refuse, where by default the work goes on.
pub const REFUSE_WHEN_OPEN: &str = "breaker.when_open = 'refuse'\n";
pub const REFUSE_PAST_CAP: &str = "compaction.past_cap = 'refuse'\n";
