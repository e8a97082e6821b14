//! Blocks that are not text, media, calls or reasoning: mostly the traffic of hosted tools.

use serde_json::Value;

use super::{Cost, Counter, ItemCost, counter::hash, render::Words};
use crate::api::json::{either, text};

/// For each character of encrypted content other than reasoning: base64 of text, less its envelope.
const ENCRYPTED: Cost = Cost::new(0.0, 0.17, 0.35);
/// Around a block of a kind that has no rule of its own.
const OTHER_FRAME: Cost = Cost::new(0.0, 10.0, 60.0);
/// Measured: around tools that the history defines.
const ADDED_TOOLS_FRAME: Cost = Cost::new(0.0, 30.0, 110.0);
/// The share of such a block that the model reads, and of those kinds that are mostly text.
const OTHER_SHARE: Cost = Cost::new(0.0, 1.0, 1.3);
const TEXT_SHARE: Cost = Cost::new(0.8, 1.0, 1.3);
const TEXT_BLOCKS: [&str; 4] = ["search_result", "document", "compaction", "mcp_tool_result"];

impl Counter {
    pub(super) fn other(&self, block: &Value, item: &mut ItemCost) -> Cost {
        let kind = text(&block["type"]);
        item.cites |= block["citations"]["enabled"] == true;
        let tools = match kind {
            "tool_search_output" | "additional_tools" => &block["tools"],
            // Measured: a change of settings costs nothing.
            "configuration_update" => return Cost::new(0.0, 0.0, OTHER_FRAME.high),
            "tool_addition" => &block["tool"]["definition"],
            _ => &Value::Null,
        };
        if !tools.is_null() {
            item.adds_tools = true;
            return ADDED_TOOLS_FRAME + self.loaded_tools(tools);
        }
        let mut words = Words::default();
        let opaque = self.sort_out(block, kind, &mut words, item);
        OTHER_FRAME
            + opaque
            + self.words(&words) * if TEXT_BLOCKS.contains(&kind) { TEXT_SHARE } else { OTHER_SHARE }
    }

    /// Gathers the text within `value`, and returns the cost of what is not text.
    fn sort_out(&self, value: &Value, key: &str, words: &mut Words, item: &mut ItemCost) -> Cost {
        match value {
            Value::Array(values) => values.iter().map(|value| self.sort_out(value, key, words, item)).sum(),
            Value::Object(members) => match text(&value["type"]) {
                "tool_reference" => {
                    item.loads.push(hash(text(either(value, &["tool_name", "name"]))));
                    Cost::ZERO
                }
                "base64" | "image" | "image_generation_call" => self.unseen_image(),
                _ => members.iter().map(|(key, value)| self.sort_out(value, key, words, item)).sum(),
            },
            Value::String(sealed) if key.starts_with("encrypted_") => ENCRYPTED * sealed.len() as f64,
            Value::String(url) if url.starts_with("data:") => self.unseen_image(),
            Value::String(_) if matches!(key, "type" | "id" | "status") || key.ends_with("ignature") => {
                Cost::ZERO
            }
            scalar => {
                words.walk(scalar);
                Cost::ZERO
            }
        }
    }
}
