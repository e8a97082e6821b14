//! A client, and the history that it has built. It speaks OpenAI Chat, whose count is exact.

use plimsoll_core::clients::Client;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Agent {
    pub tenant: u64,
    pub model: &'static str,
    pub client: Client,
    pub session: Option<String>,
    pub history: Vec<Value>,
    /// All that the user has said in `history`.
    pub said: Vec<String>,
}

/// About this many tokens, different for each seed.
pub fn words(seed: usize, tokens: usize) -> String {
    format!("passage{seed}{}", " word".repeat(tokens))
}

impl Agent {
    pub fn new() -> Self {
        let mut agent = Self {
            tenant: 0,
            model: "gpt-5",
            client: Client::Generic,
            session: None,
            history: Vec::new(),
            said: Vec::new(),
        };
        agent.user("Do the task.");
        agent
    }

    /// A client that compacts itself when signalled.
    pub fn signalable() -> Self {
        Self { client: Client::Opencode, session: Some("session".into()), ..Self::new() }
    }

    pub fn body(&self) -> String {
        let tools = json!([{"type": "function", "function": {"name": "read"}}]);
        json!({"model": self.model, "tools": tools, "unknown_field": [1], "messages": self.history})
            .to_string()
    }

    pub fn user(&mut self, text: &str) {
        self.history.push(json!({"role": "user", "content": text}));
        self.said.push(text.to_owned());
    }

    pub fn new_turn(&mut self, prompt: &str) {
        self.history.push(json!({"role": "assistant", "content": "Done."}));
        self.user(prompt);
    }

    pub fn round(&mut self, prose: &str, path: &str, result: &str) {
        let id = format!("call_{}", self.history.len());
        let function = json!({"name": "read", "arguments": json!({"path": path}).to_string()});
        let calls = json!([{"id": id, "type": "function", "function": function}]);
        self.history.push(json!({"role": "assistant", "content": prose, "tool_calls": calls}));
        self.history.push(json!({"role": "tool", "tool_call_id": id, "content": result}));
    }

    /// Adds rounds of 500 tokens of prose each, which only a summary can remove.
    pub fn talk(&mut self, rounds: usize) {
        for _ in 0..rounds {
            let seed = self.history.len();
            self.round(&words(seed, 470), &format!("notes{seed}.md"), "ok");
        }
    }

    /// Replaces the history as a client does when it compacts itself, keeping this many rounds' worth.
    pub fn compact_itself(&mut self, rounds: usize) {
        let summary = format!("A summary of {}.", words(self.body().len(), 5));
        self.history.clear();
        self.said.clear();
        self.user(&summary);
        self.talk(rounds);
    }
}
