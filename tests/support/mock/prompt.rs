//! A request as the model would see it, whichever API brought it.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::count;

/// Why a provider would answer 400.
pub type Invalid = String;

#[derive(Debug, Default)]
pub struct Prompt {
    pub model: String,
    pub stream: bool,
    pub max_output: Option<u64>,
    pub system: Vec<String>,
    pub tools: Vec<Value>,
    pub messages: Vec<Message>,
    pub thinks: bool,
    /// The schema that the answer must follow.
    pub schema: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub role: Role,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub enum Block {
    Text(String),
    /// Base64, or a URL.
    Media(String),
    Call {
        id: String,
        name: String,
        arguments: String,
    },
    Result {
        id: String,
        content: Vec<Block>,
        running: bool,
    },
    /// A call that the provider runs itself, or its result.
    Hosted {
        id: String,
        is_result: bool,
        text: String,
    },
    Thinking {
        text: String,
        signature: String,
    },
    /// An item that the mock accepts without reading; it holds its type.
    Opaque(String),
}

impl Block {
    pub fn text(value: &Value) -> Self {
        Self::Text(string(value))
    }

    pub fn call(id: &Value, name: &Value, arguments: &Value) -> Self {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        Self::Call { id: string(id), name: string(name), arguments }
    }

    pub fn result(id: &Value, content: Vec<Self>) -> Self {
        Self::Result { id: string(id), content, running: false }
    }

    /// Only plain text is counted, since much of a hosted tool's output is sealed.
    pub fn hosted(id: &Value, is_result: bool, text: &Value) -> Self {
        Self::Hosted { id: string(id), is_result, text: string(text) }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    fn digest(&self) -> u64 {
        match self {
            Self::Text(text) => count::digest(text),
            Self::Media(data) => digest(("media", data.len(), data.get(..256))),
            Self::Call { id, name, arguments } => digest((id, name, count::digest(arguments))),
            Self::Result { id, content, running } => {
                digest((id, running, Vec::from_iter(content.iter().map(Self::digest))))
            }
            Self::Hosted { id, text, .. } => digest((id, count::digest(text))),
            Self::Thinking { text, signature } => digest((text, signature)),
            Self::Opaque(kind) => digest(kind),
        }
    }

    /// The digest of a history once this block is added. Message boundaries and cache marks play no part.
    pub fn extend(&self, history: u64, role: Role) -> u64 {
        digest((history, role, self.digest()))
    }
}

impl Prompt {
    /// The digest of what comes before the messages.
    pub fn preamble(&self) -> u64 {
        // Claude Code's attribution line is taken off before the model sees the prompt.
        let system = self.system.iter().filter(|text| !text.starts_with("x-anthropic-billing-header"));
        digest((Vec::from_iter(system.map(|text| count::digest(text))), self.tools_digest()))
    }

    pub fn tools_digest(&self) -> u64 {
        digest(Vec::from_iter(self.tools.iter().map(|tool| count::digest(&tool.to_string()))))
    }

    pub fn blocks(&self) -> impl Iterator<Item = (Role, &Block)> {
        self.messages.iter().flat_map(|message| message.blocks.iter().map(|block| (message.role, block)))
    }

    pub fn images(&self) -> usize {
        let with_inner = self.blocks().flat_map(|(_, block)| match block {
            Block::Result { content, .. } => content.as_slice(),
            block => std::slice::from_ref(block),
        });
        with_inner.filter(|block| matches!(block, Block::Media(_))).count()
    }

    /// The digest of every prefix, shortest first.
    pub fn prefixes(&self) -> Vec<u64> {
        let mut prefixes = vec![self.preamble()];
        for (role, block) in self.blocks() {
            prefixes.push(block.extend(*prefixes.last().unwrap(), role));
        }
        prefixes
    }

    /// System text, wherever the API puts it.
    pub fn instructions(&self) -> impl Iterator<Item = &str> {
        let inline =
            self.blocks().filter(|(role, _)| *role == Role::System).filter_map(|(_, block)| block.as_text());
        self.system.iter().map(String::as_str).chain(inline)
    }

    pub fn last_user_texts(&self) -> impl Iterator<Item = &str> {
        let last = self.messages.iter().rfind(|message| message.role == Role::User);
        last.into_iter().flat_map(|message| &message.blocks).filter_map(Block::as_text)
    }
}

pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A field that holds one string, or blocks.
pub fn content(
    value: &Value,
    block: impl Fn(&Value) -> Result<Block, Invalid>,
) -> Result<Vec<Block>, Invalid> {
    match value {
        Value::Null => Ok(Vec::new()),
        Value::String(text) => Ok(vec![Block::Text(text.clone())]),
        Value::Array(blocks) => blocks.iter().map(block).collect(),
        _ => Err("content must be a string or an array".into()),
    }
}

pub fn require(condition: bool, problem: &str) -> Result<(), Invalid> {
    if condition { Ok(()) } else { Err(problem.into()) }
}
