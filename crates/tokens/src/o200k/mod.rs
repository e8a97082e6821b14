//! The o200k encoding, which OpenAI's models use and on which the estimates rest.
//!
//! The tokenizer crate unpacks this vocabulary into 40 MB at each start, and its search for pieces
//! outside ASCII takes microseconds each. So the build script takes the vocabulary from it, and
//! lays it out as tables that need no loading.

mod layout;
mod merge;
pub mod tables;

use std::cell::RefCell;

use regex_automata::{Anchored, Input, dfa::Automaton};

use self::{merge::Merger, tables::PIECES};

thread_local! {
    static MERGER: RefCell<Merger> = RefCell::default();
}

/// Gives the ranks of the text's tokens, in order.
pub fn encode(mut text: &str, mut token: impl FnMut(u32)) {
    MERGER.with_borrow_mut(|merger| {
        while let Some((piece, rest)) = first_piece(text) {
            merger.encode(piece.as_bytes(), &mut token);
            text = rest;
        }
    });
}

fn first_piece(text: &str) -> Option<(&str, &str)> {
    // Most new chunks are one word, which takes no search.
    let (first, rest) = text.as_bytes().split_first()?;
    if !matches!(first, b'0'..=b'9' | b'\r' | b'\n') && rest.iter().all(u8::is_ascii_lowercase) {
        return Some((text, ""));
    }
    let end = PIECES.as_ref()?.try_search_fwd(&Input::new(text).anchored(Anchored::Yes)).ok()??;
    let found = text.get(..end.offset())?;
    let (last_at, last) = found.char_indices().next_back()?;
    // A run of spaces leaves its last to what follows.
    let is_spaces = last.is_whitespace() && !matches!(last, '\r' | '\n');
    let leaves_last = is_spaces && last_at > 0 && found.len() < text.len();
    text.split_at_checked(if leaves_last { last_at } else { found.len() })
}

#[cfg(test)]
mod tests {
    use super::{layout::TOKENS, *};

    #[test]
    fn tokens_are_those_of_tiktoken_rs() {
        for text in [
            "it'ſ  naïve \u{a0}\r\n x",
            "Ꜣꜣ'S ٣٣٣٣ ─────┐/\n",
            "日本語のテキスト。слово 🙂🙂 ",
            &"é".repeat(999),
            include_str!("merge.rs"),
        ] {
            let mut ours = Vec::new();
            encode(text, |rank| ours.push(rank));
            assert_eq!(ours, tiktoken_rs::o200k_base_singleton().encode_ordinary(text));
        }
    }

    #[test]
    fn every_token_of_tiktoken_rs_is_found_at_its_rank() {
        let spellings =
            tiktoken_rs::o200k_base_singleton()._decode_native_and_split((0..TOKENS as u32).collect());
        assert!(spellings.map(|token| tables::rank(&token, 0..token.len())).eq(0..TOKENS as u32));
    }
}
