//! The changes that a checkpoint makes to single blocks.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::text;
use crate::api::{
    Dialect, Message, Part, Role,
    json::{self, Unreadable},
};
use crate::transcript::TextKind;

/// An argument longer than this is content, not a path or a command.
const LONG_ARGUMENT: usize = 400;
const ARGUMENT_OPENING: usize = 120;

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// Replaces output. The text is frozen, since some clients rewrite their old results.
    Stub(String),
    /// Keeps this many bytes of output, or of pinned content that had to be cut.
    Clip(usize),
    /// No new checkpoint has this, because a call stays whole. One that release 0.1.0 stored may.
    ShortenArguments,
}

impl Edit {
    /// Changes the item's part with this index. A part that has no shorter form stays.
    pub fn apply(
        &self,
        dialect: &dyn Dialect,
        original: &Message,
        index: usize,
        item: &mut Value,
    ) -> Option<()> {
        let role = original.role;
        let (part, later) = original.parts.get(index..)?.split_first()?;
        let back = later.len();
        match (self, part) {
            (Self::Stub(stub), Part::Result(_) | Part::Other(_)) => dialect.set_result(item, back, stub),
            (Self::Stub(stub), Part::Text(old)) => find_string(item, old).map(|found| found.clone_from(stub)),
            (Self::Clip(0), Part::Result(_)) => dialect.set_result(item, back, &text::pinned_removed(1)),
            (Self::Clip(keep), Part::Result(_) | Part::Other(_)) => {
                dialect.set_result(item, back, &text::clip_middle(&text::of_part(part), *keep))
            }
            // The assistant's own words stay whole, or leave with their round.
            (Self::Clip(keep), Part::Text(old)) if role != Role::Assistant => {
                let is_output = !matches!(TextKind::of(old), TextKind::Plain | TextKind::Instructions);
                let clipped =
                    if is_output { text::clip_middle(old, *keep) } else { text::clip_words(old, *keep) };
                find_string(item, old).map(|found| *found = clipped.into_owned())
            }
            (Self::Clip(_), Part::Media(media)) => {
                dialect.replace_media(item, media.block, &text::pinned_removed(1))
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

/// Replaces each image, document and recording in an item by a marker.
pub fn remove_media(dialect: &dyn Dialect, item: &mut Value) {
    let original = item.clone();
    for part in &dialect.read(&original).parts {
        let parts = if let Part::Result(result) = part {
            result.content.as_slice()
        } else {
            std::slice::from_ref(part)
        };
        for part in parts {
            if let Part::Media(media) = part {
                dialect.replace_media(item, media.block, &text::of_part(part));
            }
        }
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
fn shorten_arguments(arguments: &mut Value) {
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
