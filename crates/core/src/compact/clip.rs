//! Step 3: cut the middle out of the largest tool results in the newest rounds, and out of a
//! paste that we refused and that the user has since written past.

use super::{Checkpoint, Ladder, Rewrite, edit::Edit, prune::is_long, text};
use crate::{
    Tokens,
    api::{Part, Role},
    transcript::Position,
};

/// Text is not evenly dense in tokens, so a clip is measured and tightened, this often at most.
const TRIES: usize = 6;
/// The least that a result keeps, in tokens.
const FLOOR: Tokens = Tokens(32);

struct Clippable {
    position: Position,
    tokens: Tokens,
    bytes: usize,
    text_tokens: Tokens,
    /// What it keeps however much room there is.
    most: Tokens,
}

impl Ladder<'_> {
    /// `base` itself when no clip would make it smaller.
    pub fn clipped(&self, base: &Rewrite, turn_start: Position) -> Rewrite {
        let results = self.clippable(&base.checkpoint, turn_start);
        let clipped_to = |max_tokens: Tokens| {
            let mut checkpoint = Checkpoint::clone(&base.checkpoint);
            for result in &results {
                let max_tokens = max_tokens.min(result.most);
                if result.tokens <= max_tokens {
                    continue;
                }
                let keep = (result.bytes as f64 * max_tokens.as_f64() / result.text_tokens.as_f64().max(1.0))
                    as usize;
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
    fn clippable(&self, checkpoint: &Checkpoint, turn_start: Position) -> Vec<Clippable> {
        let (cut, reader) = (self.cut(checkpoint).unwrap_or_default(), &self.transcript.reader);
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
                        (text.len(), if has_media { reader.counter.text(&text) } else { tokens }, Tokens::MAX)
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
fn fair_share(smallest_first: &[Clippable], mut room: Tokens) -> Tokens {
    for (done, result) in smallest_first.iter().enumerate() {
        let share = room / (smallest_first.len() - done) as u64;
        let wanted = result.tokens.min(result.most);
        if wanted > share {
            return share.max(FLOOR);
        }
        room -= wanted;
    }
    Tokens::MAX
}
