//! One line of either client's log.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, UNIX_EPOCH};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::replay::{Reason, Usage};
use plimsoll_core::api::json;

/// Ten times the largest window. The unlogged system prompt is rebuilt at the size that usage shows.
const MAX_TOKENS: u64 = 10_000_000;

/// The fields that a replay reads. Most of a log's bytes are in others, which are never built.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Line<'a> {
    #[serde(rename = "type")]
    pub kind: String,
    pub timestamp: Option<String>,
    /// Only Codex has this field, and it has none of those below.
    #[serde(borrow)]
    pub payload: Option<&'a RawValue>,
    pub subtype: Option<String>,
    pub uuid: Option<String>,
    pub parent_uuid: Option<String>,
    pub agent_id: Option<String>,
    pub cwd: Option<String>,
    #[serde(alias = "aiTitle")]
    pub custom_title: Option<String>,
    #[serde(borrow)]
    pub message: Option<&'a RawValue>,
    #[serde(borrow)]
    pub attachment: Option<&'a RawValue>,
    #[serde(default)]
    pub is_sidechain: bool,
    #[serde(default)]
    pub is_meta: bool,
    #[serde(default)]
    pub is_compact_summary: bool,
    #[serde(default)]
    pub is_api_error_message: bool,
}

impl Line<'_> {
    pub fn time(&self) -> Option<Duration> {
        let time = humantime::parse_rfc3339_weak(self.timestamp.as_deref()?).ok()?;
        time.duration_since(UNIX_EPOCH).ok()
    }
}

/// A field that must hold an object.
pub fn object(field: Option<&RawValue>) -> Result<Value, Reason> {
    let parsed = field.and_then(|raw| json::parse(raw.get().as_bytes()).ok());
    parsed.filter(Value::is_object).ok_or(Reason::MalformedLine)
}

/// A figure of reported usage. One that is absent is zero.
pub fn tokens(figure: &Value) -> Result<u64, Reason> {
    let tokens = if figure.is_null() { Some(0) } else { figure.as_u64() };
    tokens.filter(|tokens| *tokens <= MAX_TOKENS).ok_or(Reason::MalformedLine)
}

/// Identifies a step in every log that has a copy of it. Output is left out, because a copy may
/// have been made while the answer was being written.
pub fn step_key(usage: Usage, identity: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    (usage.input, usage.cached, identity).hash(&mut hasher);
    hasher.finish()
}
