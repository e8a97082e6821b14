//! Black-box tests of the binary. They share one test target, because each target takes time to link.

mod chat;
mod cli;
mod support;
mod transport;

use support::{Api, shapes, sizes::*, wire};

/// The words by which a client recognises an overflow error in each API.
fn overflow_wording(api: Api) -> &'static str {
    match api {
        Api::Chat | Api::Responses => "context_length_exceeded",
        Api::Anthropic => "prompt is too long",
        Api::Gemini => "exceeds the maximum number of tokens allowed",
        Api::Ollama => "context length",
        Api::Converse => "too long",
    }
}

/// Gives the proxy time to see a connection open or close, since the proxy gives no sign of either.
async fn settle() {
    tokio::time::sleep(std::time::Duration::from_millis(400)).await;
}
