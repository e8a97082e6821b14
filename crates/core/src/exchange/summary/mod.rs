//! Having a model write the notes of a summary. An attempt is a small state machine of its own, because
//! it may outlive the request that started it.

mod attempt;
mod declined;
mod fault;
mod inline_reasoning;
mod notes;
mod output_cap;
mod retry_after;
mod summariser;

pub use attempt::{AttemptAction, AttemptEvent, AttemptOutcome, SummaryAttempt};
pub use fault::{Fault, SummaryReader};
pub use summariser::SummaryCall;
