//! A client, and the history that it has built. It speaks OpenAI Chat, whose count is exact.

use plimsoll_core::clients::Client;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Agent {
    pub tenant: u64,
    pub model: &'static str,
    pub client: Client,
    pub path: &'static str,
    pub headers: Vec<(&'static str, &'static str)>,
    /// The top-level fields, apart from the model and the messages.
    pub fields: Value,
    /// A last message that the history does not keep.
    pub reminder: Option<String>,
    pub history: Vec<Value>,
    /// All that the user has said in `history`.
    pub said: Vec<String>,
}

/// About this many tokens, different for each seed.
pub fn words(seed: usize, tokens: usize) -> String {
    format!("passage{seed}{}", " a".repeat(tokens))
}

impl Default for Agent {
    fn default() -> Self {
        Self::new()
    }
}

impl Agent {
    pub fn new() -> Self {
        Self::asking("Do the task.")
    }

    pub fn asking(task: &str) -> Self {
        let mut agent = Self {
            tenant: 0,
            model: "gpt-5",
            client: Client::Generic,
            path: "/v1/chat/completions",
            headers: Vec::new(),
            fields: json!({"tools": [{"type": "function", "function": {"name": "read"}}], "unknown_field": [1]}),
            reminder: None,
            history: Vec::new(),
            said: Vec::new(),
        };
        agent.user(task);
        agent
    }

    /// A client that compacts itself when signalled.
    pub fn signalable() -> Self {
        Self { client: Client::Opencode, headers: vec![("x-session-id", "session")], ..Self::new() }
    }

    /// An agent with no tools, whose results come back in user messages.
    pub fn textual() -> Self {
        Self { fields: json!({"unknown_field": [1]}), ..Self::new() }
    }

    pub fn subscribed(mut self) -> Self {
        self.headers.push(("chatgpt-account-id", "account"));
        self
    }

    /// The messages come last, so that a longer history extends a shorter one byte for byte.
    pub fn body(&self) -> String {
        let reminder = self.reminder.as_ref().map(|text| json!({"role": "user", "content": text}));
        let messages: Vec<_> = self.history.iter().chain(&reminder).collect();
        let (fields, messages) = (self.fields.to_string(), serde_json::to_string(&messages).unwrap());
        format!(r#"{},"model":"{}","messages":{messages}}}"#, &fields[..fields.len() - 1], self.model)
    }

    pub fn message(&mut self, role: &str, text: &str) {
        self.history.push(json!({"role": role, "content": text}));
    }

    pub fn user(&mut self, text: &str) {
        self.message("user", text);
        self.said.push(text.to_owned());
    }

    pub fn new_turn(&mut self, prompt: &str) {
        self.message("assistant", "Done.");
        self.user(prompt);
    }

    pub fn round(&mut self, prose: &str, path: &str, result: &str) {
        if self.fields.get("tools").is_none() {
            self.message("assistant", &format!("{prose}\nAction: read {path}"));
            return self.message("user", &format!("Observation: {result}"));
        }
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

    /// Adds reads of new files of 500 tokens each, which a prune can remove.
    pub fn read(&mut self, rounds: usize) {
        for _ in 0..rounds {
            let seed = self.history.len();
            self.round("", &format!("file{seed}.rs"), &words(seed, 470));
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
