//! The wire formats. Everything that differs between APIs is behind [`Dialect`].

mod anthropic;
mod chat;
mod converse;
mod endpoint;
pub mod events;
pub mod failure;
mod fields;
mod gemini;
pub mod json;
mod message;
mod ollama;
mod refusal;
mod responses;
mod tree;

use serde_json::Value;

pub use endpoint::{Endpoint, Platform, Purpose};
pub use fields::Fields;
pub use message::{Media, MediaKind, Message, Part, Role, Source, Thinking, ToolCall, ToolResult};
pub use refusal::{Excess, Reason, Refusal};
pub use responses::{full_window_stream, is_opening_event};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::EnumIter)]
pub enum Api {
    #[strum(serialize = "openai-chat")]
    Chat,
    #[strum(serialize = "openai-responses")]
    Responses,
    #[strum(serialize = "anthropic")]
    Anthropic,
    #[strum(serialize = "gemini")]
    Gemini,
    #[strum(serialize = "ollama")]
    Ollama,
    #[strum(serialize = "bedrock-converse")]
    Converse,
}

impl Api {
    pub fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Chat => &chat::Chat,
            Self::Responses => &responses::Responses,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
            Self::Ollama => &ollama::Ollama,
            Self::Converse => &converse::Converse,
        }
    }
}

pub trait Dialect: Sync {
    /// The top-level field that holds the history.
    fn history_field(&self) -> &'static str {
        "messages"
    }
    fn options(&self, fields: &Fields) -> Options;
    fn read<'a>(&self, item: &'a Value) -> Message<'a>;

    fn text_block(&self, text: &str) -> Value;
    /// A user message of text blocks and attachments.
    fn user_message(&self, blocks: Vec<Value>) -> Value;
    /// Replaces all the content of a tool result. `back` is the number of the item's parts after it:
    /// in every API, the last parts are one for one with the list that holds the calls or results.
    fn set_result(&self, item: &mut Value, back: usize, text: &str) -> Option<()>;
    /// The arguments of the tool call that has `back` parts after it.
    fn arguments_mut<'a>(&self, item: &'a mut Value, back: usize) -> Option<&'a mut Value>;
    /// Only the APIs that carry Claude's bound thinking have any to strip.
    fn strip_thinking(&self, _item: &mut Value) {}
    /// The top-level fields to replace so that the request asks for at most `cap` tokens.
    fn lower_output_cap(&self, fields: &Fields, output_cap: u64) -> Vec<(&'static str, Value)>;

    fn error_body(&self, refusal: &Refusal) -> Value;
    /// The body of a streamed call that answers one prompt, beside the request that has `fields`.
    fn prompt_body(&self, prompt: &Prompt, endpoint: &Endpoint, fields: &Fields) -> Value;
    /// The path and body that ask the provider to count the request, if it offers that.
    fn count_call(&self, _path: &str, _endpoint: &Endpoint, _fields: &Fields) -> Option<(String, Vec<u8>)> {
        None
    }

    /// A word in every event that reports usage, so that other events need no parsing.
    fn usage_marker(&self) -> &'static str;
    /// Adds what an event, or a whole unstreamed response, says of usage.
    fn read_usage(&self, event: &[u8], usage: &mut Usage) -> Option<()>;
    /// Adds what a streamed event says of the answer.
    fn read_answer(&self, event: &Value, answer: &mut Answer);
}

/// What a request asks for, apart from its prompt.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub output_cap: Option<u64>,
    /// Part of the prompt is held by the provider, so the body must not be rewritten.
    pub server_state: bool,
    /// It resends an earlier request to get the rest of its answer, so it needs that one's checkpoint.
    pub resumes: bool,
    /// Ollama's `num_ctx`.
    pub window: Option<u64>,
}

pub struct Prompt<'a> {
    pub model: &'a str,
    pub instructions: &'a str,
    pub text: &'a str,
    pub output_cap: u64,
}

/// Hundreds of times the largest window. A provider's figure above it is a fault, not a count.
const MAX_REPORTED: u64 = u32::MAX as u64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The size of the prompt, cache included. None when the provider's figure is a sum over
    /// several model calls.
    pub input: Option<u64>,
    pub cached: u64,
    pub output: u64,
}

impl Usage {
    /// Nothing, if any of its figures is absurd.
    pub fn credible(self) -> Self {
        let largest = self.input.unwrap_or(0).max(self.cached).max(self.output);
        if largest <= MAX_REPORTED { self } else { Self::default() }
    }
}

#[derive(Debug, Default)]
pub struct Answer {
    pub text: String,
    /// None until the provider says why it stopped.
    pub whole: Option<bool>,
}

impl Answer {
    fn push(&mut self, text: &Value) {
        self.text.push_str(json::text(text));
    }

    fn stop(&mut self, reason: &Value, normal: &[&str]) {
        if let Some(reason) = reason.as_str().filter(|reason| !reason.is_empty()) {
            self.whole = Some(normal.contains(&reason));
        }
    }
}

/// The total in any provider's answer to a count call.
pub fn counted_tokens(body: &[u8]) -> Option<u64> {
    #[derive(serde::Deserialize)]
    struct Counted {
        #[serde(alias = "totalTokens")]
        input_tokens: u64,
    }
    serde_json::from_slice::<Counted>(body).ok().map(|counted| counted.input_tokens)
}

#[cfg(test)]
mod tests;
