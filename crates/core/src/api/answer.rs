//! What a model answered, without the reasoning that its API keeps apart.

use serde_json::Value;

use super::json;

/// Why a model or a filter declined. Gateways pass on each other's words, so these hold for every API.
const REFUSALS: [&str; 10] = [
    "refusal",
    "content_filter",
    "content_filtered",
    "guardrail_intervened",
    "sensitive",
    "safety",
    "recitation",
    "blocklist",
    "prohibited_content",
    "spii",
];

#[derive(Debug, Default)]
pub struct Answer {
    pub text: String,
    /// None until the provider says why it stopped.
    pub whole: Option<bool>,
    /// The provider says that the model or a filter declined.
    pub refused: bool,
}

impl Answer {
    pub(super) fn push(&mut self, text: &Value) {
        self.text.push_str(json::text(text));
    }

    /// Adds a string, or a block that has a type.
    pub(super) fn push_block(&mut self, block: &Value) {
        match json::text(&block["type"]) {
            "refusal" => self.refused = true,
            kind if kind.contains("reasoning") || kind.contains("thinking") => {}
            _ => self.push(block.get("text").unwrap_or(block)),
        }
    }

    pub(super) fn stop(&mut self, reason: &Value, normal: &[&str]) {
        if let Some(reason) = reason.as_str().filter(|reason| !reason.is_empty()) {
            self.whole = Some(normal.contains(&reason));
            self.refused |= REFUSALS.iter().any(|refusal| refusal.eq_ignore_ascii_case(reason));
        }
    }
}
