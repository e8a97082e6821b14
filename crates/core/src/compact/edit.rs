//! The changes that a checkpoint makes to single blocks.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::text;
use crate::api::{
    Dialect, Part, ToolResult,
    json::{self, Unreadable},
};

/// An argument longer than this is content, not a path or a command.
const LONG_ARGUMENT: usize = 400;
const ARGUMENT_OPENING: usize = 120;

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// Replaces a tool result. The text is frozen, since some clients rewrite their old results.
    Stub(String),
    /// Keeps this many bytes of a tool result or a paste.
    Clip(usize),
    ShortenArguments,
}

impl Edit {
    pub fn stub(result: &ToolResult) -> String {
        let is_media = |part: &&Part| matches!(part, Part::Media(_));
        let texts: Vec<_> = result.content.iter().filter(|part| !is_media(part)).map(text::of_part).collect();
        let lines: usize = texts.iter().map(|text| text::lines(text)).sum();
        let bytes: usize = texts.iter().map(|text| text.len()).sum();
        let media = match result.content.iter().filter(is_media).count() {
            0 => String::new(),
            files => format!(", {files} media"),
        };
        format!("[Old tool output removed by Plimsoll: {lines} lines, {bytes} bytes{media}]")
    }

    /// Changes the item's part with this index. A part that has no shorter form stays.
    pub fn apply(
        &self,
        dialect: &dyn Dialect,
        original: &[Part],
        index: usize,
        item: &mut Value,
    ) -> Option<()> {
        let (part, later) = original.get(index..)?.split_first()?;
        let back = later.len();
        match (self, part) {
            (Self::Stub(stub), Part::Result(_)) => dialect.set_result(item, back, stub),
            (Self::Clip(keep), Part::Result(result)) => {
                dialect.set_result(item, back, &text::clip_middle(&text::of_result(result), *keep))
            }
            (Self::Clip(keep), Part::Text(paste)) => {
                find_string(item, paste).map(|found| *found = text::clip_middle(paste, *keep).into_owned())
            }
            (Self::ShortenArguments, Part::Call(_)) => {
                dialect.arguments_mut(item, back).map(shorten_arguments)
            }
            _ => None,
        }
    }

    pub fn weight(&self) -> usize {
        if let Self::Stub(stub) = self { crate::heap::allocation(stub.capacity()) } else { 0 }
    }
}

/// Every API holds a block's text as one string, wherever that is.
fn find_string<'a>(value: &'a mut Value, wanted: &str) -> Option<&'a mut String> {
    match value {
        Value::String(text) if text == wanted => Some(text),
        Value::Array(values) => values.iter_mut().find_map(|value| find_string(value, wanted)),
        Value::Object(members) => members.values_mut().find_map(|value| find_string(value, wanted)),
        _ => None,
    }
}

/// Keeps the arguments' shape, and JSON in a string valid.
pub fn shorten_arguments(arguments: &mut Value) {
    let object = arguments.as_str().filter(|text| text.trim_start().starts_with('{'));
    let mut inner = match object.map(|text| json::parse(text.as_bytes())) {
        None | Some(Err(Unreadable::Malformed)) => return shorten(arguments),
        Some(Ok(inner)) => inner,
        Some(Err(_)) => json!({"arguments": arguments.take()}),
    };
    shorten(&mut inner);
    *arguments = inner.to_string().into();
}

fn shorten(value: &mut Value) {
    match value {
        Value::String(long) if long.len() > LONG_ARGUMENT => {
            let opening = text::opening(long, ARGUMENT_OPENING);
            *long = format!("{opening}[... {} bytes removed by Plimsoll]", long.len() - opening.len());
        }
        Value::Array(values) => {
            values.iter_mut().for_each(shorten);
            // Writing stops when the room is full, so nested arrays are not each measured whole.
            let mut buffer = [0; 2 * LONG_ARGUMENT];
            let mut room = buffer.as_mut_slice();
            let fitting = values.iter().take_while(|value| serde_json::to_writer(&mut room, value).is_ok());
            let (keep, all) = (fitting.count().max(1), values.len());
            if keep < all {
                values.truncate(keep);
                values.push(format!("[... {} entries removed by Plimsoll]", all - keep).into());
            }
        }
        Value::Object(members) => members.values_mut().for_each(shorten),
        _ => {}
    }
}
