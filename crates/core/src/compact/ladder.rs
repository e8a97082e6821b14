//! What the ladder's steps share.

use std::sync::Arc;

use super::{Checkpoint, Rewrite, Sizes, Summary};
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
    pub sizes: Sizes,
    pub calibration: Calibration,
    /// The model refuses a thinking block whose earlier history has changed.
    pub binds_thinking: bool,
}

impl Ladder<'_> {
    /// Where the newest rounds begin. None when the model has not yet spoken.
    pub fn cut(&self, base: &Checkpoint) -> Option<Position> {
        let (_, rounds) = self.transcript.rounds();
        let mut room = self.in_our_tokens(self.sizes.newest_rounds());
        let mut cut = None;
        for round in rounds.iter().rev() {
            let tokens = round.iter().map(|item| item.info.cost.tokens()).sum();
            let start = round.first()?.start;
            if cut.is_some() && (tokens > room || start < base.cut()) {
                break;
            }
            (cut, room) = (Some(start), room - tokens);
        }
        cut
    }

    /// Whether a whole round lies before the newest ones.
    pub fn has_old_rounds(&self) -> bool {
        let first = self.transcript.history().iter().find(|item| item.role() == Role::Assistant);
        first.zip(self.cut(&Checkpoint::default())).is_some_and(|(first, cut)| first.start < cut)
    }

    /// The system messages and tools alone, which no compaction can shrink.
    pub fn fixed_tokens(&self) -> Tokens {
        let fixed = |item: &&Item| matches!(item.role(), Role::System | Role::Lasting);
        // Later system messages are reminders, most of which go when a client compacts itself.
        let opening = self.transcript.items().iter().take_while(|item| item.role() != Role::Assistant);
        self.calibration.count(self.transcript.estimate(opening.filter(fixed).map(|item| &*item.info))).tokens
    }

    /// The request as the client sent it, but for thinking that must stay out.
    pub fn uncompacted(&self, base: &Checkpoint) -> Rewrite {
        self.freeze(Checkpoint { stripped_before: base.stripped_before, ..Checkpoint::default() })
    }

    /// Replaces the summary's span, and keeps the edits that lie outside it.
    pub fn with_summary(&self, base: &Checkpoint, summary: Arc<Summary>) -> Rewrite {
        let mut edits = base.edits.clone();
        edits.retain(|position, _| summary.keeps(*position));
        self.freeze(Checkpoint { summary: Some(summary), edits, stripped_before: base.stripped_before })
    }

    pub(super) fn freeze(&self, mut checkpoint: Checkpoint) -> Rewrite {
        if self.binds_thinking || checkpoint.stripped_before > Position::START {
            checkpoint.stripped_before = self.transcript.end();
        }
        let mut rewrite = Rewrite::new(self.transcript, Arc::new(checkpoint), &self.calibration);
        rewrite.count = self.calibration.count_after_compaction(rewrite.estimated);
        rewrite
    }

    pub(super) fn in_our_tokens(&self, providers: Tokens) -> Tokens {
        Tokens((providers.as_f64() / self.calibration.ratio()) as u64)
    }
}
