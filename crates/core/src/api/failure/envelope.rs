//! Takes the statements out of an error's body. Gateways nest errors as JSON, as Python reprs and as
//! quotations in prose, and often cut them short, so no strict parser will do.

use regex::regex;

/// Only this much of a body is read. Each level of quoting reads it once more.
const MAX_BYTES: usize = 64 * 1024;
const MAX_QUOTING: usize = 8;
const MAX_STATEMENTS: usize = 64;
const MAX_STATEMENT_CHARS: usize = 2000;

/// The messages, codes and types in a body, without the fields that repeat the request.
pub fn statements(body: &[u8]) -> Vec<String> {
    let mut found = Vec::new();
    read(&String::from_utf8_lossy(body.get(..MAX_BYTES).unwrap_or(body)), 0, &mut found);
    found
}

fn read(mut text: &str, quoting: usize, found: &mut Vec<String>) {
    if quoting > MAX_QUOTING || found.len() >= MAX_STATEMENTS {
        return;
    }
    let mut prose = String::new();
    while let Some(opening) = regex!(r#"\{(?:\s|\\+[nrt])*\\*["']"#).find(text) {
        let (before, object) = text.split_at(opening.start());
        prose.push_str(before);
        text = if opening.as_str().contains('\\') || before.ends_with("b'") {
            read(&unescape(object), quoting + 1, found);
            ""
        } else {
            read_object(object, quoting, found)
        };
    }
    prose.push_str(text);
    if prose.contains(char::is_alphanumeric) && found.len() < MAX_STATEMENTS {
        found.push(prose.trim().chars().take(MAX_STATEMENT_CHARS).collect());
    }
}

/// Reads the object that `text` starts with, and returns what follows it.
fn read_object<'a>(mut text: &'a str, quoting: usize, found: &mut Vec<String>) -> &'a str {
    let (mut key, mut depth) = ("", 0usize);
    // The depth of the field that is being passed over.
    let mut skipping = None;
    let mut counts = String::new();
    while let Some((before, mark, after)) = split_at_mark(text) {
        if skipping.is_none() && before.contains(|next: char| next.is_ascii_digit()) && holds_count(key) {
            counts.extend([key, before, ", "]);
        }
        text = after;
        match mark {
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth = depth.saturating_sub(1),
            ',' => {}
            quote => {
                let (string, after) = split_string(text, quote);
                text = after;
                if text.trim_start().starts_with(':') {
                    key = string;
                    skipping = skipping.or(repeats_request(key).then_some(depth));
                } else if skipping.is_none() && holds_statement(key) {
                    read(&unescape(string), quoting + 1, found);
                }
            }
        }
        if skipping.is_some_and(|level| depth < level || (depth == level && mark == ',')) {
            (skipping, key) = (None, "");
        }
        if depth == 0 {
            break;
        }
    }
    if !counts.is_empty() && found.len() < MAX_STATEMENTS {
        found.push(counts.chars().take(MAX_STATEMENT_CHARS).collect());
    }
    if depth == 0 { text } else { "" }
}

fn split_at_mark(text: &str) -> Option<(&str, char, &str)> {
    let (before, rest) = text.split_at(text.find(['{', '[', '(', '}', ']', ')', ',', '"', '\''])?);
    let mut rest = rest.chars();
    Some((before, rest.next()?, rest.as_str()))
}

/// A string's inside and what follows it, given what follows its opening quote.
fn split_string(text: &str, quote: char) -> (&str, &str) {
    let mut escaped = false;
    text.split_once(|next| {
        let closes = next == quote && !escaped;
        escaped = next == '\\' && !escaped;
        closes
    })
    // What was cut short may end in part of a number.
    .unwrap_or((text.trim_end_matches(|last: char| last.is_ascii_digit() || last == ','), ""))
}

fn holds_statement(key: &str) -> bool {
    regex!("(?i-u)message|msg|err|detail|raw|reason|desc|code|type|status|title|cause|body|exception|response|data")
        .is_match(key)
}

fn holds_count(key: &str) -> bool {
    regex!("^(?:n_ctx|(?:n_|max_)?(?:prompt|input)_tokens|(?:max_)?context_(?:length|window)|max_model_len)$")
        .is_match(key)
}

fn repeats_request(key: &str) -> bool {
    regex!("(?i-u)^(?:inputs?|value|loc|ctx|request(?:_?body)?|messages|contents?|prompt|tools|failed_generation)$")
        .is_match(key)
}

/// Undoes one level of JSON's or Python's escapes.
fn unescape(text: &str) -> String {
    let escape = regex::bytes::regex!(r"(?s-u)\\(?:u([[:xdigit:]]{4})|x([[:xdigit:]]{2})|(.))");
    let bytes = escape.replace_all(text.as_bytes(), |found: &regex::bytes::Captures| {
        let hex = |group| u32::from_str_radix(str::from_utf8(found.get(group)?.as_bytes()).ok()?, 16).ok();
        match (hex(1), hex(2), found.get(3).map(|other| other.as_bytes())) {
            (Some(code), ..) => char::from_u32(code).unwrap_or(' ').to_string().into_bytes(),
            (_, Some(byte), _) => vec![byte as u8],
            (.., Some(b"n")) => vec![b'\n'],
            (.., Some(b"r" | b"t") | None) => vec![b' '],
            (.., Some(other)) => other.to_vec(),
        }
    });
    String::from_utf8_lossy(&bytes).into_owned()
}
