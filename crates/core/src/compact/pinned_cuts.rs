//! The last resort: cutting what is pinned, when it alone leaves no room for work.

use std::cmp::Reverse;

use super::{
    Checkpoint, Ladder, Rewrite, SummaryPlan,
    edit::Edit,
    entry::{Content, Entry, PinKind},
    layout::STUB,
};
use crate::{Tokens, transcript::Position};

/// A message of at most this many bytes is a rule, and no paste is shortened below it.
const SHORT_RULE: usize = 400;
/// Removing a block can free its round too, so the sizes are measured again after a cut, this often at most.
const PASSES: usize = 4;

impl Ladder<'_> {
    /// Cuts pinned content if removing all else would leave under a tenth of the limit free. It cuts
    /// enough that the next compactions need not.
    pub fn with_pinned_cut(&self, base: &Rewrite, turn_start: Position) -> Rewrite {
        let limit = self.sizes.limit;
        let least = |checkpoint: &Checkpoint| {
            self.bare_summary(checkpoint, SummaryPlan { cut: self.transcript.end(), notes: None }).tokens()
        };
        // The floor is a quick estimate, which leaves out the summary's own framing.
        if self.floor(&base.checkpoint) < limit / 2 || least(&base.checkpoint) + limit / 10 <= limit {
            return base.clone();
        }
        // Beside a large system prompt, half of what is left is for pinned content.
        let head = self.head_tokens();
        let goal = (self.sizes.usual_threshold - limit / 10).max(head + (limit - head) / 2);
        // The user can still shorten a prompt that the model has not answered.
        let is_unanswered =
            |entry: &Entry| entry.position >= turn_start && entry.position >= self.transcript.stem();
        let pinned =
            self.inventory().entries.iter().filter(|entry| entry.pin.is_some() && !is_unanswered(entry));
        let pinned: Vec<_> = pinned.collect();
        let mut checkpoint = Checkpoint::clone(&base.checkpoint);
        for _ in 0..PASSES {
            cut(&pinned, self.in_our_tokens(least(&checkpoint) - goal), &mut checkpoint);
        }
        if checkpoint == *base.checkpoint { base.clone() } else { self.freeze(checkpoint) }
    }
}

/// Frees about `excess` tokens, taking first what the work can best do without.
fn cut(pinned: &[&Entry], excess: Tokens, checkpoint: &mut Checkpoint) {
    let mut cutter = Cutter { excess, checkpoint };
    let of_kind =
        |kind| pinned.iter().copied().filter(move |entry| entry.pin.is_some_and(|pin| pin.kind == kind));
    for kind in [PinKind::Unsure, PinKind::MachineMade, PinKind::Attachment, PinKind::Instructions] {
        cutter.remove(of_kind(kind));
    }
    // The first message states the task.
    let first = of_kind(PinKind::Words).next().map(|entry| entry.item);
    let (task, later): (Vec<_>, Vec<_>) =
        of_kind(PinKind::Words).partition(|entry| Some(entry.item) == first);
    let (long, rules): (Vec<_>, Vec<_>) = later.into_iter().partition(|entry| entry.text.len() > SHORT_RULE);
    cutter.shorten(&long);
    cutter.remove(of_kind(PinKind::State));
    cutter.remove(middle_first(long));
    // A task that takes most of the room goes before the rules, which take little.
    if cutter.size_of(&task) > cutter.size_of(&rules) {
        cutter.shorten(&task);
    }
    cutter.remove(middle_first(rules));
    cutter.shorten(&task);
}

struct Cutter<'a> {
    excess: Tokens,
    checkpoint: &'a mut Checkpoint,
}

impl Cutter<'_> {
    fn size(&self, entry: &Entry) -> Tokens {
        self.checkpoint.clip_at(entry.position).map_or(entry.pinned_tokens(), |keep| entry.tokens_of(keep))
    }

    fn size_of(&self, entries: &[&Entry]) -> Tokens {
        entries.iter().map(|entry| self.size(entry)).sum()
    }

    fn remove<'e>(&mut self, entries: impl IntoIterator<Item = &'e Entry>) {
        for entry in entries {
            if self.excess > Tokens::ZERO && self.checkpoint.clip_at(entry.position) != Some(0) {
                self.excess -= self.size(entry) + STUB / 3;
                self.checkpoint.edits.insert(entry.position, Edit::Clip(0));
            }
        }
    }

    /// Cuts the longest texts to one common size, the greatest that frees enough.
    fn shorten(&mut self, entries: &[&Entry]) {
        let mut texts: Vec<_> =
            entries.iter().filter(|entry| !matches!(entry.content, Content::Call { .. })).collect();
        texts.sort_by_key(|entry| Reverse(self.size(entry)));
        let mut total = Tokens::ZERO;
        let mut common = Tokens::MAX;
        for (count, entry) in (1..).zip(&texts) {
            if self.excess == Tokens::ZERO || (count > 1 && self.size(entry) <= common) {
                break;
            }
            total += self.size(entry);
            common = (total - self.excess - STUB * count) / count;
        }
        for entry in texts {
            let size = self.size(entry);
            let keep = ((entry.text.len() as f64 * common.share_of(entry.tokens)) as usize).max(SHORT_RULE);
            if entry.tokens_of(keep) + STUB < size {
                self.excess -= size - entry.tokens_of(keep) - STUB;
                self.checkpoint.edits.insert(entry.position, Edit::Clip(keep));
            }
        }
        // Rounding must not send the cut on to the next kind.
        if common > Tokens(SHORT_RULE as u64) && common < Tokens::MAX {
            self.excess = Tokens::ZERO;
        }
    }
}

fn middle_first(entries: Vec<&Entry>) -> impl Iterator<Item = &Entry> {
    let count = entries.len();
    let mut ranked: Vec<_> = entries.into_iter().enumerate().collect();
    ranked.sort_by_key(|(rank, _)| (2 * rank).abs_diff(count));
    ranked.into_iter().map(|(_, entry)| entry)
}
