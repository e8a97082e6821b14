//! The compaction ladder: a transcript in, a checkpoint out.

mod checkpoint;
mod clip;
mod edit;
mod ladder;
mod ledger;
mod prune;
mod rewrite;
mod sizes;
mod summary;
mod summary_prompts;
mod text;
mod user_words;

pub use checkpoint::{Checkpoint, Summary};
pub use ladder::Ladder;
pub use rewrite::Rewrite;
pub use sizes::Sizes;
pub use summary_prompts::SummaryPrompts;
