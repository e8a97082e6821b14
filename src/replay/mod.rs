//! `plimsoll replay`: agents' own logs, run through the same policy as `serve`, with no network.
//!
//! `docs/replay.md` defines the figures.

mod baseline;
mod contents;
mod conversation;
mod figures;
pub mod files;
mod log;
mod meter;
mod needs;
mod provider;
mod proxy;
mod report;
mod requests;
mod rereads;
mod run;
mod skipped;
mod workers;

pub use conversation::{Conversation, Item, ItemId, Step, Usage};
pub use figures::{Comparison, Figures};
pub use log::{Log, LogReader};
pub use proxy::{Settings, Stop};
pub use report::{ConversationReport, Report, SkippedInFile};
pub use skipped::{Reason, Skipped};
pub use workers::replay;
