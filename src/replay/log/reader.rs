//! Passes each line of a log to the reader for its client, and counts the lines that are skipped.

use std::collections::BTreeMap;

use super::{claude_code, codex, line::Line};
use crate::replay::{Conversation, Reason, Skipped};

#[derive(Debug, Default)]
pub struct Log {
    /// Each has at least one step. Older versions of Claude Code log subagents in their parent's file.
    pub conversations: Vec<Conversation>,
    pub skipped: Vec<Skipped>,
}

#[derive(Default)]
pub struct LogReader {
    claude_code: claude_code::Reader,
    codex: codex::Reader,
    line_number: u64,
    understood_any: bool,
    skipped: BTreeMap<Reason, Skipped>,
}

impl Log {
    pub fn read(bytes: &[u8]) -> Self {
        let mut reader = LogReader::default();
        bytes.split_inclusive(|byte| *byte == b'\n').for_each(|line| reader.push(line));
        reader.finish()
    }
}

impl LogReader {
    /// Takes the next line, with its line ending if it has one.
    pub fn push(&mut self, line: &[u8]) {
        self.line_number += 1;
        let text = String::from_utf8_lossy(line);
        // Two processes that share a log sometimes put two records on one line.
        for record in serde_json::Deserializer::from_str(&text).into_iter::<Line>() {
            if record.as_ref().is_ok_and(|line| line.timestamp.is_some() && line.time().is_none()) {
                self.skip(Reason::UnreadableTime);
            }
            let outcome = match record {
                Ok(record) if record.payload.is_some() => self.codex.push(&record),
                Ok(record) => self.claude_code.push(&record),
                Err(error) if error.is_eof() && !text.ends_with('\n') => Err(Reason::UnfinishedLine),
                Err(_) => Err(Reason::MalformedLine),
            };
            match outcome {
                Ok(()) => self.understood_any = true,
                Err(reason) => self.skip(reason),
            }
        }
    }

    fn skip(&mut self, reason: Reason) {
        let first = Skipped { reason: reason.clone(), count: 0, first_line: Some(self.line_number) };
        self.skipped.entry(reason).or_insert(first).count += 1;
    }

    pub fn finish(self) -> Log {
        if !self.understood_any && self.skipped.keys().any(|reason| *reason != Reason::UnfinishedLine) {
            return Log { conversations: Vec::new(), skipped: vec![Skipped::file(Reason::NotALog)] };
        }
        let mut conversations = self.claude_code.finish();
        conversations.push(self.codex.finish());
        conversations.retain(|conversation| !conversation.steps.is_empty());
        let mut skipped: Vec<_> = self.skipped.into_values().collect();
        if conversations.is_empty() {
            skipped.push(Skipped::file(Reason::NoRequests));
        }
        Log { conversations, skipped }
    }
}
