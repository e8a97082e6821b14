//! What a replay left out, and why.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case", tag = "reason", content = "detail")]
pub enum Reason {
    /// The file or folder, with the system's error.
    Unreadable(String),
    NotALog,
    NoRequests,
    MalformedLine,
    /// A line of this type.
    UnknownLine(String),
    UnfinishedLine,
    RepeatedLine,
    /// The rest of its line is read, and the clock stands still.
    UnreadableTime,
    CopiedRequest,
}

/// All that one file had for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    #[serde(flatten)]
    pub reason: Reason,
    pub count: u64,
    /// Counted from 1. None where the reason is not about a line.
    pub first_line: Option<u64>,
}

impl Skipped {
    pub fn file(reason: Reason) -> Self {
        Self { reason, count: 1, first_line: None }
    }
}

impl Reason {
    /// What is counted.
    pub fn unit(&self) -> &'static str {
        match self {
            Self::Unreadable(_) | Self::NotALog | Self::NoRequests => "file",
            Self::MalformedLine | Self::UnknownLine(_) | Self::UnfinishedLine | Self::RepeatedLine => "line",
            Self::UnreadableTime => "timestamp",
            Self::CopiedRequest => "request",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unreadable(error) => write!(formatter, "cannot be read: {error}"),
            Self::NotALog => formatter.write_str("not a Claude Code or Codex log"),
            Self::NoRequests => formatter.write_str("no request with reported usage"),
            Self::MalformedLine => formatter.write_str("not valid JSON of the expected shape"),
            Self::UnknownLine(kind) => write!(formatter, "unknown type `{kind}`"),
            Self::UnfinishedLine => formatter.write_str("cut off, or still being written"),
            Self::RepeatedLine => formatter.write_str("a repeat of an earlier line"),
            Self::UnreadableTime => formatter.write_str("not in UTC, as in 2026-03-01T10:00:00Z"),
            Self::CopiedRequest => formatter.write_str("already counted in another log"),
        }
    }
}
