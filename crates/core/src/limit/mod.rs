//! The most input that a provider accepts. [`LimitSources::resolve`] is the one place that chooses it.

mod body;
mod known;
mod learned;
mod resolve;
mod value;

pub use body::BodyLimit;
pub use known::{ConfiguredWindow, Discovered, KnownLimits};
pub use learned::Learned;
pub use resolve::LimitSources;
pub use value::{Limit, LimitSource};
