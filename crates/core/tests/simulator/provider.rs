//! A provider that counts exactly, refuses what is over its window, and remembers what it was sent.

use bytes::Bytes;
use http::{Response, header::CONTENT_TYPE};
use plimsoll_core::{
    Tokens,
    api::{Api, json::list},
    conversation::Cause,
    exchange::{ChatRequest, CountCall, SummaryCall},
    limit::Discovered,
    offline::Provider,
};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Summariser {
    #[default]
    Works,
    /// The notes take this many tokens.
    Wordy(usize),
    Status(u16),
    Blank,
    TimesOut,
}

#[derive(Default)]
pub struct SimulatedProvider {
    pub summariser: Summariser,
    /// The bodies of the chat requests that were accepted.
    pub accepted: Vec<Bytes>,
    pub overflows: usize,
    pub summary_calls: usize,
}

pub fn window(model: &str) -> u64 {
    if model == "gpt-5-mini" { 6_000 } else { 10_000 }
}

/// The notes name their tenant, so that a leak to another would show.
pub fn notes_mark(tenant: u64) -> String {
    format!("Notes of tenant {tenant}.")
}

fn count(request: &ChatRequest, body: &[u8]) -> Tokens {
    let body: Value = serde_json::from_slice(body).unwrap();
    let counter = &request.model.counter;
    let items: Vec<_> = list(&body["messages"])
        .iter()
        .map(|item| counter.item(item, &Api::Chat.dialect().read(item)))
        .collect();
    let tools = counter.field("tools", &body["tools"]);
    counter.total(&[&tools], &items.iter().collect::<Vec<_>>()).tokens
}

fn respond(status: u16, body: Value) -> Response<Bytes> {
    Response::builder()
        .status(status)
        .header(CONTENT_TYPE, "application/json")
        .body(body.to_string().into())
        .unwrap()
}

impl SimulatedProvider {
    fn overflow(&mut self, request: &ChatRequest, tokens: Tokens) -> Option<Response<Bytes>> {
        let limit = window(&request.model.name);
        self.overflows += usize::from(tokens.0 > limit);
        let message = format!("prompt is too long: {tokens} tokens > {limit} maximum");
        (tokens.0 > limit).then(|| respond(400, json!({"error": {"message": message}})))
    }
}

impl Provider for SimulatedProvider {
    fn discover(&mut self, _: &ChatRequest) -> Discovered {
        Discovered::default()
    }

    fn count(&mut self, _: &ChatRequest, _: &CountCall) -> Option<Tokens> {
        None
    }

    fn send(&mut self, request: &ChatRequest, body: Bytes) -> Response<Bytes> {
        let tokens = count(request, &body);
        self.overflow(request, tokens).unwrap_or_else(|| {
            self.accepted.push(body);
            respond(200, json!({"usage": {"prompt_tokens": tokens}}))
        })
    }

    fn summarise(&mut self, request: &ChatRequest, call: &SummaryCall) -> Result<Response<Bytes>, Cause> {
        self.summary_calls += 1;
        let tokens = count(request, &call.body);
        if let Some(overflow) = self.overflow(request, tokens) {
            return Ok(overflow);
        }
        let mark = notes_mark(request.tenant.0.short());
        let notes = match self.summariser {
            Summariser::Works => format!("Goal: the task. {mark}\nNext step: go on."),
            Summariser::Wordy(tokens) => {
                format!("Goal: the task. {mark}\nNext step:{}", " more".repeat(tokens))
            }
            Summariser::Blank => String::new(),
            Summariser::Status(status) => return Ok(respond(status, json!({"error": {"message": "No."}}))),
            Summariser::TimesOut => return Err(Cause::Timeout),
        };
        let choice = json!({"message": {"content": notes}, "finish_reason": "stop"});
        Ok(respond(200, json!({"choices": [choice], "usage": {"prompt_tokens": tokens}})))
    }
}
