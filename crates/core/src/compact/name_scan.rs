//! Finding the identifiers and paths in a text that a model could not guess.

use std::ops::Range;

/// A shorter word is easy to guess or recall, and a longer one is encoded data.
const LENGTHS: Range<usize> = 8..140;
/// A step looks at 64 bytes, and so sees whether a long word starts in this many.
const STEP: usize = 64 - LENGTHS.start;

fn is_part(byte: u8) -> bool {
    // The range holds `-`, `.`, `/` and the digits.
    byte.wrapping_sub(b'-') <= b'9' - b'-' || (byte | 0x20).wrapping_sub(b'a') < 26 || byte == b'_'
}

/// A bit for each of the first 64 bytes, set where it can be part of a name.
fn parts(bytes: &[u8]) -> u64 {
    let mut padded = [0; 64];
    let window = bytes.first_chunk().unwrap_or_else(|| {
        padded.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = *byte);
        &padded
    });
    let flags = window.map(|byte| u8::from(is_part(byte)));
    // The product gathers the lowest bit of each of eight bytes in its top byte.
    let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | gather(eight))
}

/// The words of at least the shortest length. Most words are shorter, and are passed over without a branch.
fn long_words(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        while at < bytes.len() {
            let mask = parts(bytes.get(at..)?);
            let starts = [1, 2, 4].into_iter().fold(mask, |runs, shift| runs & runs >> shift);
            if starts == 0 {
                at += STEP;
                continue;
            }
            let start = at + starts.trailing_zeros() as usize;
            at = start + bytes.get(start..)?.iter().take_while(|byte| is_part(**byte)).count();
            return Some(start..at);
        }
        None
    })
}

/// The names, as ranges of the text's bytes.
pub fn names_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    long_words(text.as_bytes()).filter_map(|range| {
        let word = text.as_bytes().get(range.clone())?;
        let is_inner = |byte: &u8| !matches!(byte, b'.' | b'-');
        let inner = word.iter().position(is_inner)?..word.iter().rposition(is_inner)? + 1;
        let name = word.get(inner.clone())?;
        let is_marked = name.iter().any(|byte| byte.is_ascii_digit() || matches!(byte, b'_' | b'/' | b'.'))
            || name.array_windows().any(|[one, next]| one.is_ascii_lowercase() && next.is_ascii_uppercase());
        (is_marked && LENGTHS.contains(&name.len()))
            .then_some(range.start + inner.start..range.start + inner.end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_long_and_no_ordinary_word_wherever_it_stands() {
        for indent in 0..130 {
            let text = " ".repeat(indent)
                + "Understand src/tide.rs, then é→tideTable. Not a_b, well-known or Capitalised";
            let names = Vec::from_iter(names_in(&text).filter_map(|range| text.get(range)));
            assert_eq!(names, ["src/tide.rs", "tideTable"], "{indent}");
        }
    }
}
