//! A quick hash of a few bytes within a text. The build script uses it too.

use std::ops::Range;

/// Bytes are hashed in words, padded with a byte that UTF-8 never has.
pub const WORD: usize = size_of::<u128>();
/// The padding of a word that holds as many bytes as the index.
static PADDING: [u128; WORD + 1] = {
    let mut padding = [0; WORD + 1];
    let mut held = 0;
    while held < WORD {
        padding[held] = u128::MAX << (8 * held);
        held += 1;
    }
    padding
};

#[derive(Clone, Copy)]
pub struct Key(pub [u64; 2]);

impl Key {
    /// Digits of pi, for hashes that must be the same in every process.
    pub const PUBLIC: Self = Self([0x243f_6a88_85a3_08d3, 0x1319_8a2e_0370_7344]);

    /// Quickest when `text` goes on for a word past the range.
    #[inline(always)]
    pub fn of(self, text: &[u8], mut range: Range<usize>) -> u64 {
        let mut hash = self.of_word(0, text, range.clone());
        while range.len() > WORD {
            range.start += WORD;
            hash = self.of_word(hash, text, range.clone());
        }
        hash
    }

    /// Mixes the range's first word into `hash`, by a folded multiplication.
    #[inline(always)]
    pub fn of_word(self, hash: u64, text: &[u8], range: Range<usize>) -> u64 {
        let rest = text.get(range.start..).unwrap_or_default();
        let word = rest.first_chunk().map_or_else(|| last_word(rest), |all| u128::from_le_bytes(*all));
        let word = word | PADDING[(range.end - range.start).min(WORD)];
        let product =
            u128::from(word as u64 ^ self.0[0] ^ hash) * u128::from((word >> 64) as u64 ^ self.0[1]);
        product as u64 ^ (product >> 64) as u64
    }
}

#[cold]
fn last_word(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |word, byte| word << 8 | u128::from(*byte))
}
