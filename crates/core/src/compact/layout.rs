//! What becomes of each block in one compaction.

use super::{
    Checkpoint, Inventory,
    entry::{Content, Entry},
    ties::Ties,
};
use crate::{
    Tokens,
    api::Role,
    transcript::{Position, Transcript},
};

/// About the size of a stub.
pub const STUB: Tokens = Tokens(24);
/// The tags around a quoted message, or the framing of a block.
const QUOTE: Tokens = Tokens(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The block stays where it is.
    Stays,
    Stubbed,
    /// The block moves into the summary message.
    Quoted,
    Removed,
}

pub struct Layout<'a> {
    inventory: &'a Inventory,
    /// Its clips say which pinned blocks have been cut.
    base: &'a Checkpoint,
    ties: Ties,
    cut: Position,
    /// Output before this becomes a stub.
    stubs_before: Position,
    /// Whether each round stays.
    rounds: Vec<bool>,
    /// Whether each entry is in the working set.
    needed: Vec<bool>,
}

impl<'a> Layout<'a> {
    /// Removes the rounds before `cut` that hold nothing pinned, and stubs the output before `stubs_before`.
    pub fn new(
        inventory: &'a Inventory,
        transcript: &Transcript,
        base: &'a Checkpoint,
        cut: Position,
        stubs_before: Position,
    ) -> Self {
        let end_round = inventory.entries.get(cut.0).map_or(inventory.rounds.len(), |entry| entry.round);
        let ties = Ties::new(inventory, transcript, end_round);
        let rounds = (0..inventory.rounds.len()).map(|round| round >= end_round).collect();
        let mut layout = Self {
            inventory,
            base,
            ties,
            cut,
            stubs_before,
            rounds,
            needed: vec![false; inventory.entries.len()],
        };
        let in_place = |entry: &&Entry| {
            matches!(entry.content, Content::Output { .. } | Content::Call { .. } | Content::Prose)
        };
        let pinned = inventory
            .between(Position::START, cut)
            .iter()
            .filter(|entry| layout.is_pinned(entry))
            .filter(in_place);
        let held = pinned
            .map(|entry| entry.round)
            .chain(layout.ties.open.iter().copied())
            .filter(|round| *round > 0);
        layout.keep(layout.ties.closure(held, &layout.rounds));
        layout
    }

    /// Keeps the contents of the files being worked on, as far as `room` allows.
    pub fn add_working_set(&mut self, mut room: Tokens) {
        for (source, edits) in self.inventory.working_set(self.stubs_before.max(self.cut).0) {
            let rounds =
                self.ties.closure(edits.iter().chain([&source]).map(|entry| entry.round), &self.rounds);
            let pinned = if self.is_pinned(source) { source.pinned_tokens() } else { Tokens::ZERO };
            let own = if source.is_output() { source.tokens - pinned } else { Tokens::ZERO };
            if let Some(left) =
                room.checked_sub(own + rounds.iter().map(|round| self.pruned_tokens(*round)).sum())
            {
                room = left;
                self.keep(rounds);
                self.needed.get_mut(source.position.0).into_iter().for_each(|needed| *needed = true);
            }
        }
    }

    pub fn is_pinned(&self, entry: &Entry) -> bool {
        entry.pin.is_some() && self.base.clip_at(entry.position) != Some(0)
    }

    pub fn fate(&self, entry: &Entry) -> Fate {
        if entry.position < self.cut && !self.item_stays(entry) {
            let is_users = matches!(entry.content, Content::Words | Content::Attachment);
            return if is_users && entry.pin.is_some() { Fate::Quoted } else { Fate::Removed };
        }
        let is_whole = self.is_pinned(entry) && entry.pin.is_some_and(|pin| pin.from == 0);
        let is_old_copy =
            entry.pin.is_none() && matches!(entry.content, Content::Words) && entry.tokens > STUB * 4;
        let is_needed = self.needed.get(entry.position.0) == Some(&true);
        if entry.position < self.stubs_before
            && (entry.is_long_output() || is_old_copy)
            && !is_whole
            && !is_needed
        {
            return Fate::Stubbed;
        }
        Fate::Stays
    }

    /// The size of all before the cut that no budget bounds: what is pinned, and the rounds that hold it.
    pub fn pinned_tokens(&self) -> Tokens {
        let size = |entry: &Entry| match (self.fate(entry), self.base.clip_at(entry.position)) {
            (Fate::Removed, _) | (Fate::Quoted, Some(0)) => Tokens::ZERO,
            (Fate::Stubbed, _) if self.is_pinned(entry) => STUB + entry.pinned_tokens(),
            (Fate::Stubbed, _) => STUB,
            (_, Some(keep)) if entry.call().is_none() => STUB + entry.tokens_of(keep),
            (Fate::Quoted | Fate::Stays, _) => entry.tokens + QUOTE,
        };
        self.inventory.between(Position::START, self.cut).iter().map(size).sum()
    }

    /// Whether the item of an entry before the cut stays in the history.
    fn item_stays(&self, entry: &Entry) -> bool {
        let round = self.inventory.round(entry.round);
        let of_item = || {
            let first = round.partition_point(|other| other.item < entry.item);
            round.iter().skip(first).take_while(|other| other.item == entry.item)
        };
        let round_stays = self.rounds.get(entry.round) == Some(&true);
        match entry.content {
            Content::Lasting => true,
            _ if entry.role == Role::System => {
                of_item().any(|block| self.is_pinned(block)) || (round_stays && entry.is_output())
            }
            _ if !round_stays => false,
            // The user's messages stay in order if all are quoted. But an answer needs something after it.
            Content::Words | Content::Attachment => {
                of_item().any(Entry::is_output) || !round.iter().any(Entry::is_output)
            }
            _ => true,
        }
    }

    fn keep(&mut self, rounds: Vec<usize>) {
        for round in rounds {
            self.rounds.get_mut(round).into_iter().for_each(|stays| *stays = true);
        }
    }

    /// What keeping a round adds, with its output as stubs.
    fn pruned_tokens(&self, round: usize) -> Tokens {
        let size = |entry: &Entry| match entry.content {
            Content::Words | Content::Attachment | Content::System | Content::Lasting => Tokens::ZERO,
            _ if entry.is_long_output() => STUB,
            _ => entry.tokens,
        };
        self.inventory.round(round).iter().map(size).chain(self.inventory.overheads.get(round).copied()).sum()
    }
}
