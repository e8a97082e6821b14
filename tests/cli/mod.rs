//! The commands, run as a user runs them.

mod check;
mod count;
mod run;
mod status;
