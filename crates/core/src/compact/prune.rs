//! Step 1: replace long tool results and call arguments in old rounds.

use std::collections::HashSet;

use super::{Checkpoint, Ladder, Rewrite, edit::Edit};
use crate::{
    Tokens,
    api::Part,
    transcript::{Block, Item, Kind, Position},
};

/// A stub takes about 20 tokens, so shorter results gain too little.
const LONG_RESULT: Tokens = Tokens(64);
/// About the size at which one argument can be long enough to shorten.
const LONG_CALL: Tokens = Tokens(100);

/// Whether pruning would shorten the block.
pub(super) fn is_long(item: &Item, block: &Block) -> bool {
    match block.kind {
        Kind::Result { .. } => item.info.tokens_of(block) > LONG_RESULT,
        Kind::Call { .. } => item.info.tokens_of(block) > LONG_CALL,
        Kind::Text | Kind::Attachment => false,
    }
}

impl Ladder<'_> {
    /// `base` itself when there is nothing to prune.
    pub fn pruned(&self, base: &Rewrite) -> Rewrite {
        let (old, dialect) = (&base.checkpoint, self.transcript.reader.api.dialect());
        let cut = self.cut(old).unwrap_or_default();
        let mut added = Vec::new();
        for item in self
            .transcript
            .history()
            .iter()
            .take_while(|item| item.start < cut)
            .filter(|item| old.keeps(item.start))
        {
            let whole = |position| matches!(old.edits.get(&position), None | Some(Edit::Clip(_)));
            let long: Vec<_> =
                item.blocks().filter(|(position, block)| is_long(item, block) && whole(*position)).collect();
            if long.is_empty() {
                continue;
            }
            let json = self.transcript.parse(item);
            let parts = dialect.read(&json).parts;
            added.extend(long.into_iter().map(|(position, block)| match parts.get(block.part) {
                Some(Part::Result(result)) => (position, Edit::Stub(Edit::stub(result))),
                _ => (position, Edit::ShortenArguments),
            }));
        }
        if added.is_empty() {
            return base.clone();
        }
        let mut checkpoint = Checkpoint::clone(old);
        checkpoint.edits.extend(added);
        self.freeze(checkpoint)
    }

    /// Whether most of what `after` prunes repeats results that this turn has already lost.
    pub fn prune_loops(&self, before: &Checkpoint, after: &Checkpoint, turn_start: Position) -> bool {
        let is_stub = |checkpoint: &Checkpoint, position| {
            matches!(checkpoint.edits.get(&position), Some(Edit::Stub(_)))
        };
        let is_new = |position| is_stub(after, position) && !is_stub(before, position);
        let lost = self.lost_in_turn(before, turn_start, |position| !is_new(position));
        let (mut repeated, mut all) = (Tokens::ZERO, Tokens::ZERO);
        for (_, content, tokens) in self.long_results().filter(|(position, ..)| is_new(*position)) {
            all += tokens;
            repeated += if lost.contains(&content) { tokens } else { Tokens::ZERO };
        }
        repeated * 2 > all
    }

    /// Whether a result in the newest rounds is one that this turn has already lost.
    pub fn newest_repeat(&self, checkpoint: &Checkpoint, turn_start: Position) -> bool {
        let cut = self.cut(checkpoint).unwrap_or_default();
        let lost = self.lost_in_turn(checkpoint, turn_start, |position| position < cut);
        self.long_results().any(|(position, content, _)| position >= cut && lost.contains(&content))
    }

    fn lost_in_turn(
        &self,
        checkpoint: &Checkpoint,
        turn_start: Position,
        among: impl Fn(Position) -> bool,
    ) -> HashSet<u64> {
        let lost = |position| !checkpoint.keeps(position) || checkpoint.edits.contains_key(&position);
        let results = self
            .long_results()
            .filter(|(position, ..)| *position >= turn_start && among(*position) && lost(*position));
        results.map(|(_, content, _)| content).collect()
    }

    /// The position, content hash and size of each.
    fn long_results(&self) -> impl Iterator<Item = (Position, u64, Tokens)> {
        self.transcript.history().iter().flat_map(|item| {
            item.blocks().filter_map(move |(position, block)| match block.kind {
                Kind::Result { content, .. } if is_long(item, block) => {
                    Some((position, content, item.info.tokens_of(block)))
                }
                _ => None,
            })
        })
    }
}
