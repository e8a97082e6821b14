//! What each family of models adds to a request's text. Only data is here; `item`, `field` and
//! `total` apply it.
//!
//! A figure marked *measured* comes from recorded provider counts (`docs/counting.md`), one marked
//! *documented* from the provider's documentation. Any other is assumed, and has bounds to match.

mod choose;
mod claude;
mod gemini;
mod open;
mod openai;
mod types;

pub use choose::choose;
pub use types::{Image, Rules, SchemaForm, Style};
