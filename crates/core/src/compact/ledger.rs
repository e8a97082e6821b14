//! The mechanical list of tool calls in a summary. Models keep few file names; this keeps them all.

use std::collections::HashSet;

use serde_json::Value;

use super::text;
use crate::{
    Tokens,
    api::{Part, ToolCall, json},
    transcript::{Item, Kind, Transcript},
};

/// Long enough for a deep path or a command line.
const SHORT_ARGUMENT: usize = 240;
const MAX_ENTRY: usize = 400;

/// One line for each call in `items`, oldest first. Past `room` tokens the oldest go.
pub fn ledger(transcript: &Transcript, items: &[&Item], mut room: Tokens) -> String {
    let reader = &transcript.reader;
    let calls_in =
        |item: &Item| item.info.blocks.iter().filter(|block| matches!(block.kind, Kind::Call { .. })).count();
    let mut unlisted: usize = items.iter().map(|item| calls_in(item)).sum();
    let (mut lines, mut seen) = (Vec::new(), HashSet::new());
    'full: for item in items.iter().rev().filter(|item| calls_in(item) > 0) {
        let json = transcript.parse(item);
        for part in reader.api.dialect().read(&json).parts.iter().rev() {
            let Part::Call(call) = part else { continue };
            let line = entry(call);
            if seen.insert(line.clone()) {
                let Some(left) = room.checked_sub(reader.counter.text(&line) + Tokens(1)) else {
                    break 'full;
                };
                room = left;
                lines.push(line);
            }
            unlisted -= 1;
        }
    }
    if unlisted > 0 {
        lines.push(format!("[{unlisted} earlier calls not listed]"));
    }
    lines.reverse();
    lines.join("\n")
}

fn entry(call: &ToolCall) -> String {
    let parsed = call.arguments.as_str().and_then(|text| json::parse(text.as_bytes()).ok());
    let arguments = match parsed.as_ref().unwrap_or(call.arguments) {
        Value::Object(members) => {
            let values: Vec<_> = members.iter().map(|(key, value)| (key, text::plain(value))).collect();
            let short: Vec<_> =
                values.iter().filter(|(_, value)| value.chars().nth(SHORT_ARGUMENT).is_none()).collect();
            match (values.as_slice(), short.is_empty()) {
                ([(_, only)], _) | ([(_, only), ..], true) => text::opening(only, SHORT_ARGUMENT).to_owned(),
                _ => short.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" "),
            }
        }
        Value::Null => String::new(),
        free_text => text::opening(&text::plain(free_text), SHORT_ARGUMENT).to_owned(),
    };
    let line = format!("{} {arguments}", call.name).replace(char::is_control, " ");
    text::escape(text::opening(line.trim_end(), MAX_ENTRY))
}
