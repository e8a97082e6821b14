//! The decision for one request: a pure function of its records, its count and the time.

mod candidate;
mod compaction;
mod decision;
mod input;
mod request;
mod steps;
mod writer;

pub use candidate::{Candidate, LadderStep};
pub use decision::{Choice, Decision, Hold, SummaryOrder};
pub use input::DecisionInput;
pub use request::decide;
pub use steps::{judge_notes, without_refused_changes};
