//! Bodies in memory: reading a request's within its limits, and undoing compression.

mod buffer_limit;
pub mod decode;
pub(crate) mod upload;

pub(crate) use buffer_limit::BufferLimit;
