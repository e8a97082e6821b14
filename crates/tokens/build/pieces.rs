//! The automaton that finds o200k's pieces: the stretches of text that no token spans.

use anyhow::Result;
use regex_automata::dfa::{StartKind, dense::DFA};

/// OpenAI's pattern, without the look-ahead that `first_piece` stands in for.
const PIECE: &str = r"(?x)
      [^\r\n\p{L}\p{N}]? [\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]* [\p{Ll}\p{Lm}\p{Lo}\p{M}]+ (?i:'s|'t|'re|'ve|'m|'ll|'d)?
    | [^\r\n\p{L}\p{N}]? [\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+ [\p{Ll}\p{Lm}\p{Lo}\p{M}]* (?i:'s|'t|'re|'ve|'m|'ll|'d)?
    | \p{N}{1,3}
    | \x20? [^\s\p{L}\p{N}]+ [\r\n/]*
    | \s* [\r\n]+
    | \s+";

pub fn automaton(is_big_endian: bool) -> Result<Vec<u8>> {
    // Skipping ahead in a state gains nothing on pieces of a few bytes.
    let config = DFA::config().start_kind(StartKind::Anchored).accelerate(false);
    let automaton = DFA::builder().configure(config).build(PIECE)?;
    let (mut bytes, padding) =
        if is_big_endian { automaton.to_bytes_big_endian() } else { automaton.to_bytes_little_endian() };
    Ok(bytes.split_off(padding))
}
