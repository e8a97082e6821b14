//! Recognising the provider errors that we can act on. Any server may sit behind any API, so an error
//! is judged by what it says, whoever sent it. Every other error, such as a quota's, is relayed.

mod echo;
mod envelope;
mod event;
mod kind;
mod meaning;
mod numbers;
mod pattern;
mod plain;
mod recognise;
#[cfg(test)]
mod tests;
mod vocabulary;

pub use echo::recognise_for;
pub use event::{FAILURE_EVENT, is_window_stop};
pub use kind::{Failure, Overflow};
pub use recognise::{may_have, recognise};
