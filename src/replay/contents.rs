//! What each item of a conversation holds: its size, the text that it supplies, and its calls.

use std::collections::HashMap;

use serde_json::Value;

use super::{Conversation, needs::Needs};
use plimsoll_core::{
    api::{Part, Role, json},
    count::Counter,
};

#[derive(Default)]
pub struct Contents {
    /// By our own count.
    pub tokens: u64,
    pub sources: Vec<Source>,
    /// What each of its calls needs.
    pub needs: Vec<Needs>,
}

/// Text from which the agent could have taken a name or a line.
#[derive(Default)]
pub struct Source {
    pub text: String,
    /// The agent wrote this text itself, in a call.
    pub is_own: bool,
    /// The call that this text is the result of.
    pub call: Option<Call>,
    pub is_error: bool,
}

#[derive(Clone)]
pub struct Call {
    pub name: String,
    pub arguments: Value,
}

/// One for each item. `counter` gives the counter of a model.
pub fn read_all(conversation: &Conversation, counter: impl Fn(&str) -> Counter) -> Vec<Contents> {
    let mut all = Vec::new();
    let mut open_calls = HashMap::new();
    for step in &conversation.steps {
        let counter = counter(&step.model);
        let last = step.answer.last().copied().unwrap_or(step.last_item);
        for item in conversation.items.get(all.len()..=last).unwrap_or_default() {
            let json = json::parse(item.json.as_bytes()).unwrap_or_default();
            let message = conversation.api().dialect().read(&json);
            let mut contents =
                Contents { tokens: counter.item(&json, &message).tokens().0, ..Contents::default() };
            for part in &message.parts {
                contents.add(part, &json, message.role, &mut open_calls);
            }
            all.push(contents);
        }
    }
    all
}

impl Contents {
    fn add(&mut self, part: &Part, item: &Value, role: Role, open_calls: &mut HashMap<String, Call>) {
        match part {
            Part::Text(text) if role == Role::User => {
                self.sources.push(Source { text: (*text).to_owned(), ..Source::default() });
            }
            Part::Result(result) => {
                let texts = result.content.iter().filter_map(|part| match part {
                    Part::Text(text) => Some(*text),
                    _ => None,
                });
                let text = texts.collect::<Vec<_>>().join("\n");
                let failed = |block: &Value| block["tool_use_id"] == result.id && block["is_error"] == true;
                let is_error = json::list(&item["content"]).iter().any(failed);
                self.sources.push(Source {
                    text,
                    is_own: false,
                    call: open_calls.remove(result.id),
                    is_error,
                });
            }
            Part::Call(call) => {
                // Responses carries JSON arguments in a string.
                let parsed = call.arguments.as_str().and_then(|text| json::parse(text.as_bytes()).ok());
                let arguments = parsed.filter(Value::is_object).unwrap_or_else(|| call.arguments.clone());
                let strings = strings(&arguments);
                self.needs.push(Needs::of(&strings));
                let text = strings.iter().map(|(_, text)| *text).collect::<Vec<_>>().join("\n");
                self.sources.push(Source { text, is_own: true, ..Source::default() });
                open_calls.insert(call.id.to_owned(), Call { name: call.name.to_owned(), arguments });
            }
            _ => {}
        }
    }
}

/// Every string in a value, with the key that it is under.
fn strings(value: &Value) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    let mut to_visit = vec![("", value)];
    while let Some((key, value)) = to_visit.pop() {
        match value {
            Value::String(text) => found.push((key, text.as_str())),
            Value::Array(values) => to_visit.extend(values.iter().rev().map(|value| (key, value))),
            Value::Object(fields) => {
                to_visit.extend(fields.iter().rev().map(|(key, value)| (key.as_str(), value)))
            }
            _ => {}
        }
    }
    found
}
