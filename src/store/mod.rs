//! Where conversation records are kept: in memory, and in Valkey if replicas share one.

mod replicated;
mod shared;

pub use replicated::{Saved, Store};
