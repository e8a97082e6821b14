//! Telling two histories apart when their fingerprints leave the results out.
//!
//! One client shortens its old results, so its results are known by their ids. Two of its users with
//! one key could then have the same fingerprints, and must not get each other's notes or stubs.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::transcript::{Kind, Position, Transcript};

/// The newest results are the last that the client shortens.
const RESULTS: usize = 32;
const SHORTENED: &str = r"(?i-u)\b(truncated|omitted|too large|bytes cut)\b|_masked>";

/// The positions and content hashes of the last results before some position.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Witness(Vec<(Position, u64)>);

impl Witness {
    pub fn new(transcript: &Transcript, before: Position) -> Self {
        if !transcript.reader.results_by_id {
            return Self::default();
        }
        let blocks = transcript.history().iter().rev().flat_map(|item| item.blocks().rev());
        let results = blocks.filter_map(|(position, block)| match block.kind {
            Kind::Result { content, .. } if position < before => Some((position, content)),
            _ => None,
        });
        Self(results.take(RESULTS).collect())
    }

    /// Whether each result is the same in this history, or has been shortened by the client.
    pub fn holds_for(&self, transcript: &Transcript) -> bool {
        static MARKER: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(SHORTENED).ok());
        self.0.iter().all(|(position, recorded)| {
            let is_same = transcript.block_at(*position).is_some_and(
                |block| matches!(block.kind, Kind::Result { content, .. } if content == *recorded),
            );
            let marked = || Some(MARKER.as_ref()?.is_match(transcript.raw(transcript.item_at(*position)?)));
            is_same || marked() == Some(true)
        })
    }

    pub fn weight(&self) -> usize {
        crate::heap::vec(&self.0)
    }
}
