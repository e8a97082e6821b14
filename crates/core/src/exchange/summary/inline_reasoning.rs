//! Finding where the reasoning ends, on servers that leave it in the answer's text.

use std::sync::LazyLock;

use regex::Regex;

const NAMES: &str = "(?:[a-z]+:)?(?:think|thinking|thought|reasoning)";

static OPENING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(&format!(r"(?i)<{NAMES}>|\[think\]|◁think▷|<\|channel\|?>(?:analysis|thought)")).ok()
});
static CLOSING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(&format!(r"(?i)</{NAMES}>|\[/think\]|◁/think▷|<channel\|>|<\|channel\|>final<\|message\|>"))
        .ok()
});
/// How models begin to think aloud.
static MUSING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i)^\s*(?:(?:okay|ok|alright|hmm+|so|first),|let me |let's |(?:we|i) need to |thinking process|嗯|好的，)").ok()
});

/// Where the answer proper starts in `text`. None while a block of reasoning is open.
pub fn answer_start(text: &str) -> Option<usize> {
    let (opening, closing) = (OPENING.as_ref()?, CLOSING.as_ref()?);
    let mut start = 0;
    loop {
        let rest = text.split_at(start).1;
        let mut ends = closing.find_iter(rest).filter(|tag| !is_mentioned(rest, tag.start(), tag.end()));
        let opened = opening.find(rest).map(|tag| rest.split_at(tag.start()).0);
        start += match opened {
            Some(before) if before.trim().is_empty() => ends.next().or_else(|| closing.find(rest))?.end(),
            // The chat template may have put the opening tag in the prompt.
            _ => match ends.next().filter(|_| start == 0) {
                Some(tag) if !opening.is_match(last_line(rest.split_at(tag.start()).0)) => tag.end(),
                _ => return Some(start),
            },
        };
    }
}

/// Whether text with no tags reads as reasoning.
pub fn is_musing(text: &str) -> bool {
    MUSING.as_ref().is_some_and(|musing| musing.is_match(text))
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or(text)
}

/// Notes may speak of a tag: in quotes, or as a word of a sentence.
fn is_mentioned(text: &str, start: usize, end: usize) -> bool {
    let (before, after) = (text.split_at(start).0, text.split_at(end).1);
    let is_quoted =
        before.chars().next_back().is_some_and(|quote| "`'\"".contains(quote) && after.starts_with(quote));
    let goes_on = after.starts_with(['.', ',', ';', ':', ')'])
        || after.strip_prefix(' ').is_some_and(|word| word.starts_with(char::is_lowercase));
    is_quoted || (before.ends_with([' ', '(']) && goes_on)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(text: &str) -> Option<&str> {
        answer_start(text).map(|start| text.split_at(start).1.trim())
    }

    #[test]
    fn reasoning_is_passed_over_with_or_without_its_opening_tag() {
        for reasoning in [
            "",
            "<think>Why?</think>",
            "Why?\n</think>\n\n",
            "Why? </think> ",
            "It says \"why\"</think>",
            "<think>Is `</think>` a tag?</think><think>Yes.</think>",
            "\n<reasoning>Why?</reasoning>",
            "[THINK]Why?[/THINK]",
            "Why?</seed:think>",
            "<|channel>thought\nWhy?<channel|>",
            "<|channel|>analysis<|message|>Why?<|end|><|start|>assistant<|channel|>final<|message|>",
        ] {
            assert_eq!(answer(&format!("{reasoning}Notes.")), Some("Notes."), "{reasoning}");
        }
        assert_eq!(answer("<think>Why"), None);
    }

    #[test]
    fn notes_may_speak_of_the_tags() {
        for notes in ["Strip `</think>` first.", "The </think> tag is lost.", "Parse <think>a</think>\nNext."]
        {
            assert_eq!(answer(notes), Some(notes));
            assert_eq!(answer(&format!("Why?</think>{notes}")), Some(notes));
        }
    }
}
