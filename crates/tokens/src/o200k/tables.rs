//! o200k's pattern, ranks and prices, read where the binary holds them.

use std::{hint::black_box, ops::Range, sync::LazyLock};

use regex_automata::dfa::dense::DFA;

use super::layout::{self, BUCKET_SLOTS, BUCKETS, EMPTY_SLOT, LONGEST_TOKEN, NO_RANK, SHORT_TOKENS, TOKENS};
use crate::key::Key;

#[repr(align(64))]
pub struct Table<Bytes: ?Sized>(Bytes);

macro_rules! table {
    ($name:literal) => {
        Table(*include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))
    };
}

pub static PIECES: LazyLock<Option<DFA<&[u32]>>> = LazyLock::new(|| {
    static SAVED: &Table<[u8]> = &table!("pieces");
    Some(DFA::from_bytes(&SAVED.0).ok()?.0)
});
static SHORT: Table<[u8; SHORT_TOKENS * size_of::<u32>()]> = table!("short");
static LONG: Table<[u8; BUCKETS * BUCKET_SLOTS * size_of::<u64>()]> = table!("long");

/// What each o200k token costs, on average, in a tokenizer that we do not have.
pub type Prices = Table<[u8; TOKENS * size_of::<u16>()]>;
pub static CLAUDE_3: Prices = table!("claude-3");
pub static CLAUDE_4_7: Prices = table!("claude-4.7");
pub static GEMINI: Prices = table!("gemini");

impl Prices {
    /// In hundredths of a token.
    pub fn of(&self, rank: u32) -> u64 {
        self.0.as_chunks().0.get(rank as usize).map_or(0, |price| u16::from_le_bytes(*price).into())
    }
}

/// The rank of the token that is spelled as this range of `text`, or [`NO_RANK`].
#[inline(always)]
pub fn rank(text: &[u8], range: Range<usize>) -> u32 {
    match text.get(range.clone()).and_then(layout::short_index) {
        Some(index) => u32::from_le_bytes(SHORT.0.as_chunks().0[index]),
        // The hash is public, so a long text could be made to pass for one token.
        None if range.len() > LONGEST_TOKEN => NO_RANK,
        None => long_rank(Key::PUBLIC.of(text, range)),
    }
}

/// Fetches from memory what [`rank`] will read for these ranges. Here the waits overlap, since no load
/// depends on another.
#[inline(always)]
pub fn fetch(text: &[u8], ranges: impl Iterator<Item = Range<usize>>) {
    let first_byte = |range| {
        let bucket = layout::buckets(Key::PUBLIC.of_word(0, text, range)).next().unwrap_or(0);
        LONG.0[bucket * BUCKET_SLOTS * size_of::<u64>()]
    };
    black_box(ranges.map(first_byte).fold(0, |all, byte| all ^ byte));
}

/// Whether a token is found is too even a bet to branch on.
#[inline(always)]
fn long_rank(hash: u64) -> u32 {
    let (buckets, _) = LONG.0.as_chunks().0.as_chunks::<BUCKET_SLOTS>();
    let mut rank = u64::from(NO_RANK);
    for bucket in layout::buckets(hash) {
        let slots = buckets[bucket].map(u64::from_le_bytes);
        // Only a slot with the same hash leaves a number as small as a rank.
        rank = slots.iter().fold(rank, |rank, slot| rank.min(slot ^ layout::slot(hash, 0)));
        if slots.last() == Some(&EMPTY_SLOT) {
            break;
        }
    }
    rank as u32
}
