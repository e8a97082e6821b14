//! A frozen compaction. It names what to change and holds none of the client's items, so that
//! fields which move between requests, such as cache marks, are always the client's latest.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use super::edit::Edit;
use crate::{
    heap,
    transcript::{Fingerprint, Position},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub summary: Option<Arc<Summary>>,
    pub(super) edits: BTreeMap<Position, Edit>,
    /// Thinking is stripped from the items that start before this.
    pub stripped_before: Position,
}

/// The message that replaces the history before `cut`.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub cut: Position,
    /// What the model wrote, for the next summary to fold in.
    pub notes: String,
    pub(super) segments: Vec<Segment>,
    /// What stays although it is before the cut, in order.
    pub(super) kept: Vec<Range<Position>>,
    /// Of the prefix and the segments.
    pub(super) id: Fingerprint,
}

#[derive(Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Segment {
    Text(String),
    /// Taken from the request each time, so that state holds no media.
    Attachment(Position),
}

impl Checkpoint {
    /// Where the summarised span ends, or the start without a summary.
    pub fn cut(&self) -> Position {
        self.summary.as_ref().map_or(Position::START, |summary| summary.cut)
    }

    /// Whether it does more than strip thinking.
    pub fn compacts(&self) -> bool {
        self.summary.is_some() || !self.edits.is_empty()
    }

    pub fn stripping_before(&self, position: Position) -> Self {
        Self { stripped_before: position, ..self.clone() }
    }

    pub(super) fn keeps(&self, position: Position) -> bool {
        self.summary.as_ref().is_none_or(|summary| summary.keeps(position))
    }

    /// Roughly the memory that it holds.
    pub fn weight(&self) -> usize {
        let edits: usize = self.edits.values().map(Edit::weight).sum();
        // A tree with one entry already has a whole node.
        let tree = (self.edits.len() + 5) * heap::tree_entry::<(Position, Edit)>();
        heap::arc::<Self>() + tree + edits + self.summary.as_ref().map_or(0, |summary| summary.weight())
    }
}

impl Summary {
    pub(super) fn keeps(&self, position: Position) -> bool {
        let next = self.kept.partition_point(|range| range.end <= position);
        position >= self.cut || self.kept.get(next).is_some_and(|range| range.contains(&position))
    }

    pub fn weight(&self) -> usize {
        let text = |segment: &Segment| if let Segment::Text(text) = segment { text.capacity() } else { 0 };
        let segments: usize = self.segments.iter().map(|segment| heap::allocation(text(segment))).sum();
        let lists = heap::vec(&self.segments) + heap::vec(&self.kept);
        heap::arc::<Self>() + heap::allocation(self.notes.capacity()) + segments + lists
    }
}
