//! The provider's own count: exact for OpenAI's text, and for the others by a ratio that the proxy is not told.

use std::{collections::BTreeMap, sync::Mutex};

use base64::prelude::*;

use super::{
    prompt::{self, Block, Prompt},
    route::{Api, Route},
    settings::Settings,
};

/// Digests and counts by text. Comparing keys is `memcmp`, which unlike hashing is quick in a debug build.
static MEMO: Mutex<BTreeMap<String, (u64, u64)>> = Mutex::new(BTreeMap::new());
/// Several marathons' worth; a soak must not grow without end.
const MEMO_ENTRIES: usize = 50_000;
/// tiktoken-rs panics on runs much longer than this, so longer texts are counted in pieces.
const PIECE_BYTES: usize = 256 * 1024;

fn measure(text: &str) -> (u64, u64) {
    if let Some(known) = MEMO.lock().unwrap().get(text) {
        return *known;
    }
    let (mut rest, mut tokens) = (text, 0);
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        tokens += tiktoken_rs::o200k_base_singleton().count_ordinary(piece) as u64;
        rest = after;
    }
    let measured = (prompt::digest(text), tokens);
    let mut memo = MEMO.lock().unwrap();
    if memo.len() >= MEMO_ENTRIES {
        memo.clear();
    }
    memo.insert(text.to_owned(), measured);
    measured
}

pub fn digest(text: &str) -> u64 {
    measure(text).0
}

pub fn o200k(text: &str) -> u64 {
    measure(text).1
}

#[derive(Clone, Copy, PartialEq)]
enum Family {
    OpenAi,
    Claude,
    Gemini,
    Open,
}

/// How one model prices a prompt.
pub struct Scale {
    family: Family,
    ratio: f64,
    per_request: u64,
}

impl Scale {
    pub fn of(route: &Route, prompt: &Prompt, settings: &Settings) -> Self {
        let named = |parts: &[&str]| parts.iter().any(|part| prompt.model.contains(part));
        // Each ratio lies inside the range measured for its family, and on none of the published figures.
        let (family, ratio, per_request) = match route.api {
            _ if named(&["claude-3", "-4-0", "-4-1", "-4-5", "-4-6"]) => (Family::Claude, 1.13, 3),
            _ if named(&["claude"]) => (Family::Claude, 1.53, 3),
            Api::Anthropic => (Family::Claude, 1.13, 3),
            Api::Gemini => (Family::Gemini, 1.09, 0),
            Api::Chat | Api::Responses => (Family::OpenAi, 1.0, if named(&["gpt-4"]) { 3 } else { 2 }),
            Api::Ollama | Api::Converse => (Family::Open, 1.04, 3),
        };
        Self { family, ratio: settings.ratio.unwrap_or(ratio), per_request }
    }

    pub fn prompt(&self, prompt: &Prompt) -> u64 {
        let system: u64 = prompt.system.iter().map(|text| self.text(text)).sum();
        let system = if prompt.system.is_empty() { 0 } else { system + self.per_message() };
        let messages: u64 = prompt.messages.iter().map(|message| self.message(&message.blocks)).sum();
        self.per_request + system + self.tools(prompt) + messages
    }

    pub fn message(&self, blocks: &[Block]) -> u64 {
        self.per_message() + blocks.iter().map(|block| self.block(block)).sum::<u64>()
    }

    pub fn text(&self, text: &str) -> u64 {
        (o200k(text) as f64 * self.ratio).round() as u64
    }

    fn per_message(&self) -> u64 {
        if self.family == Family::Gemini { 1 } else { 4 }
    }

    fn tools(&self, prompt: &Prompt) -> u64 {
        let loaded = prompt.tools.iter().filter(|tool| tool["defer_loading"] != true);
        let json: u64 = loaded.map(|tool| self.text(&tool.to_string())).sum();
        match self.family {
            _ if json == 0 => 0,
            Family::Claude => json + 290,
            Family::OpenAi | Family::Gemini => json * 4 / 5,
            Family::Open => json,
        }
    }

    fn block(&self, block: &Block) -> u64 {
        match block {
            Block::Text(text) | Block::Thinking { text, .. } => self.text(text),
            Block::Media(data) => self.media(data),
            Block::Call { name, arguments, .. } => self.text(name) + self.text(arguments) + 4,
            Block::Result { content, .. } => content.iter().map(|block| self.block(block)).sum(),
            Block::Hosted { text, .. } => self.text(text) + 20,
            Block::Opaque(_) => 20,
        }
    }

    fn media(&self, data: &str) -> u64 {
        let (width, height) = png_size(data).unwrap_or((1024, 1024));
        match self.family {
            Family::OpenAi => (width.div_ceil(32) * height.div_ceil(32)).min(2_500) * 6 / 5,
            Family::Claude | Family::Open => (width.div_ceil(28) * height.div_ceil(28)).min(1_568),
            Family::Gemini => 1_120,
        }
    }
}

/// Reads the width and height from the header, which is a PNG's first 24 bytes.
fn png_size(data: &str) -> Option<(u64, u64)> {
    let base64 = data.strip_prefix("data:image/png;base64,").unwrap_or(data);
    let header =
        BASE64_STANDARD.decode(base64.get(..32)?).ok().filter(|bytes| bytes.starts_with(b"\x89PNG"))?;
    let number = |at: usize| Some(u64::from(u32::from_be_bytes(header.get(at..at + 4)?.try_into().ok()?)));
    Some((number(16)?, number(20)?))
}
