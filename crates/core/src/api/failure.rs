//! Recognising the provider errors that we can act on. Any server may sit behind any API, so one
//! table serves them all. What it does not list, such as a quota or byte-size error, is relayed.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{
    json::{self, text},
    usage::MAX_REPORTED,
};
use crate::Tokens;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Failure {
    Overflow(Overflow),
    /// A thinking block was signed over a history that has since changed.
    BoundThinking,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Overflow {
    /// The provider's count of the prompt, where it gives a true one.
    pub input: Option<Tokens>,
    pub limit: Option<Tokens>,
    /// The limit is on input and requested output together.
    pub with_output: bool,
}

/// Wordings, most specific first. `n` is the prompt's size, `l` an input limit, `w` a window that
/// requested output counts against, and `c` a window that the prompt must stay below.
const WORDINGS: [&str; 13] = [
    r"input tokens exceed the configured limit of (?<l>\d+) tokens(?:\. your messages resulted in (?<n>\d+))?",
    // OpenAI's older models, DeepSeek and vLLM. With "at least" or "about" the size is not a count.
    r"maximum context length is (?<w>\d+) tokens.*?(?:resulted in |request has |prompt contains |tokens \()(?<n>\d+) (?:tokens|input tokens|in the messages|in your prompt)",
    r"maximum context length is (?<w>\d+) tokens",
    r"prompt is too long(?:: (?<n>\d+) tokens > (?<l>\d+) maximum)?",
    r"input length and `max_tokens` exceed context limit: (?<n>\d+) \+ \d+ > (?<w>\d+)",
    r"input token count (?:\((?<n>\d+)\) )?exceeds the maximum number of tokens allowed(?: \(?(?<l>\d+))?",
    r"request (?:\((?<n>\d+) tokens\) )?exceeds the available context size(?: \((?<c>\d+) tokens\))?",
    r"prompt contains (?<n>\d+) tokens.{0,40}too large for model with (?<l>\d+) maximum context length",
    r"maximum prompt length is (?<l>\d+) but the request contains (?<n>\d+) tokens",
    r"your input exceeds the context window|reduce the length of the messages or completion",
    r"input is too long for requested model|number of input tokens exceeds maximum length",
    r"prompt is longer than the context length|input length exceeds the context length",
    r"prompt too long; exceeded max context length",
];

/// How many times an error may have been quoted on its way here.
const MAX_ROUTERS: usize = 4;

/// Whether an error with this status can be one of ours to act on.
pub fn may_have(status: u16) -> bool {
    matches!(status, 400 | 413 | 422)
}

/// Reads an error response's body, or an error event of a stream that began with status 200.
pub fn recognise(status: u16, body: &[u8]) -> Option<Failure> {
    if status != 200 && !may_have(status) {
        return None;
    }
    match json::parse(body) {
        Ok(document) => in_document(&document, MAX_ROUTERS),
        Err(_) if status != 200 => in_message(&String::from_utf8_lossy(body)),
        Err(_) => None,
    }
}

fn in_document(document: &Value, routers: usize) -> Option<Failure> {
    // Vertex wraps a stream's error in an array.
    let document = document.get(0).unwrap_or(document);
    let document = document.get("response").unwrap_or(document);
    let error = document.get("error").filter(|error| !error.is_null()).unwrap_or(document);
    let coded =
        || (error["code"] == "context_length_exceeded").then(|| Failure::Overflow(Overflow::default()));
    // A router quotes its upstream's error whole, as a string.
    let read = |message: &Value| match json::parse(text(message).as_bytes()) {
        Ok(quoted) if quoted.is_object() && routers > 0 => in_document(&quoted, routers - 1),
        _ => in_message(text(message)),
    };
    [&error["metadata"]["raw"], &error["message"], &error["Message"], error]
        .into_iter()
        .find_map(read)
        .or_else(coded)
}

fn in_message(message: &str) -> Option<Failure> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        WORDINGS.iter().filter_map(|wording| Regex::new(&format!("(?is){wording}")).ok()).collect()
    });
    if message.is_empty() {
        return None;
    }
    if message.contains("block is bound to a different conversation") {
        return Some(Failure::BoundThinking);
    }
    let found = PATTERNS.iter().find_map(|pattern| pattern.captures(message))?;
    // Errors quote bad values. Wording inside a quotation is the caller's, and proves no limit.
    let before = message.get(..found.get(0)?.start())?;
    let quoted = [" '", " \"", " `"].iter().any(|opening| {
        before
            .rsplit_once(opening)
            .is_some_and(|(_, rest)| !rest.contains(['"', '`']) && !rest.contains("' "))
    });
    (!quoted).then(|| Failure::Overflow(numbers(&found)))
}

