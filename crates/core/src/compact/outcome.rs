//! How a call ended, and the stub that replaces its output.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    entry::{Content, Entry},
    kinds, text,
};

/// An exit code stands within this many bytes of either end of the output.
const EDGE_BYTES: usize = 400;
const LAST_LINES: usize = 3;
const LINE_CHARACTERS: usize = 120;
const EXIT_CODE: &str = r#"(?i-u)\b(?:exit(?:ed with)?[ _]?(?:code|status)|return_?code)"?[>:= ]+(-?\d+)"#;
const FAILURE: &str = r"(?m-u)\bFAIL(ED|URE|URES)?\b|\b[1-9]\d* (failed|failing|errors?)\b|^\w*(Error|Exception)\b|^(error|fatal|panic)(\[\w+\])?:|^npm ERR|command not found";

/// What went wrong, if anything did.
pub struct Failure {
    pub verdict: String,
    pub last_lines: Vec<String>,
}

impl Failure {
    pub fn of(output: &Entry) -> Option<Self> {
        static PATTERNS: LazyLock<Option<[Regex; 2]>> =
            LazyLock::new(|| Some([Regex::new(EXIT_CODE).ok()?, Regex::new(FAILURE).ok()?]));
        if kinds::rejection(&output.text).is_some() {
            return Some(Self { verdict: "rejected by the user".to_owned(), last_lines: Vec::new() });
        }
        let [exit_code, failure] = PATTERNS.as_ref()?;
        let body = without_reminders(&output.text);
        let start = body.get(..body.floor_char_boundary(EDGE_BYTES))?;
        let end = body.get(body.ceil_char_boundary(body.len().saturating_sub(EDGE_BYTES))..)?;
        let code = [start, end].into_iter().find_map(|edge| Some(exit_code.captures(edge)?.get(1)?.as_str()));
        let verdict = match code {
            Some(code) if code != "0" => format!("failed with exit code {code}"),
            _ if output.is_error() => "failed".to_owned(),
            // A pipe hides a command's exit code, and a file may end with any words, so this claims less.
            _ if failure.is_match(end) => "mentions a failure".to_owned(),
            _ => return None,
        };
        let is_telling =
            |line: &&str| !line.trim().is_empty() && !exit_code.is_match(line) && !line.starts_with("</");
        let lines = body.lines().rev().filter(is_telling).take(LAST_LINES);
        let mut last_lines: Vec<_> =
            lines.map(|line| text::opening(line.trim(), LINE_CHARACTERS).to_owned()).collect();
        last_lines.reverse();
        Some(Self { verdict, last_lines })
    }
}

/// The output without what the client appended to it.
pub fn without_reminders(output: &str) -> &str {
    match output.trim_end().strip_suffix("</system-reminder>") {
        Some(open) => open.split_once("\n<system-reminder>").map_or(output, |(body, _)| body),
        None => output,
    }
}

/// `names` are those that the model would otherwise lose.
pub fn stub(output: &Entry, names: &[&str]) -> String {
    let what = if output.is_output() { "tool output" } else { "copy of a later message" };
    let lines = text::lines(&output.text);
    let plural = if lines == 1 { "" } else { "s" };
    let mut stub =
        format!("[Old {what} removed by Plimsoll: {lines} line{plural}, {} bytes", output.text.len());
    if let Content::Output { media: media @ 1.., .. } = output.content {
        stub += &format!(", {media} media");
    }
    if output.is_output()
        && let Some(Failure { verdict, last_lines }) = Failure::of(output)
    {
        stub += &format!(". It {}{verdict}", if verdict.starts_with("rejected") { "was " } else { "" });
        if !last_lines.is_empty() {
            stub += &format!(", and ended: {}", text::escape(&last_lines.join(" | ")));
        }
    }
    if !names.is_empty() {
        stub += &format!(". Names in it: {}", names.join(" "));
    }
    stub + "]"
}
