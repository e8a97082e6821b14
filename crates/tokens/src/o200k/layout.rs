//! The layout of the tables that the build script writes. Numbers in them are little-endian.

/// The ranks from here on are special tokens, which plain text never becomes.
pub const TOKENS: usize = 199_998;
/// In bytes.
pub const LONGEST_TOKEN: usize = 128;
const RANK_BITS: u32 = 18;
pub const NO_RANK: u32 = (1 << RANK_BITS) - 1;

/// Tokens of one or two bytes have a `u32` rank at an index of their own.
pub const SHORT_TOKENS: usize = (1 << 16) + (1 << 8);

pub fn short_index(bytes: &[u8]) -> Option<usize> {
    match *bytes {
        [first, second] => Some(usize::from(first) << 8 | usize::from(second)),
        [only] => Some(1 << 16 | usize::from(only)),
        _ => None,
    }
}

/// A longer token has a `u64` slot in the first bucket with room, from the one that its hash names.
/// A bucket lies within one cache line, and one in sixteen is full.
pub const BUCKETS: usize = 1 << 17;
pub const BUCKET_SLOTS: usize = 4;
pub const EMPTY_SLOT: u64 = u64::MAX;

pub fn buckets(hash: u64) -> impl Iterator<Item = usize> {
    (hash as usize % BUCKETS..).map(|bucket| bucket % BUCKETS)
}

/// The rest of the hash stands for the token's bytes: one look-up in 2^45 finds a token that is not there.
pub fn slot(hash: u64, rank: u32) -> u64 {
    hash >> RANK_BITS << RANK_BITS | u64::from(rank)
}
