//! A provider that counts exactly, refuses what is over its window, and remembers what it was sent.

use bytes::Bytes;
use http::{
    Response,
    header::{CONTENT_TYPE, RETRY_AFTER},
};
use plimsoll_core::{
    Tokens,
    api::json::list,
    conversation::Cause,
    exchange::{ChatRequest, CountCall, SummaryCall},
    limit::Discovered,
    models::{Output, Window},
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
    /// A 429 with this `retry-after`.
    Busy(&'static str),
    /// A larger call is over the whole quota.
    Quota(u64),
    Blank,
    TimesOut,
}

pub type Objection = fn(&str) -> Option<(u16, &'static str)>;

#[derive(Default)]
pub struct SimulatedProvider {
    pub summariser: Summariser,
    /// This many more summary calls work, whatever `summariser` says.
    pub good_calls: usize,
    /// Every call gets this status.
    pub outage: Option<u16>,
    /// The status and message for a chat request that has some other fault than its tokens.
    pub objection: Option<Objection>,
    /// Replaces the window of every model.
    pub window: Option<u64>,
    /// What discovery is told.
    pub listed: Option<u64>,
    /// How the listed window treats output, if not as separate.
    pub output: Option<Output>,
    /// The provider counts this many tokens more than the proxy.
    pub surplus: u64,
    /// The bodies of the chat requests that were accepted.
    pub accepted: Vec<Bytes>,
    pub requests: usize,
    pub overflows: usize,
    pub summary_calls: usize,
    /// The body and the tokens of each summary call that got a status of 200.
    pub billed: Vec<(String, u64)>,
}

pub fn window(model: &str) -> u64 {
    match model {
        "gpt-5-mini" => 6_000,
        "gpt-5.1" => 32_000,
        "gpt-5.2" => 400_000,
        _ => 10_000,
    }
}

/// The notes name their tenant, so that a leak to another would show.
pub fn notes_mark(tenant: u64) -> String {
    format!("Notes of tenant {tenant}.")
}

fn respond(status: u16, body: Value) -> Response<Bytes> {
    Response::builder()
        .status(status)
        .header(CONTENT_TYPE, "application/json")
        .body(body.to_string().into())
        .unwrap()
}

fn error(status: u16, message: &str) -> Response<Bytes> {
    respond(status, json!({"error": {"message": message}}))
}

impl SimulatedProvider {
    pub fn last_accepted(&self) -> &str {
        str::from_utf8(self.accepted.last().unwrap()).unwrap()
    }

    pub fn billed_tokens(&self) -> u64 {
        self.billed.iter().map(|(_, tokens)| tokens).sum()
    }

    fn tokens(&self, request: &ChatRequest, body: &Value) -> u64 {
        let counter = &request.model.counter;
        let cost = |item| counter.item(item, &request.api().dialect().read(item));
        let items: Vec<_> = list(&body["messages"]).iter().map(cost).collect();
        let tools = counter.field("tools", &body["tools"]);
        counter.total(&[&tools], &items.iter().collect::<Vec<_>>()).tokens.0 + self.surplus
    }

    /// The size of a call, and the error that it gets whether it is a summary call or not.
    fn receive(&mut self, request: &ChatRequest, body: &[u8]) -> (u64, Option<Response<Bytes>>) {
        if let Some(status) = self.outage {
            return (0, Some(error(status, "Down.")));
        }
        let tokens = self.tokens(request, &serde_json::from_slice(body).unwrap());
        let limit = self.window.unwrap_or(window(&request.model.name));
        self.overflows += usize::from(tokens > limit);
        (
            tokens,
            (tokens > limit)
                .then(|| error(400, &format!("prompt is too long: {tokens} tokens > {limit} maximum"))),
        )
    }
}

impl Provider for SimulatedProvider {
    fn discover(&mut self, _: &ChatRequest) -> Discovered {
        let window = self
            .listed
            .map(|tokens| Window { tokens: Tokens(tokens), output: self.output.unwrap_or(Output::Separate) });
        Discovered { window, truncates: false }
    }

    fn count(&mut self, request: &ChatRequest, call: &CountCall) -> Option<Tokens> {
        Some(Tokens(self.tokens(request, &serde_json::from_slice(&call.counted_body()).unwrap())))
    }

    fn send(&mut self, request: &ChatRequest, body: Bytes) -> Response<Bytes> {
        self.requests += 1;
        let (tokens, refusal) = self.receive(request, &body);
        let objection = || self.objection?(str::from_utf8(&body).unwrap());
        refusal.or_else(|| objection().map(|(status, message)| error(status, message))).unwrap_or_else(|| {
            self.accepted.push(body);
            respond(200, json!({"usage": {"prompt_tokens": tokens, "input_tokens": tokens}}))
        })
    }

    fn summarise(&mut self, request: &ChatRequest, call: &SummaryCall) -> Result<Response<Bytes>, Cause> {
        self.summary_calls += 1;
        let (tokens, refusal) = self.receive(request, &call.body);
        if let Some(refusal) = refusal {
            return Ok(refusal);
        }
        let summariser = if self.good_calls > 0 { Summariser::Works } else { self.summariser };
        self.good_calls = self.good_calls.saturating_sub(1);
        let mark = notes_mark(request.tenant.0.short());
        let notes = match summariser {
            Summariser::Quota(quota) if tokens > quota => {
                return Ok(error(429, &format!("Request too large: Limit {quota}, Requested {tokens}.")));
            }
            Summariser::Works | Summariser::Quota(_) => format!("Goal: the task. {mark}\nNext step: go on."),
            Summariser::Wordy(tokens) => {
                format!("Goal: the task. {mark}\nNext step:{}", " more".repeat(tokens))
            }
            Summariser::Blank => String::new(),
            Summariser::Status(status) => return Ok(error(status, "No.")),
            Summariser::Busy(wait) => {
                let mut response = error(429, "Slow down.");
                response.headers_mut().insert(RETRY_AFTER, wait.parse().unwrap());
                return Ok(response);
            }
            Summariser::TimesOut => return Err(Cause::Timeout),
        };
        self.billed.push((String::from_utf8(call.body.clone()).unwrap(), tokens));
        let choice = json!({"message": {"content": notes}, "finish_reason": "stop"});
        Ok(respond(200, json!({"choices": [choice], "usage": {"prompt_tokens": tokens}})))
    }
}
