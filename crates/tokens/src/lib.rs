//! The tokens of plain text: counted where we have the model's tokenizer, estimated where we do not.

// No request may reach a panic.
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::string_slice)]

mod boundaries;
pub mod built_in;
mod cache;
mod cost;
mod file;
mod key;
mod o200k;
mod tokens;

use std::{
    fmt,
    hash::{Hash, Hasher},
    ops::AddAssign,
    sync::Arc,
};

pub use cost::{Cost, Estimate};
pub use tokens::Tokens;

use self::{built_in::BuiltIn, file::File};

/// Prices are in hundredths of a token.
const WHOLE: u64 = 100;
/// The most that a tokenizer is given at once, which keeps its time linear and its memory small.
/// The tokens of a run of one character, or of a short pattern, fit into this evenly.
const WINDOW: usize = 15 << 12;
/// How far back from its end a window looks for a space between words, where a cut changes nothing.
const WORD_SEARCH: usize = 2048;
/// The most that a cut in the middle of a piece was seen to change a count.
const FORCED_SPLIT: Cost = Cost::new(-3.0, 0.0, 3.0);

/// An estimate's error on varied text. The worst held-out sample was off by 11%.
const VARIED_ERROR: f64 = 0.15;
/// More for text outside ASCII, since the fit did not have every script.
const NON_ASCII_ERROR: f64 = 0.25;
/// More for a few words, or a few repeated, whose errors do not cancel out.
const REPETITIVE_ERROR: f64 = 1.1;

/// Claude spells a run of one letter two or three at a time, where o200k takes eight.
const RUN_TOKENS_PER_BYTE: f64 = 0.65;

