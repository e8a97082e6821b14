//! A list of phrases, compiled as one regular expression on first use.

use std::sync::OnceLock;

use regex::{Captures, Regex};

/// Phrases are matched against ASCII text. `#` stands for a whole number, and `…` for up to 60
/// characters of anything.
pub struct Pattern {
    phrases: &'static [&'static str],
    regex: OnceLock<Option<Regex>>,
}

impl Pattern {
    pub const fn new(phrases: &'static [&'static str]) -> Self {
        Self { phrases, regex: OnceLock::new() }
    }

    fn regex(&self) -> Option<&Regex> {
        let compile = || {
            let source = self.phrases.join("|").replace('#', r"\b\d+\b").replace('…', "[ -~]{0,60}?");
            let regex = Regex::new(&format!("(?-u){source}"));
            debug_assert!(regex.is_ok(), "{regex:?}");
            regex.ok()
        };
        self.regex.get_or_init(compile).as_ref()
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.regex().is_some_and(|regex| regex.is_match(text))
    }

    pub fn captures<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Captures<'a>> {
        self.regex().into_iter().flat_map(move |regex| regex.captures_iter(text))
    }

    pub fn replace(&self, text: &str, with: &str) -> String {
        self.regex().map_or_else(|| text.to_owned(), |regex| regex.replace_all(text, with).into_owned())
    }
}
