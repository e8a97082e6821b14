//! What is known of models: from their names, from the catalogue and from their servers.

mod catalogue;
mod family;
pub mod listing;
mod names;
mod window;

pub use catalogue::{Model, Prices, binds_thinking, lookup, named};
pub(crate) use family::{Family, Open, Size, Tier, UNVERSIONED, Version};
pub(crate) use names::is_bedrock_name;
pub use window::{Output, Window};
