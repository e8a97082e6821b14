//! Telling a failure from an error that only repeats the request's own words.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    kind::Failure,
    recognise::{read, recognise},
};
use crate::api::json;

/// No failure can be worded in fewer bytes.
const MIN_ECHO: usize = 10;
/// Errors cut long values short, so a string is known by this many of its first bytes.
const OPENING: usize = 40;
/// An error that shares more strings than this with the request is a copy of it.
const MAX_SHARED: usize = 256;
const QUOTES: [u8; 3] = *b"\"'`";

/// [`recognise`], unless the same failure, with the same numbers, is worded by a name or value in
/// `request` that the error repeats. Conversations do discuss such errors, so their text counts only
/// where the error puts it in quotes.
pub fn recognise_for(status: u16, body: &[u8], request: &[u8]) -> Option<Failure> {
    let (failure, statements) = read(status, body)?;
    let (error, request) = (statements.join("\n"), json::parse(request).unwrap_or_default());
    let mut search = Search::new(&statements);
    for (key, value) in request.as_object().into_iter().flatten() {
        search.note(key, false);
        // At the top, `input` is a history. Further down it is a call's arguments.
        search.visit(value, is_text(key, value) && !(key == "input" && value.is_array()));
    }
    let is_echo = |string: &&str| {
        let opening = string.get(..string.floor_char_boundary(OPENING)).unwrap_or(string);
        (error.contains(opening) || string.contains('{'))
            && recognise(400, string.as_bytes()) == Some(failure)
    };
    (search.shared.len() <= MAX_SHARED && !search.shared.iter().any(is_echo)).then_some(failure)
}

/// Finds the request's strings that may be in the error, in one pass over the request.
struct Search<'a> {
    statements: &'a [String],
    /// Every run of `MIN_ECHO` bytes in the error, and those that follow a quote.
    runs: HashSet<&'a [u8]>,
    quoted: HashSet<&'a [u8]>,
    shared: HashSet<&'a str>,
}

impl<'a> Search<'a> {
    fn new(statements: &'a [String]) -> Self {
        let runs = |length| statements.iter().flat_map(move |statement| statement.as_bytes().windows(length));
        let quoted =
            runs(MIN_ECHO + 1).filter_map(<[u8]>::split_first).filter(|(first, _)| QUOTES.contains(first));
        Self {
            statements,
            runs: runs(MIN_ECHO).collect(),
            quoted: quoted.map(|(_, run)| run).collect(),
            shared: HashSet::new(),
        }
    }

    fn visit(&mut self, value: &'a Value, in_text: bool) {
        match value {
            Value::String(string) => self.note(string, in_text),
            Value::Array(values) => values.iter().for_each(|value| self.visit(value, in_text)),
            Value::Object(fields) => fields.iter().for_each(|(key, value)| {
                self.note(key, in_text);
                self.visit(value, in_text || is_text(key, value));
            }),
            _ => {}
        }
    }

    fn note(&mut self, string: &'a str, in_text: bool) {
        let Some(run) = string.as_bytes().get(..MIN_ECHO) else { return };
        // An echo that is itself JSON has been taken apart like an envelope.
        let is_envelope = || {
            let holds = |statement: &String| statement.len() >= MIN_ECHO && string.contains(statement);
            string.contains('{') && self.statements.iter().any(holds)
        };
        let is_shared =
            if in_text { self.quoted.contains(run) } else { self.runs.contains(run) || is_envelope() };
        if is_shared && self.shared.len() <= MAX_SHARED {
            self.shared.insert(string);
        }
    }
}

/// Whether a field holds what was said, or the free-form data of a tool.
fn is_text(key: &str, value: &Value) -> bool {
    match key {
        "content" | "system" => value.is_string(),
        "text" | "thinking" | "reasoning" | "reasoning_content" | "instructions" | "prompt" => true,
        "input" | "output" | "arguments" | "args" | "response" | "json" | "data" | "tools" | "toolConfig" => {
            true
        }
        _ => false,
    }
}
