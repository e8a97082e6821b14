//! Reading a summary call's response, and telling a passing fault from a failure.

use std::sync::LazyLock;

use http::HeaderMap;
use regex::bytes::Regex;

use super::{notes::NotesReader, retry_after::RetryAfter};
use crate::conversation::Cause;

/// An error says what it has to say within this many bytes.
const ERROR_BYTES: usize = 8 << 10;
/// Waiting mends neither of these, although they come with status 429.
const CALL_TOO_LARGE: &str =
    r"(?i-u)request too large|would exceed the maximum|reduce (your|the) (message|prompt) size";
const OUT_OF_CREDIT: &str = r"(?i-u)insufficient_quota|insufficient (balance|credit)|credit balance";
/// Within a string a quote is escaped, so the notes cannot match this.
const OVERLOADED: &str =
    r#"(?-u)"(type|code)": ?"(overloaded_error|server_is_overloaded|rate_limit_error|rate_limit_exceeded)""#;
const LIMIT_AND_SIZE: &str = r"(?is-u)limit:? (\d+).{0,40}requested:? ~?(\d+)";

pub struct SummaryReader {
    pub(super) notes: NotesReader,
    pub(super) retry_after: Option<RetryAfter>,
    status: u16,
    opening: Vec<u8>,
}

/// Why a call gave no notes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It counts towards the breaker.
    Failure(Cause),
    /// The provider is busy, or we are short of something. The call is made again after a pause.
    Passing(Cause),
}

impl SummaryReader {
    pub(super) fn new(notes: NotesReader, status: u16, headers: &HeaderMap) -> Self {
        Self { notes, retry_after: RetryAfter::read(headers), status, opening: Vec::new() }
    }

    /// False once the answer has ended or run on too long, when the call should be dropped.
    pub fn wants_more(&self) -> bool {
        self.notes.wants_more()
    }

    /// Reads a decompressed chunk.
    pub fn push(&mut self, chunk: &[u8], is_last: bool) {
        self.opening.extend(chunk.iter().take(ERROR_BYTES - self.opening.len()));
        self.notes.push(chunk, is_last);
    }

    pub(super) fn fault(&self, cause: Cause) -> Fault {
        static PATTERNS: LazyLock<[Option<Regex>; 4]> = LazyLock::new(|| {
            [CALL_TOO_LARGE, OUT_OF_CREDIT, OVERLOADED, LIMIT_AND_SIZE]
                .map(|pattern| Regex::new(pattern).ok())
        });
        let [too_large, no_credit, overloaded, sizes] =
            PATTERNS.each_ref().map(|pattern| pattern.as_ref()?.captures(&self.opening));
        let number = |found: &regex::bytes::Captures, at| {
            str::from_utf8(found.get(at)?.as_bytes()).ok()?.parse::<u64>().ok()
        };
        let is_over_quota = sizes.map_or(too_large.is_some(), |found| number(&found, 2) > number(&found, 1));
        match (self.status, cause) {
            (_, Cause::NoRoom) => Fault::Failure(cause),
            (429, _) if is_over_quota => Fault::Failure(Cause::OverQuota),
            (413, _) => Fault::Failure(Cause::OverQuota),
            (429, _) if no_credit.is_some() => Fault::Failure(cause),
            (429 | 503 | 529, _) => Fault::Passing(cause),
            _ if overloaded.is_some() => Fault::Passing(cause),
            _ => Fault::Failure(cause),
        }
    }
}
