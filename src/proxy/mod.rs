//! The async shell: listeners, routing and upstream connections. `chat` is the life of a chat request.

pub mod admin;
mod app;
pub mod buffer_limit;
mod chat;
pub mod decode;
mod dispatch;
mod headers;
mod offload;
mod relay;
pub mod respond;
mod route;
mod server;
mod socket;
mod start;
mod tls;
pub mod upload;
pub mod upstream;

pub use app::App;
pub use chat::now;
pub use dispatch::RequestHead;
pub use start::{Proxy, check};

/// The body of a response to a client. An error cuts the connection, so that a partial answer
/// never looks whole.
pub type Body = http_body_util::combinators::UnsyncBoxBody<bytes::Bytes, upstream::UpstreamError>;