fn numbers(found: &Captures) -> Overflow {
    let number = |name| {
        found
            .name(name)?
            .as_str()
            .parse()
            .ok()
            .map(Tokens)
            .filter(|number| (Tokens(2)..=MAX_REPORTED).contains(number))
    };
    Overflow {
        input: number("n"),
        limit: number("l").or(number("w")).or(number("c").map(|window| window - Tokens(1))),
        with_output: number("w").is_some(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(message: &str) -> Option<Failure> {
        recognise(400, json!({"error": {"message": message}}).to_string().as_bytes())
    }

    fn overflow(input: Option<u64>, limit: Option<u64>, with_output: bool) -> Option<Failure> {
        Some(Failure::Overflow(Overflow { input: input.map(Tokens), limit: limit.map(Tokens), with_output }))
    }

    #[test]
    fn each_servers_wording_gives_the_numbers_that_it_truly_states() {
        let (n, l) = (Some(900), Some(800));
        let window = "This model's maximum context length is 800 tokens";
        let cases = [
            ("Input tokens exceed the configured limit of 800 tokens. Your messages resulted in 900 tokens.".to_owned(), n, l, false),
            (format!("{window}. However, your messages resulted in 900 tokens."), n, l, true),
            (format!("{window}. However, you requested 950 tokens (900 in the messages, 50 in the completion)."), n, l, true),
            (format!("{window}. However, you requested 50 output tokens and your prompt contains 900 input tokens, for"), n, l, true),
            (format!("{window}. However, you requested 50 output tokens and your prompt contains at least 751 input tokens"), None, l, true),
            (format!("'max_tokens' or 'max_completion_tokens' is too large: 50. {window} and your request has 900 input tokens (50 > 800 - 900)."), n, l, true),
            ("This endpoint's maximum context length is 800 tokens. However, you requested about 950 tokens (900 of text input, 50 in the output).".into(), None, l, true),
            ("prompt is too long: 900 tokens > 800 maximum".into(), n, l, false),
            ("Prompt is too long".into(), None, None, false),
            ("input length and `max_tokens` exceed context limit: 900 + 50 > 800, decrease".into(), n, l, true),
            ("The input token count (900) exceeds the maximum number of tokens allowed (800).".into(), n, l, false),
            ("The input token count exceeds the maximum number of tokens allowed 800.".into(), None, l, false),
            ("request (900 tokens) exceeds the available context size (801 tokens), try increasing it".into(), n, l, false),
            ("Prompt contains 900 tokens and 0 draft tokens, too large for model with 800 maximum context length".into(), n, l, false),
            ("This model's maximum prompt length is 800 but the request contains 900 tokens.".into(), n, l, false),
            ("Your input exceeds the context window of this model.".into(), None, None, false),
            ("Input is too long for requested model.".into(), None, None, false),
            ("prompt too long; exceeded max context length by 100 tokens".into(), None, None, false),
        ];
        for (message, input, limit, with_output) in cases {
            assert_eq!(of(&message), overflow(input, limit, with_output), "{message}");
        }
    }

    #[test]
    fn the_message_is_found_in_each_envelope() {
        let message = "prompt is too long: 900 tokens > 800 maximum";
        let quoted = json!({"error": {"message": message}}).to_string();
        for body in [
            json!({"message": message}),
            json!({"error": message}),
            json!([{"error": {"message": message}}]),
            json!({"type": "response.failed", "response": {"error": {"message": message}}}),
            json!({"error": {"message": "Provider returned error", "metadata": {"raw": quoted}}}),
        ] {
            assert_eq!(
                recognise(400, body.to_string().as_bytes()),
                overflow(Some(900), Some(800), false),
                "{body}"
            );
        }
    }

    #[test]
    fn look_alikes_and_echoes_of_the_callers_text_are_not_overflow() {
        for message in [
            "",
            "Request too large for m on tokens per min (TPM): Limit 800, Requested 900",
            "Too many tokens, please wait before trying again.",
            "max_tokens is too large: 900. This model supports at most 800 completion tokens",
            "Request payload size exceeds the limit: 800 bytes.",
            "Invalid value: 'prompt is too long: 900 tokens > 800 maximum'.",
            "Invalid value: 'This model's maximum context length is 800 tokens'.",
            "messages.1.content.0: Invalid `signature` in `thinking` block.",
        ] {
            assert_eq!(of(message), None, "{message}");
        }
        assert_eq!(recognise(429, b"prompt is too long"), None);
    }
}
