//! Step 3: cut the middle out of the largest tool results in the newest rounds, and out of a
//! paste that we refused and that the user has since written past.

use super::{Checkpoint, Ladder, Rewrite, edit::Edit, prune::is_long, text};
use crate::{
    api::{Part, Role},
    transcript::Position,
};

/// Text is not evenly dense in tokens, so a clip is measured and tightened, this often at most.
const TRIES: usize = 6;
/// The least that a result keeps, in tokens.
const FLOOR: u64 = 32;

struct Clippable {
    position: Position,
    tokens: u64,
    bytes: usize,
    text_tokens: u64,
    /// What it keeps however much room there is.
    most: u64,
}

impl Ladder<'_> {
    /// `base` itself when no clip would make it smaller.
    pub fn clipped(&self, base: &Rewrite, turn_start: Position) -> Rewrite {
        let results = self.clippable(&base.checkpoint, turn_start);
        let clipped_to = |max_tokens: u64| {
            let mut checkpoint = Checkpoint::clone(&base.checkpoint);
            for result in &results {
                let max_tokens = max_tokens.min(result.most);
                if result.tokens <= max_tokens {
                    continue;
                }
                let keep =
                    (result.bytes as f64 * max_tokens as f64 / result.text_tokens.max(1) as f64) as usize;
                checkpoint.edits.insert(result.position, Edit::Clip(keep));
            }
            self.freeze(checkpoint)
        };
        let smallest = clipped_to(FLOOR);
        if smallest.tokens() >= base.tokens() {
            return base.clone();
        }
        // Where the threshold would leave next to nothing of the results, they get half of what is free.
        let (limit, threshold) = (self.sizes.limit, self.sizes.threshold);
        let goal = match smallest.tokens() {
            least if least + limit / 20 < threshold => threshold - 1,
            least => least.midpoint(limit),
        };
        let mut room = self.in_our_tokens(goal.saturating_sub(smallest.tokens()));
        for _ in 0..TRIES {
            let rewrite = clipped_to(fair_share(&results, room));
            if rewrite.tokens() <= goal {
                return rewrite;
            }
            let gained = rewrite.tokens().saturating_sub(smallest.tokens()).max(1);
            room =
                (room as f64 * 0.97 * goal.saturating_sub(smallest.tokens()) as f64 / gained as f64) as u64;
        }
        smallest
    }

    /// What can be clipped in the newest rounds, smallest first.
    fn clippable(&self, checkpoint: &Checkpoint, turn_start: Position) -> Vec<Clippable> {
        let (cut, reader) = (self.cut(checkpoint).unwrap_or(0), &self.transcript.reader);
        let (mut results, longest_paste) = (Vec::new(), self.in_our_tokens(self.sizes.user_words()));
        for item in self.transcript.history().iter().filter(|item| item.start >= cut) {
            let json = self.transcript.parse(item);
            let parts = reader.api.dialect().read(&json).parts;
            for (position, block) in item.blocks() {
                let tokens = item.info.tokens_of(block);
                let is_old_paste =
                    item.role() == Role::User && position < turn_start && tokens > longest_paste;
                let (bytes, text_tokens, most) = match parts.get(block.part) {
                    Some(Part::Result(result)) if is_long(item, block) => {
                        let text = text::of_result(result);
                        let has_media = result.content.iter().any(|part| matches!(part, Part::Media(_)));
                        (text.len(), if has_media { reader.counter.text(&text) } else { tokens }, u64::MAX)
                    }
                    Some(Part::Text(paste)) if is_old_paste => (paste.len(), tokens, longest_paste / 2),
                    _ => continue,
                };
                results.push(Clippable { position, tokens, bytes, text_tokens, most });
            }
        }
        results.sort_by_key(|result| result.tokens.min(result.most));
        results
    }
}

/// The largest size to which all can be cut and together take at most `room`.
fn fair_share(smallest_first: &[Clippable], mut room: u64) -> u64 {
    for (done, result) in smallest_first.iter().enumerate() {
        let share = room / (smallest_first.len() - done) as u64;
        let wanted = result.tokens.min(result.most);
        if wanted > share {
            return share.max(FLOOR);
        }
        room -= wanted;
    }
    u64::MAX
}
