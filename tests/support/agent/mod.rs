//! A coding agent: it resends its whole history with each request, and keeps each answer as it came.
//!
//! The async methods send a request. The others only add to the history, which builds a large one quickly.

mod answers;
mod requests;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use serde_json::{Map, Value, json};

use super::{
    Api, Mock, Request, Response,
    mock::{CONVERSATION_HEADER, SAY_HEADER},
    prose,
};

/// A clone is a fork of the conversation.
#[derive(Clone)]
pub struct Agent {
    pub api: Api,
    pub base: String,
    pub model: String,
    pub stream: bool,
    pub system: String,
    /// A path to use in place of the API's native one.
    pub path: Option<String>,
    /// Top-level fields that add to the usual ones or replace them. A null removes one.
    pub fields: Map<String, Value>,
    /// A later header replaces an earlier one of its name.
    pub headers: Vec<(String, String)>,
    /// Each item as JSON text, so that building a long request is only copying.
    pub history: Vec<Arc<str>>,
}

/// A number that is unique in this process, so that no two conversations or rounds are alike by accident.
fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Agent {
    pub fn new(api: Api, base: &str) -> Self {
        let agent = Self {
            api,
            base: base.into(),
            model: requests::model(api).into(),
            stream: false,
            system: "You are a careful coding agent.".into(),
            path: None,
            fields: Map::new(),
            headers: Vec::new(),
            history: Vec::new(),
        };
        let agent = agent.key("key-of-the-test").header(CONVERSATION_HEADER, &serial().to_string());
        if api == Api::Anthropic { agent.header("anthropic-version", "2026-10-21") } else { agent }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn key(self, key: &str) -> Self {
        match self.api {
            Api::Anthropic => self.header("x-api-key", key),
            Api::Gemini => self.header("x-goog-api-key", key),
            _ => self.header("authorization", &format!("Bearer {key}")),
        }
    }

    pub fn model(self, model: &str) -> Self {
        Self { model: model.into(), ..self }
    }

    pub fn streaming(self, stream: bool) -> Self {
        Self { stream, ..self }
    }

    pub fn field(mut self, name: &str, value: Value) -> Self {
        self.fields.insert(name.into(), value);
        self
    }

    /// Writes a unique prompt, and sends it for one small round.
    pub async fn begin(mut self) -> Self {
        self.user(&format!("Work on task {}.", serial()));
        self.read("README.md", "A small project.").await.ok();
        self
    }

    pub fn push(&mut self, item: Value) {
        self.history.push(item.to_string().into());
    }

    /// Adds user text. After an answer it starts a turn, and after tool results it is steering.
    pub fn user(&mut self, text: &str) {
        self.user_with(text, None);
    }

    pub fn user_with(&mut self, text: &str, png: Option<&str>) {
        self.push_from_user(requests::user(self.api, text, png));
    }

    fn push_from_user(&mut self, item: Value) {
        let last = self.history.last().map(|last| serde_json::from_str(last).unwrap());
        match last.and_then(|last| requests::join_user(self.api, last, &item)) {
            Some(joined) => *self.history.last_mut().unwrap() = joined.to_string().into(),
            None => self.push(item),
        }
    }

    /// Adds an answer that ends the turn.
    pub fn answered(&mut self, text: &str) {
        requests::assistant(self.api, text, None).into_iter().for_each(|item| self.push(item));
    }

    /// Adds a round in which the model says `text`, which may be empty, and reads a file.
    pub fn round(&mut self, text: &str, path: &str, result: &str) {
        self.round_with_id(&format!("call_local_{}", serial()), text, path, result);
    }

    pub fn round_with_id(&mut self, id: &str, text: &str, path: &str, result: &str) {
        requests::assistant(self.api, text, Some((id, path))).into_iter().for_each(|item| self.push(item));
        self.push(requests::result(self.api, id, result));
    }

    /// Adds rounds of long tool results, which pruning can remove, until the provider would count `tokens`.
    pub fn read_until(&mut self, mock: &Mock, tokens: u64) {
        self.grow(mock, tokens, |agent, text| agent.round("", &format!("src/file_{}.rs", serial()), text));
    }

    /// Like `read_until`, but with the model's own long text, which only a summary can remove.
    pub fn talk_until(&mut self, mock: &Mock, tokens: u64) {
        self.grow(mock, tokens, |agent, text| agent.round(text, &format!("src/file_{}.rs", serial()), "ok"));
    }

    /// Adds rounds of at most 400 o200k tokens, until the history is at `tokens` or less than 80 above.
    fn grow(&mut self, mock: &Mock, tokens: u64, add: impl Fn(&mut Self, &str)) {
        while let missing @ 1.. = tokens.saturating_sub(self.size(mock)) {
            // No model here needs more than two tokens for one of o200k's.
            for _ in 0..(missing / 1_000).max(1) {
                add(self, &prose(serial(), (missing / 2).clamp(20, 400)));
            }
        }
    }

    /// The provider's count of the history as the client holds it.
    pub fn size(&self, mock: &Mock) -> u64 {
        mock.count(&self.path(), &self.body())
    }

    pub fn path(&self) -> String {
        self.path.clone().unwrap_or_else(|| requests::path(self))
    }

    pub fn body(&self) -> String {
        requests::body(self)
    }

    pub fn request(&self) -> Request {
        let request = Request::post(format!("{}{}", self.base, self.path()), self.body());
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    /// Sends the history, and leaves it as it is.
    pub async fn send(&self) -> Response {
        self.request().send().await
    }

    /// Sends the history, and has the model end the turn.
    pub async fn finish(&mut self) -> Response {
        self.exchange(&json!({"text": "That is done."})).await.0
    }

    /// Sends the history, and has the model ask for a file. The result goes with the next request.
    pub async fn read(&mut self, path: &str, result: &str) -> Response {
        self.read_several(&[(path, result)]).await
    }

    /// Like `read`, with parallel calls, one for each path and result.
    pub async fn read_several(&mut self, files: &[(&str, &str)]) -> Response {
        let calls = files.iter().map(|(path, _)| json!({"name": requests::TOOL, "input": {"path": path}}));
        let (response, ids) = self.exchange(&json!({"calls": Value::from_iter(calls)})).await;
        assert!(response.status != 200 || ids.len() == files.len(), "the answer lacks a call: {response:?}");
        for (id, (_, result)) in ids.iter().zip(files) {
            self.push_from_user(requests::result(self.api, id, result));
        }
        response
    }

    /// Sends the history and adds the answer, if there is one. Also returns the ids of the answer's calls.
    async fn exchange(&mut self, say: &Value) -> (Response, Vec<String>) {
        let response = self.request().header(SAY_HEADER, &say.to_string()).send().await;
        if response.status != 200 {
            return (response, Vec::new());
        }
        let items = answers::items(self.api, self.stream, &response)
            .unwrap_or_else(|| panic!("not a whole answer: {response:?}"));
        let calls = items.iter().flat_map(|item| answers::call_ids(self.api, item)).collect();
        items.into_iter().for_each(|item| self.push(item));
        (response, calls)
    }
}
