//! Telling the API when no chat path names it.

use http::HeaderMap;
use serde_json::Value;

use super::{
    Api,
    json::{list, text},
};

impl Api {
    /// The API whose error envelope a client with these headers is most likely to understand.
    pub fn of_headers(headers: &HeaderMap) -> Self {
        if headers.contains_key("anthropic-version") {
            Self::Anthropic
        } else if headers.contains_key("x-goog-api-key") {
            Self::Gemini
        } else {
            Self::Chat
        }
    }

    /// Four APIs have `messages`, so each is known by what only it has.
    pub fn of_body(body: &Value) -> Option<Self> {
        let has = |value: &Value, keys: &[&str]| keys.iter().any(|key| !value[key].is_null());
        let messages = list(&body["messages"]);
        let blocks = || messages.iter().flat_map(|message| list(&message["content"]));
        let openai_roles = messages.iter().any(|message| has(message, &["tool_calls", "tool_call_id"]))
            || messages.first().is_some_and(|first| matches!(text(&first["role"]), "system" | "developer"));
        let tools = list(&body["tools"]);
        Some(if has(body, &["contents"]) {
            Self::Gemini
        } else if !has(body, &["messages"]) {
            has(body, &["input", "instructions"]).then_some(Self::Responses)?
        } else if has(body, &["modelId", "inferenceConfig", "toolConfig"])
            || blocks().any(|block| block.is_object() && !has(block, &["type"]))
        {
            Self::Converse
        } else if has(body, &["options", "keep_alive", "think"])
            || messages.iter().any(|message| has(message, &["images", "tool_name"]))
        {
            Self::Ollama
        } else if has(body, &["system", "anthropic_version"])
            || tools.iter().any(|tool| has(tool, &["input_schema"]))
            || blocks().any(|block| has(block, &["source", "tool_use_id", "signature"]))
            || text(&body["model"]).starts_with("claude")
                && !openai_roles
                && !tools.iter().any(|tool| has(tool, &["function"]))
        {
            Self::Anthropic
        } else {
            Self::Chat
        })
    }
}
