//! What the ladder's steps share.

use std::sync::{Arc, OnceLock};

use super::{Avoid, Checkpoint, Inventory, Rewrite, Sizes, layout::Layout, sizes::Budgets};
use crate::{
    Tokens,
    api::Role,
    count::Calibration,
    transcript::{Item, Position, Transcript},
};

/// One request, and what its compaction must achieve.
#[derive(Clone, Copy)]
pub struct Ladder<'a> {
    pub transcript: &'a Transcript,
    /// It is filled when a step first needs it.
    pub inventory: &'a OnceLock<Inventory>,
    pub keep_tools: &'a [String],
    pub sizes: Sizes,
    pub calibration: Calibration,
    /// The model refuses a thinking block whose earlier history has changed.
    pub binds_thinking: bool,
    pub avoid: Avoid,
}

impl<'a> Ladder<'a> {
    pub(super) fn inventory(&self) -> &'a Inventory {
        self.inventory.get_or_init(|| Inventory::new(self.transcript, self.keep_tools))
    }

    /// Where the newest rounds begin. None when the model has not yet spoken.
    pub fn cut(&self, base: &Checkpoint) -> Option<Position> {
        self.cut_within(self.budgets(base).newest_rounds, base)
    }

    /// The same where nothing crowds the newest rounds. This parses nothing.
    pub fn usual_cut(&self, base: &Checkpoint) -> Option<Position> {
        self.cut_within(self.in_our_tokens(self.sizes.budgets().newest_rounds), base)
    }

    pub(super) fn cut_within(&self, mut room: Tokens, base: &Checkpoint) -> Option<Position> {
        let (_, rounds) = self.transcript.rounds();
        let mut cut = None;
        for round in rounds.iter().rev() {
            let tokens = tokens_of(*round);
            let start = round.first()?.start;
            if cut.is_some() && (tokens > room || start < base.cut()) {
                break;
            }
            room -= tokens;
            if self.avoid.cut != Some(start) {
                cut = Some(start);
            }
        }
        cut.map(|cut| cut.max(base.cut()))
    }

    /// The size that the next round is expected to have. One large round says nothing about the next.
    pub fn usual_round(&self) -> Tokens {
        let (_, rounds) = self.transcript.rounds();
        rounds
            .into_iter()
            .rev()
            .take(3)
            .map(tokens_of)
            .min()
            .unwrap_or_default()
            .scaled(self.calibration.ratio())
    }

    /// The size of the rounds that have become old since an earlier request made `base`. None if none did.
    pub fn newly_old(&self, base: &Checkpoint) -> Option<Tokens> {
        let cut = self.usual_cut(base).filter(|_| base.compacts() && base.made_at < self.transcript.end())?;
        let items = self.transcript.history().iter().filter(|item| (base.newest..cut).contains(&item.start));
        Some(tokens_of(items).scaled(self.calibration.ratio()))
    }

    /// Whether a summary up to `cut` would remove a round that `base` keeps.
    pub fn removes_more(&self, base: &Checkpoint, cut: Position) -> bool {
        let first = self.transcript.history().iter().find(|item| item.is_answer());
        cut > base.cut() && first.is_some_and(|first| first.start < cut)
    }

    /// Whether a whole round lies before the newest ones.
    pub fn has_old_rounds(&self) -> bool {
        let whole = Checkpoint::default();
        self.usual_cut(&whole).is_some_and(|cut| self.removes_more(&whole, cut))
    }

    /// The size of the system messages and tools alone, which no compaction can shrink.
    pub fn fixed_tokens(&self) -> Tokens {
        let fixed = |item: &&Item| matches!(item.role(), Role::System | Role::Lasting);
        // Later system messages are reminders, most of which go when a client compacts itself.
        let opening = self.transcript.items().iter().take_while(|item| !item.is_answer());
        self.count(opening.filter(fixed))
    }

    /// The size of the request with all removed that is not pinned.
    pub(super) fn floor(&self, base: &Checkpoint) -> Tokens {
        let end = self.transcript.end();
        let pinned = Layout::new(self.inventory(), self.transcript, base, end, end).pinned_tokens();
        self.head_tokens() + pinned.scaled(self.calibration.ratio())
    }

    /// The size of all that is outside the history.
    pub(super) fn head_tokens(&self) -> Tokens {
        self.count(self.transcript.head().iter())
    }

    /// In our own tokens.
    pub(super) fn budgets(&self, base: &Checkpoint) -> Budgets {
        self.sizes.budgets_beside(self.floor(base)).scaled(1.0 / self.calibration.ratio())
    }

    pub(super) fn freeze(&self, mut checkpoint: Checkpoint) -> Rewrite {
        checkpoint.made_at = self.transcript.end();
        if self.binds_thinking || checkpoint.stripped_before > Position::START {
            checkpoint.stripped_before = self.transcript.stem();
        }
        let mut rewrite = Rewrite::new(self.transcript, Arc::new(checkpoint), &self.calibration);
        rewrite.count = self.calibration.count_after_compaction(rewrite.estimated);
        rewrite
    }

    pub(super) fn in_our_tokens(&self, providers: Tokens) -> Tokens {
        providers.scaled(1.0 / self.calibration.ratio())
    }

    fn count<'i>(&self, items: impl Iterator<Item = &'i Item>) -> Tokens {
        self.calibration.count(self.transcript.estimate(items.map(|item| &*item.info))).tokens
    }
}

/// In our own tokens.
fn tokens_of<'i>(items: impl IntoIterator<Item = &'i Item>) -> Tokens {
    items.into_iter().map(|item| item.info.cost.tokens()).sum()
}
