//! The commands, run as a user runs them.

mod check;
mod count;
mod replay;
mod replay_logs;
mod run;
mod status;