/// Other vocabularies against o200k, on text of words.
const UNKNOWN_VOCABULARY: Cost = Cost::new(0.8, 1.0, 1.4);
/// Many give each digit a token, where o200k takes three at a time.
const UNKNOWN_DIGIT: Cost = Cost::new(0.0, 0.0, 0.6);
/// Those made for English spell other scripts almost byte by byte.
const UNKNOWN_NON_ASCII_BYTE: Cost = Cost::new(-0.04, 0.0, 0.5);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{name}` is neither a built-in tokenizer ({}) nor a readable file: {cause}", built_in_names())]
    Unreadable { name: String, cause: std::io::Error },
    #[error("`{path}` is not a tokenizer.json: {cause}")]
    Invalid { path: String, cause: serde_json::Error },
}

fn built_in_names() -> String {
    built_in::ALL.iter().map(|built_in| built_in.name).collect::<Vec<_>>().join(", ")
}

/// A built-in tokenizer or a `tokenizer.json`, loaded when it is first used.
#[derive(Clone)]
pub struct Tokenizer(Kind);

#[derive(Clone)]
enum Kind {
    BuiltIn(&'static BuiltIn),
    File(Arc<File>),
    /// o200k, standing in for a tokenizer of which nothing is known.
    Unknown,
}

#[derive(Default)]
pub(crate) struct Tally {
    hundredths: u64,
    /// One bit for each short chunk or each token of a long one, chosen by its hash. Few are set
    /// when the text has few distinct words.
    sketch: u64,
    forced_splits: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.hundredths += other.hundredths;
        self.sketch |= other.sketch;
        self.forced_splits += other.forced_splits;
    }
}

impl Tally {
    fn cost(&self, share: Cost) -> Cost {
        share * (self.hundredths as f64 / WHOLE as f64) + FORCED_SPLIT * self.forced_splits as f64
    }
}

impl Tokenizer {
    pub const UNKNOWN: Self = Self(Kind::Unknown);

    pub fn named(name_or_path: &str) -> Result<Self, Error> {
        match built_in::ALL.iter().find(|built_in| built_in.name.eq_ignore_ascii_case(name_or_path)) {
            Some(built_in) => Ok(Self::of(built_in)),
            None => File::open(name_or_path).map(|file| Self(Kind::File(file.into()))),
        }
    }

    pub fn of(built_in: &'static BuiltIn) -> Self {
        Self(Kind::BuiltIn(built_in))
    }

    pub fn name(&self) -> &str {
        match &self.0 {
            Kind::BuiltIn(built_in) => built_in.name,
            Kind::File(file) => &file.path,
            Kind::Unknown => "unknown",
        }
    }

    pub fn is(&self, other: &BuiltIn) -> bool {
        matches!(self.0, Kind::BuiltIn(built_in) if std::ptr::eq(built_in, other))
    }

    pub fn is_loaded(&self) -> bool {
        match &self.0 {
            Kind::BuiltIn(built_in) => built_in.is_loaded(),
            Kind::File(file) => file.is_loaded(),
            Kind::Unknown => built_in::O200K.is_loaded(),
        }
    }

    pub fn is_exact(&self) -> bool {
        match &self.0 {
            Kind::BuiltIn(built_in) => !built_in.is_estimate(),
            Kind::File(file) => !file.has_failed(),
            Kind::Unknown => false,
        }
    }

    pub fn cost(&self, text: &str) -> Cost {
        match &self.0 {
            _ if text.is_empty() => Cost::ZERO,
            Kind::BuiltIn(built_in) if built_in.is_estimate() => estimate(built_in.tally(text), text),
            Kind::BuiltIn(built_in) => built_in.tally(text).cost(Cost::ONE),
            Kind::File(file) => file.tally(text).map_or_else(|| unknown(text), |tally| tally.cost(Cost::ONE)),
            Kind::Unknown => unknown(text),
        }
    }
}

impl Hash for Tokenizer {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match &self.0 {
            Kind::File(file) => file.hash.hash(hasher),
            _ => self.name().hash(hasher),
        }
    }
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Tokenizer").field(&self.name()).finish()
    }
}

fn estimate(tally: Tally, text: &str) -> Cost {
    let non_ascii = bytes_that(text, |byte| !byte.is_ascii()) / text.len() as f64;
    let repetitive = (f64::from(tally.sketch.count_zeros()) / f64::from(u64::BITS)).powi(4);
    let factor = 1.0 + VARIED_ERROR + NON_ASCII_ERROR * non_ascii + REPETITIVE_ERROR * repetitive;
    let run = Cost::new(0.0, 0.0, repetitive * RUN_TOKENS_PER_BYTE * text.len() as f64);
    tally.cost(Cost::new(1.0 / factor, 1.0, factor)).max(run)
}

fn unknown(text: &str) -> Cost {
    built_in::O200K.tally(text).cost(UNKNOWN_VOCABULARY)
        + UNKNOWN_DIGIT * bytes_that(text, |byte| byte.is_ascii_digit())
        + UNKNOWN_NON_ASCII_BYTE * bytes_that(text, |byte| !byte.is_ascii())
}

/// Sums in single bytes, which the compiler does sixteen at a time.
pub fn bytes_that(text: &str, matches: impl Fn(u8) -> bool) -> f64 {
    let in_run = |run: &[u8]| run.iter().fold(0u8, |count, byte| count + u8::from(matches(*byte)));
    text.as_bytes().chunks(128).map(|run| u64::from(in_run(run))).sum::<u64>() as f64
}

/// Adds up `count` over windows of the text, and counts a window that repeats only once.
fn in_windows(mut text: &str, forced_splits: &mut u64, mut count: impl FnMut(&str) -> u64) -> u64 {
    let (mut total, mut previous) = (0, ("", 0));
    while text.len() > WINDOW {
        let (full, _) = text.split_at(text.floor_char_boundary(WINDOW));
        let between_words =
            |at: &[u8; 3]| at[0].is_ascii_alphabetic() && at[1] == b' ' && at[2].is_ascii_alphabetic();
        let back = full.as_bytes().array_windows().rev().take(WORD_SEARCH).position(between_words);
        let (window, rest) = text.split_at(back.map_or(full.len(), |back| full.len() - back - 2));
        if window != previous.0 {
            previous = (window, count(window));
        }
        total += previous.1;
        *forced_splits += 1;
        text = rest;
    }
    total + count(text)
}

#[cfg(test)]
mod tests;
