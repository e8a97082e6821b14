//! One history item as every API has it, borrowed from its parsed JSON.

use serde_json::Value;

/// Whose item it is, which decides what compaction may do with it. The numbers are hashed into stored
/// keys, so they must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A system or developer message.
    System = 0,
    User = 1,
    /// Anything that the model produced: text, calls, reasoning.
    Assistant = 2,
    /// A tool result that is an item of its own.
    Tool = 3,
    /// An item that carries lasting state, or that we do not understand.
    Lasting = 4,
    /// The provider's own opaque summary of an earlier history.
    Compacted = 5,
    /// A message with the provider's own summary, before which it ignores everything.
    Restart = 6,
    /// Stands for an item that the provider holds.
    Reference = 7,
}

#[derive(Debug)]
pub struct Message<'a> {
    pub role: Role,
    /// The speaker, where several share a role. It is no part of a fingerprint.
    pub name: Option<&'a str>,
    pub parts: Vec<Part<'a>>,
}

#[derive(Debug)]
pub enum Part<'a> {
    Text(&'a str),
    /// A tool's structured output.
    Data(&'a Value),
    Media(Media<'a>),
    Call(ToolCall<'a>),
    Result(ToolResult<'a>),
    Thinking(Thinking<'a>),
    /// A cache marker that is a block of its own. It costs nothing and moves between requests.
    CachePoint,
    /// A block or item that we pass on without understanding it.
    Other(&'a Value),
}

/// What is known of a [`Part::Other`] block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OtherKind<'a> {
    /// A call that the provider runs, and whose result is another block. The id is empty where order pairs them.
    ServerCall(&'a str),
    /// The result of the server-side call with this id.
    ServerResult(&'a str),
    /// What another agent sent.
    AgentReport,
    Unknown,
}

#[derive(Debug)]
pub struct ToolCall<'a> {
    /// What pairs it with its result. It need not be unique: some APIs pair by name or order.
    pub id: &'a str,
    pub name: &'a str,
    /// An object, or a string that holds JSON or free text.
    pub arguments: &'a Value,
}

#[derive(Debug)]
pub struct ToolResult<'a> {
    pub id: &'a str,
    /// The call's own id, which tells this result from any other. Empty where there is none.
    pub serial: &'a str,
    pub content: Vec<Part<'a>>,
    /// Its round must stay: it leaves an asynchronous call open, or keeps deferred tools loaded.
    pub pins_round: bool,
    /// The API's own flag says that the call failed. Chat Completions and Ollama have none.
    pub is_error: bool,
}

#[derive(Debug)]
pub struct Thinking<'a> {
    pub text: Vec<&'a str>,
    /// The signature or encrypted content. It is never text to a tokenizer.
    pub sealed: &'a str,
}

#[derive(Debug)]
pub struct Media<'a> {
    pub kind: MediaKind,
    pub source: Source<'a>,
    /// OpenAI's `detail`, or Gemini's resolution level.
    pub detail: Option<&'a str>,
    /// The whole block, for carrying it into a summary.
    pub block: &'a Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum MediaKind {
    Image,
    Document,
    Audio,
    Video,
}

#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// Without any `data:` prefix.
    Base64(&'a str),
    Text(&'a str),
    /// A URL or a file id: only the provider can see its size.
    Remote,
}

impl MediaKind {
    pub fn of_mime(mime: &str) -> Self {
        match mime.split('/').next() {
            Some("image") => Self::Image,
            Some("audio") => Self::Audio,
            Some("video") => Self::Video,
            _ => Self::Document,
        }
    }
}

impl<'a> Source<'a> {
    pub(super) fn of_url(url: &'a str) -> Self {
        url.strip_prefix("data:")
            .and_then(|rest| rest.split_once(','))
            .map_or(Self::Remote, |(_, data)| Self::Base64(data))
    }

    /// From a field that holds base64, bare or as a data URL, and is absent for a remote file.
    pub(super) fn of_inline(data: &'a Value) -> Self {
        match data.as_str() {
            Some(url) if url.starts_with("data:") => Self::of_url(url),
            Some(data) => Self::Base64(data),
            None => Self::Remote,
        }
    }
}

impl<'a> Part<'a> {
    pub(super) fn media(kind: MediaKind, source: Source<'a>, block: &'a Value) -> Self {
        Self::Media(Media { kind, source, detail: None, block })
    }

    pub(super) fn result(id: &'a str, content: Vec<Part<'a>>, is_error: bool) -> Self {
        Self::Result(ToolResult { id, serial: id, content, pins_round: false, is_error })
    }

    pub(super) fn thinking(text: &'a str, sealed: &'a str) -> Self {
        Self::Thinking(Thinking { text: vec![text], sealed })
    }
}
