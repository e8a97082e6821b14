//! Plimsoll keeps LLM conversations inside their context windows.
//!
//! `docs/architecture.md` follows a request through these modules.

// No request may reach a panic.
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::string_slice)]

pub mod cli;
pub mod config;
pub mod metrics;
pub mod proxy;
pub mod replay;
pub mod state;

pub use plimsoll_core::{api, clients, compact, count, models, policy, transcript};
