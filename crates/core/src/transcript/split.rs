//! Finding a body's top-level fields and history items, without building a tree.
//!
//! Most of an agent's request is what it sent a moment ago, in the same order. So each value's
//! length is guessed from what followed an earlier value last time, and confirmed by its hash.
//! Only a value that fails the guess is scanned.

use std::{
    hash::BuildHasher,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use foldhash::{HashSet, HashSetExt, fast::RandomState};

use super::{Fingerprint, fingerprint::BytesKey};
use crate::api::json::{self, Unreadable};

/// Above Anthropic's 100,000 messages, since a client's history outgrows what we send on.
pub const MAX_ITEMS: usize = 250_000;
/// Requests have a few dozen.
const MAX_FIELDS: usize = 1_000;
/// 1 MiB of guesses. Losing one costs a scan of one item.
const GUESS_SLOTS: usize = 1 << 17;
/// One item leads to the guesses for this many, which then share a cache line.
const RUN: usize = 8;
/// A value with no predecessor is guessed from this many of its first bytes.
const OPENING_BYTES: usize = 192;

#[derive(Clone, Debug)]
pub struct Span {
    pub range: Range<usize>,
    pub hash: Fingerprint,
}

#[derive(Debug, Default)]
pub struct Layout {
    /// Each field's quoted name, and its value.
    pub fields: Vec<(Range<usize>, Span)>,
    /// The history's value, and its items. A history that is no array is one item.
    pub history: Range<usize>,
    pub items: Vec<Span>,
}

pub struct Guesses {
    /// Each holds a length, and 32 bits of the hash of the JSON value that had it.
    slots: Box<[AtomicU64]>,
    key: BytesKey,
    openings: RandomState,
}

impl Default for Guesses {
    fn default() -> Self {
        Self {
            slots: (0..GUESS_SLOTS).map(|_| AtomicU64::new(0)).collect(),
            key: BytesKey::default(),
            openings: RandomState::default(),
        }
    }
}

pub fn split(
    body: &[u8],
    history: &str,
    scope: Fingerprint,
    guesses: &Guesses,
) -> Result<Layout, Unreadable> {
    let mut cursor = Cursor { body, at: 0, scope, guesses, spare: body.len() };
    let mut layout = Layout::default();
    if !cursor.eat(b'{') {
        return Err(cursor.scan(Check::Brackets).err().unwrap_or(Unreadable::Malformed));
    }
    loop {
        let name = cursor.scan(Check::Brackets)?;
        cursor.expect(b':')?;
        let is_history = field_name(body, &name).ok_or(Unreadable::Malformed)? == history;
        if is_history && !layout.history.is_empty() {
            // The items that this history replaces will never be parsed.
            json::length(body.get(layout.history.clone()).unwrap_or_default())?;
        }
        let value = if is_history && cursor.peek() == Some(b'[') {
            let start = cursor.at;
            layout.items = cursor.items()?;
            Span { range: start..cursor.at, hash: Fingerprint::default() }
        } else {
            let value = cursor.value(None, Check::Whole)?;
            if is_history {
                layout.items = vec![value.clone()];
            }
            value
        };
        if is_history {
            layout.history = value.range.clone();
        }
        layout.fields.push((name, value));
        if layout.fields.len() > MAX_FIELDS {
            return Err(Unreadable::TooManyItems(MAX_FIELDS));
        }
        if !cursor.eat(b',') {
            break;
        }
    }
    cursor.expect(b'}')?;
    // Of a repeated key the last counts, as it does for providers' parsers.
    let mut names = HashSet::with_capacity(layout.fields.len());
    layout.fields.reverse();
    layout.fields.retain(|(name, _)| names.insert(field_name(body, name)));
    layout.fields.reverse();
    if cursor.peek().is_none() { Ok(layout) } else { Err(Unreadable::Malformed) }
}

pub fn field_name<'a>(body: &'a [u8], quoted: &Range<usize>) -> Option<std::borrow::Cow<'a, str>> {
    let is_plain = |byte: &u8| *byte >= b' ' && *byte != b'\\';
    match body.get(quoted.clone())? {
        [b'"', name @ .., b'"'] if name.iter().all(is_plain) => str::from_utf8(name).ok().map(Into::into),
        escaped => serde_json::from_slice::<String>(escaped).ok().map(Into::into),
    }
}

#[derive(Clone, Copy)]
enum Check {
    /// For what is parsed later, unless it has been before.
    Brackets,
    /// For a field, which may never be.
    Whole,
}

impl Check {
    fn length(self, raw: &[u8]) -> Result<usize, Unreadable> {
        let length = json::outer_length(raw)?;
        match self {
            Self::Brackets => Ok(length),
            Self::Whole => json::length(raw),
        }
    }
}

struct Cursor<'a> {
    body: &'a [u8],
    at: usize,
    scope: Fingerprint,
    guesses: &'a Guesses,
    /// Bytes that wrong guesses may still hash, so that they cannot make the work quadratic.
    spare: usize,
}

