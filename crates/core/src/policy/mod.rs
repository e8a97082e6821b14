//! What to do with a request: pure functions of state, counts and a passed-in time.

mod breaker;
mod control;
mod decide;
mod descent;
mod guidance;
mod lessons;
mod limit;
mod settings;
mod time;
mod verdict;

pub use breaker::{Breaker, BreakerState, Cause};
pub use control::{Control, Written};
pub use decide::Case;
pub use guidance::Guidance;
pub use lessons::{Learned, Lessons, Sent};
pub use limit::{Limit, LimitSource};
pub use settings::{BreakerSettings, Compaction, Mode, Strategy, WhenOpen};
pub use time::Time;
pub use verdict::{Decision, Denial, Hold, Step, Verdict};

#[cfg(test)]
mod tests;
