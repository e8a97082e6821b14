//! Cutting the middle out of the largest output in the newest rounds.

use super::{Checkpoint, Ladder, Rewrite, edit::Edit, entry::Content};
use crate::{Tokens, transcript::Position};

/// Text is not evenly dense in tokens, so a clip is measured and tightened, this often at most.
const TRIES: usize = 6;
/// The least that a result keeps, in tokens.
const FLOOR: Tokens = Tokens(32);

struct Clippable {
    position: Position,
    tokens: Tokens,
    bytes: usize,
    text_tokens: Tokens,
    /// The bytes at the end that are pinned.
    tail: usize,
}

impl Ladder<'_> {
    /// `base` itself when no clip would make it smaller.
    pub fn clipped(&self, base: &Rewrite) -> Rewrite {
        let results = self.clippable(&base.checkpoint);
        if results.is_empty() || self.avoid.clips {
            return base.clone();
        }
        let clipped_to = |max_tokens: Tokens| {
            let mut checkpoint = Checkpoint::clone(&base.checkpoint);
            for result in &results {
                if result.tokens <= max_tokens {
                    continue;
                }
                let keep = (result.bytes as f64 * max_tokens.as_f64() / result.text_tokens.as_f64().max(1.0))
                    as usize;
                checkpoint.edits.insert(result.position, Edit::Clip(keep.max(2 * result.tail).max(1)));
            }
            self.freeze(checkpoint)
        };
        let smallest = clipped_to(FLOOR);
        if smallest.tokens() >= base.tokens() {
            return base.clone();
        }
        // Where the threshold would leave next to nothing of the results, they get half of what is free.
        let (limit, threshold) = (self.sizes.limit, self.sizes.usual_threshold);
        let goal = match smallest.tokens() {
            least if least + limit / 20 < threshold => threshold - Tokens(1),
            least => (least + limit) / 2,
        };
        let mut room = self.in_our_tokens(goal - smallest.tokens());
        for _ in 0..TRIES {
            let rewrite = clipped_to(fair_share(&results, room));
            if rewrite.tokens() <= goal {
                return rewrite;
            }
            let gained = rewrite.tokens() - smallest.tokens();
            room = Tokens(
                (room.as_f64() * 0.97 * (goal - smallest.tokens()).as_f64() / gained.as_f64().max(1.0))
                    as u64,
            );
        }
        smallest
    }

    /// What can be clipped in the newest rounds, smallest first.
    fn clippable(&self, checkpoint: &Checkpoint) -> Vec<Clippable> {
        let counter = &self.transcript.reader.counter;
        let newest =
            self.inventory().between(self.cut(checkpoint).unwrap_or_default(), self.transcript.end());
        let outputs =
            newest.iter().filter(|entry| entry.is_long_output() && entry.pin.is_none_or(|pin| pin.from > 0));
        let mut results = Vec::new();
        for entry in outputs {
            let has_media = matches!(entry.content, Content::Output { media: 1.., .. });
            results.push(Clippable {
                position: entry.position,
                tokens: entry.tokens,
                bytes: entry.text.len(),
                text_tokens: if has_media { counter.text(&entry.text) } else { entry.tokens },
                tail: entry.pinned_text().len(),
            });
        }
        results.sort_by_key(|result| result.tokens);
        results
    }
}

/// The largest size to which all can be cut and together take at most `room`.
fn fair_share(smallest_first: &[Clippable], mut room: Tokens) -> Tokens {
    for (done, result) in smallest_first.iter().enumerate() {
        let share = room / (smallest_first.len() - done) as u64;
        let wanted = result.tokens;
        if wanted > share {
            return share.max(FLOOR);
        }
        room -= wanted;
    }
    Tokens::MAX
}
