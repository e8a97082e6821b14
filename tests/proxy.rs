//! Black-box tests of the binary. They share one test target, because each target takes time to link.

mod chat;
mod cli;
mod support;
mod transport;

use support::{Api, shapes, wire};

/// The limit in most tests, and the sizes that follow from it.
const LIMIT: u64 = 8_000;
const THRESHOLD: u64 = LIMIT * 3 / 4;
const TARGET: u64 = THRESHOLD / 2;
/// Far enough from both that an estimate falls on the same side.
const OVER_THRESHOLD: u64 = 6_900;
const OVER_LIMIT: u64 = 10_000;

/// A request over the threshold waits for its summary.
const BLOCKING: &str = "compaction.background = false\n";

/// What marks an overflow error in each API.
fn overflow_wording(api: Api) -> &'static str {
    match api {
        Api::Chat | Api::Responses => "context_length_exceeded",
        Api::Anthropic => "prompt is too long",
        Api::Gemini => "exceeds the maximum number of tokens allowed",
        Api::Ollama => "context length",
        Api::Converse => "too long",
    }
}

/// Gives the proxy time to see a connection open or close, which nothing outside it shows.
async fn settle() {
    tokio::time::sleep(std::time::Duration::from_millis(400)).await;
}
