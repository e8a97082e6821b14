//! Byte-pair encoding of one piece of text.

use std::ops::RangeInclusive;

use super::{
    layout::NO_RANK,
    tables::{fetch, rank},
};
use crate::key::WORD;

/// Most look-ups in the large table are for this many bytes. Fetching longer runs gained nothing.
const FETCHED_SIZES: RangeInclusive<usize> = 3..=4;

/// Room that is used again for each piece.
#[derive(Default)]
pub struct Merger {
    /// The piece, and a word more for the hash to read.
    bytes: Vec<u8>,
    runs: Vec<Run>,
    /// A tournament: node `n` holds the lesser of nodes `2n` and `2n + 1`. The leaves are the second
    /// half, one for each byte.
    joins: Vec<Join>,
}

/// Bytes that are one token so far. It is stored at the index of the first.
#[derive(Clone, Copy)]
struct Run {
    previous: u32,
    end: u32,
    rank: u32,
}

/// The rank of the token that a run makes with the next, and then the run's index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Join(u64);

impl Join {
    fn new(rank: u32, at: usize) -> Self {
        Self(u64::from(rank) << 32 | at as u64)
    }

    fn possible(self) -> Option<(u32, usize)> {
        Some(((self.0 >> 32) as u32, self.0 as u32 as usize)).filter(|(rank, _)| *rank != NO_RANK)
    }
}

impl Merger {
    /// Gives the ranks of the piece's tokens, in order.
    pub fn encode(&mut self, piece: &[u8], token: &mut impl FnMut(u32)) {
        self.bytes.clear();
        self.bytes.extend_from_slice(piece);
        self.bytes.extend_from_slice(&[0; WORD]);
        match rank(&self.bytes, 0..piece.len()) {
            NO_RANK if piece.is_empty() => {}
            NO_RANK => {
                self.start(piece.len());
                self.merge();
                let mut at = 0;
                while let Some(run) = self.runs.get(at) {
                    token(run.rank);
                    at = run.end as usize;
                }
            }
            whole => token(whole),
        }
    }

    fn start(&mut self, length: usize) {
        let Self { bytes, runs, joins } = self;
        let spans = |size| (0..(length + 1).saturating_sub(size)).map(move |at| at..at + size);
        fetch(bytes, FETCHED_SIZES.flat_map(spans));
        runs.clear();
        runs.extend((0..length).map(|at| Run {
            previous: (at as u32).wrapping_sub(1),
            end: at as u32 + 1,
            rank: rank(bytes, at..at + 1),
        }));
        joins.clear();
        joins.resize(length, Join(0));
        joins.extend((0..length - 1).map(|at| Join::new(rank(bytes, at..at + 2), at)));
        joins.push(Join::new(NO_RANK, length - 1));
        for node in (1..length).rev() {
            joins[node] = joins[2 * node].min(joins[2 * node + 1]);
        }
    }

    /// Joins the neighbours that make the lowest rank, the leftmost first, until none make a token.
    fn merge(&mut self) {
        let (bytes, runs, joins) = (&self.bytes[..], &mut self.runs[..], &mut self.joins[..]);
        while let Some((joined, at)) = joins[1].possible() {
            let (previous, absorbed) = (runs[at].previous as usize, runs[at].end as usize);
            let end = runs[absorbed].end as usize;
            (runs[at].end, runs[at].rank) = (end as u32, joined);
            // Both look-ups come first, so that their waits for memory overlap.
            let with_previous = (at > 0).then(|| rank(bytes, previous..end));
            let with_next = runs.get_mut(end).map_or(NO_RANK, |next| {
                next.previous = at as u32;
                rank(bytes, at..next.end as usize)
            });
            replay(joins, absorbed, NO_RANK);
            replay(joins, at, with_next);
            if let Some(rank) = with_previous {
                replay(joins, previous, rank);
            }
        }
    }
}

/// Changes one leaf of the tournament, and the winners above it.
#[inline(always)]
fn replay(joins: &mut [Join], at: usize, rank: u32) {
    let (mut node, mut winner) = (joins.len() / 2 + at, Join::new(rank, at));
    while node > 1 {
        joins[node] = winner;
        winner = winner.min(joins[node ^ 1]);
        node /= 2;
    }
    joins[node] = winner;
}
