//! The decision for one request: a pure function of its records, its count and the time.

mod candidate;
mod compaction;
mod decision;
mod input;
mod request;

pub use candidate::{Candidate, LadderStep};
pub use compaction::judge_summary;
pub use decision::{Choice, Decision, Hold};
pub use input::DecisionInput;
pub use request::decide;
