//! Rebuilding the requests that a client sent.

use std::collections::{BTreeSet, HashMap};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header::USER_AGENT};
use serde_json::{Value, json};

use super::{
    Conversation, ItemId, Step,
    contents::{Call, Contents, Source},
    meter::item_tokens,
};
use plimsoll_core::{api::Api, count::Counter};

/// What Claude Code asks for from most models. Codex sets no cap.
const CLAUDE_CODE_OUTPUT_CAP: u64 = 32_000;
/// Filler is made of this many different numbers. A repeated word would have a count with wide bounds.
const FILLER_NUMBERS: u64 = 1000;
const READ_TOOL: &str = "Read";

pub struct Requests<'a> {
    conversation: &'a Conversation,
    /// The system prompt and tools, as the fields of an object without its braces.
    head: String,
    pub path: &'static str,
    pub headers: HeaderMap,
    /// The rounds that the replay added after an item.
    rereads: HashMap<ItemId, Vec<String>>,
    next_call: u64,
}

impl<'a> Requests<'a> {
    /// The logs lack the system prompt and the tools, so filler of `system_tokens` stands in for them.
    pub fn new(
        conversation: &'a Conversation,
        contents: &[Contents],
        system_tokens: u64,
        counter: &Counter,
    ) -> Self {
        let calls = contents.iter().flat_map(|item| &item.sources).filter_map(|source| source.call.as_ref());
        let tools: BTreeSet<_> = calls.map(|call| call.name.as_str()).chain([READ_TOOL]).collect();
        let (path, user_agent) = match conversation.api() {
            Api::Responses => ("/v1/responses", "codex_cli_rs/replay"),
            _ => ("/v1/messages", "claude-cli/replay"),
        };
        let filler =
            |numbers: u64| (0..numbers).map(|at| format!("{} ", at % FILLER_NUMBERS)).collect::<String>();
        let count = |head: &[(&str, Value)]| {
            let costs = head.iter().map(|(name, value)| counter.field(name, value)).collect::<Vec<_>>();
            counter.total(&costs.iter().collect::<Vec<_>>(), &[]).tokens.0
        };
        let wanted = system_tokens.saturating_sub(count(&head(conversation, &tools, &filler(1))));
        let numbers = wanted * FILLER_NUMBERS / counter.text(&filler(FILLER_NUMBERS)).0.max(1);
        let head = head(conversation, &tools, &filler(numbers + 1));
        Self {
            conversation,
            path,
            headers: HeaderMap::from_iter([(USER_AGENT, HeaderValue::from_static(user_agent))]),
            head: head.map(|(name, value)| format!(r#""{name}":{value}"#)).join(","),
            rereads: HashMap::new(),
            next_call: 0,
        }
    }

    /// The history is the last array in the body. [`prompt`] relies on that.
    pub fn body(&self, step: &Step) -> Bytes {
        let mut items = Vec::new();
        for (id, item) in self.conversation.back_from(step.last_item) {
            items.extend(self.rereads.get(&id).into_iter().flatten().rev().map(String::as_str));
            items.push(&item.json);
        }
        let api = self.conversation.api();
        let model = Value::from(step.model.as_str());
        let history = api.format().history_field;
        let start = format!(r#"{{"model":{model},"stream":true,{},"{history}":["#, self.head);
        let end = match api {
            Api::Responses => r#"],"store":false}"#.to_owned(),
            _ => format!(r#"],"max_tokens":{CLAUDE_CODE_OUTPUT_CAP}}}"#),
        };
        let history_bytes: usize = items.iter().map(|item| item.len() + 1).sum();
        let mut body = String::with_capacity(start.len() + history_bytes + end.len());
        body += &start;
        for (index, item) in items.iter().rev().enumerate() {
            body += if index > 0 { "," } else { "" };
            body += item;
        }
        (body + &end).into()
    }

    /// Adds a round that fetches the source again. It stays in all later requests.
    pub fn add_reread(&mut self, step: &Step, source: &Source, counter: &Counter) -> Reread {
        let read = || Call { name: READ_TOOL.to_owned(), arguments: json!({"file_path": "earlier"}) };
        let Call { name, arguments } = source.call.clone().unwrap_or_else(read);
        self.next_call += 1;
        let id = format!("reread_{}", self.next_call);
        let text = &source.text;
        let api = self.conversation.api();
        let round = match api {
            Api::Responses => {
                let arguments = arguments.to_string();
                [
                    json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
                    json!({"type": "function_call_output", "call_id": id, "output": text}),
                ]
            }
            _ => [
                json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": name, "input": arguments}]}),
                json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": text, "is_error": source.is_error}]}),
            ],
        };
        self.rereads.entry(step.last_item).or_default().extend(round.iter().map(Value::to_string));
        let [call_tokens, result_tokens] = round.map(|item| item_tokens(api, &item, counter));
        Reread { call_tokens, result_tokens }
    }
}

/// By our own count.
pub struct Reread {
    pub call_tokens: u64,
    pub result_tokens: u64,
}

/// The body up to the end of its last item. A request that extends another starts with that one's prompt.
pub fn prompt(body: &Bytes) -> Bytes {
    body.slice(..memchr::memrchr(b']', body).unwrap_or(0))
}

fn head(conversation: &Conversation, tools: &BTreeSet<&str>, system: &str) -> [(&'static str, Value); 2] {
    let schema = json!({"type": "object"});
    if conversation.api() == Api::Responses {
        let tools = tools
            .iter()
            .map(|name| json!({"type": "function", "name": name, "parameters": schema}))
            .collect();
        return [("instructions", system.into()), ("tools", tools)];
    }
    let ttl = if conversation.has_long_cache() { "1h" } else { "5m" };
    [
        (
            "system",
            json!([{"type": "text", "text": system, "cache_control": {"type": "ephemeral", "ttl": ttl}}]),
        ),
        ("tools", tools.iter().map(|name| json!({"name": name, "input_schema": schema})).collect()),
    ]
}
