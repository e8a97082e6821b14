//! What the agent must have had in view to write a call.

use std::collections::BTreeSet;

const SHORTEST_NAME: usize = 8;
const SHORTEST_LINE: usize = 20;
/// The argument in which an edit quotes the text that it replaces.
const QUOTED_ARGUMENT: &str = "old_string";
const PATCH_START: &str = "*** Begin Patch";
const PATCH_UPDATE: &str = "*** Update File:";

/// These are candidates. One is a need only if it had appeared before the call.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub names: BTreeSet<String>,
    /// The lines that an edit quotes.
    pub lines: BTreeSet<String>,
    pub is_edit: bool,
}

impl Needs {
    /// `arguments` are the call's strings, each with its key.
    pub fn of(arguments: &[(&str, &str)]) -> Self {
        let mut needs = Self::default();
        for (key, text) in arguments {
            needs.names.extend(names(text).map(str::to_owned));
            if *key == QUOTED_ARGUMENT {
                needs.add_edit(text.lines());
            } else if text.contains(PATCH_START) && text.contains(PATCH_UPDATE) {
                // A patch inside a script's string literal has its line ends escaped.
                let has_lines = text.contains(&format!("\n{PATCH_UPDATE}"));
                let lines = text.split(if has_lines { "\n" } else { "\\n" });
                needs.add_edit(lines.filter_map(|line| line.strip_prefix([' ', '-'])));
            }
        }
        needs
    }

    fn add_edit<'a>(&mut self, quoted: impl Iterator<Item = &'a str>) {
        self.is_edit = true;
        let long = quoted.map(str::trim).filter(|line| line.chars().count() >= SHORTEST_LINE);
        self.lines.extend(long.map(str::to_owned));
    }
}

/// Identifiers and paths that a model could not guess.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let is_part = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '/' | '.' | '-');
    let words = text.split(move |letter| !is_part(letter)).map(|word| word.trim_matches(['.', '-']));
    words.filter(|word| {
        let is_camel = |pair: &[u8; 2]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
        let is_mark = |byte: u8| byte.is_ascii_digit() || matches!(byte, b'_' | b'/' | b'.');
        word.len() >= SHORTEST_NAME
            && (word.bytes().any(is_mark) || word.as_bytes().array_windows().any(is_camel))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_long_and_no_ordinary_word() {
        let text = "Understand src/tide.rs, then tideTable. Not a_b, well-known or Capitalised; 20240131.";
        assert_eq!(names(text).collect::<Vec<_>>(), ["src/tide.rs", "tideTable", "20240131"]);
    }

    #[test]
    fn an_edit_needs_the_long_lines_that_it_replaces() {
        let old = "  let depth = sounding + tide;\n}";
        let needs = Needs::of(&[("old_string", old), ("new_string", "let depth = sounding - tide;")]);
        assert_eq!(Vec::from_iter(needs.lines), ["let depth = sounding + tide;"]);
        assert!(needs.is_edit);
        assert!(!Needs::of(&[("content", old)]).is_edit);
    }

    #[test]
    fn a_patch_needs_its_context_and_what_it_removes() {
        let patch = "*** Begin Patch\n*** Update File: a\n the line that stays as it is\n\
                     -the line that is taken out\n+the line that is put in its place\n*** End Patch";
        for written in [patch.to_owned(), format!("await apply_patch({patch:?});\n")] {
            let lines = Vec::from_iter(Needs::of(&[("", &written)]).lines);
            assert_eq!(lines, ["the line that is taken out", "the line that stays as it is"]);
        }
    }
}
