//! Bodies in memory: reading a request's within its limits, and undoing compression.

mod admission;
#[cfg(test)]
mod admission_tests;
mod buffer_limit;
pub mod decode;
mod pace;
pub(crate) mod upload;

pub(crate) use buffer_limit::BufferLimit;