impl<'a> Cursor<'a> {
    fn rest(&self) -> &'a [u8] {
        self.body.get(self.at..).unwrap_or_default()
    }

    fn peek(&mut self) -> Option<u8> {
        self.at += self.rest().iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n')).count();
        self.rest().first().copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, byte: u8) -> Result<(), Unreadable> {
        self.eat(byte).then_some(()).ok_or(Unreadable::Malformed)
    }

    fn advance(&mut self, length: usize) -> Range<usize> {
        self.at += length;
        self.at - length..self.at
    }

    fn items(&mut self) -> Result<Vec<Span>, Unreadable> {
        let mut items: Vec<Span> = Vec::new();
        self.expect(b'[')?;
        while !self.eat(b']') {
            if !items.is_empty() {
                self.expect(b',')?;
            }
            if items.len() == MAX_ITEMS {
                return Err(Unreadable::TooManyItems(MAX_ITEMS));
            }
            // Many histories open alike, so at first each item leads only to the next.
            let run_start = if items.len() < RUN { items.len() } else { items.len() / RUN * RUN };
            let lead = run_start.checked_sub(1).and_then(|before| items.get(before));
            // Repeated items, such as a bare "ok", have many successors; their place tells them apart.
            let after = lead.map(|lead| lead.hash.short() ^ items.len() as u64);
            items.push(self.value(after, Check::Brackets)?);
        }
        Ok(items)
    }

    fn scan(&mut self, check: Check) -> Result<Range<usize>, Unreadable> {
        self.peek();
        Ok(self.advance(check.length(self.rest())?))
    }

    fn hashed(&self, range: Range<usize>) -> Span {
        Span { hash: self.guesses.key.of(self.body.get(range.clone()).unwrap_or_default()), range }
    }

    fn value(&mut self, after: Option<u64>, check: Check) -> Result<Span, Unreadable> {
        // A number is the only value that another can begin with, and is quick to scan.
        let is_scalar = !matches!(self.peek(), Some(b'{' | b'[' | b'"'));
        let rest = self.rest();
        let opening = rest.get(..OPENING_BYTES).unwrap_or(rest);
        // A short value's opening runs into what follows it, which may never come again.
        if is_scalar || (after.is_none() && json::outer_length(opening).is_ok()) {
            return self.scan(check).map(|range| self.hashed(range));
        }
        let key = after.unwrap_or_else(|| self.guesses.openings.hash_one(opening));
        let slot = &self.guesses.slots[(key ^ self.scope.short()) as usize % GUESS_SLOTS];
        let entry =
            |length: usize, hash: Fingerprint| (length as u64) << 32 | (hash.short() >> 32 ^ check as u64);

        let guess = slot.load(Relaxed);
        let length = (guess >> 32) as usize;
        if let Some(bytes @ [.., b'}' | b']' | b'"']) = rest.get(..length).filter(|_| length <= self.spare) {
            let hash = self.guesses.key.of(bytes);
            if entry(length, hash) == guess {
                return Ok(Span { range: self.advance(length), hash });
            }
            self.spare -= length;
        }
        let span = self.scan(check).map(|range| self.hashed(range))?;
        slot.store(entry(span.range.len(), span.hash), Relaxed);
        Ok(span)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn items<'a>(body: &'a str, guesses: &Guesses) -> Result<Vec<&'a str>, Unreadable> {
        let layout = split(body.as_bytes(), "messages", Fingerprint::default(), guesses)?;
        Ok(layout.items.iter().map(|item| body.get(item.range.clone()).unwrap()).collect())
    }

    #[test]
    fn a_wrong_guess_changes_nothing() {
        let guesses = Guesses::default();
        for second in [r#"{"b":"]}"}"#, r#"{"b":"]}"}"#, r#"{"b":["]}"]}"#, r#"{"c":[{ }]}"#, "12", "123"] {
            let body = format!(" {{\"n\":1 , \"m\\u0065ssages\" : [ {{\"a\":1}} ,\n{second}] }}\r\n");
            assert_eq!(items(&body, &guesses).unwrap(), [r#"{"a":1}"#, second]);
        }
    }

    #[test]
    fn of_two_histories_the_last_counts() {
        assert_eq!(items(r#"{"messages":[1,2],"messages":"x"}"#, &Guesses::default()).unwrap(), [r#""x""#]);
    }

    #[test]
    fn what_is_not_one_json_object_is_malformed() {
        for body in [
            "",
            "[]",
            "{",
            "{}",
            r#"{1:2}"#,
            r#"{"messages":[1,]}"#,
            r#"{"messages":[,1]}"#,
            r#"{"messages":[1 2]}"#,
            r#"{"a":1,}"#,
            r#"{"a":1} x"#,
            "{\"a\n\":1}",
            r#"{"messages":[{"a":}],"messages":[]}"#,
        ] {
            assert_eq!(items(body, &Guesses::default()), Err(Unreadable::Malformed), "{body}");
        }
    }
}
