//! Meeting a provider's limit on a body's bytes or its number of images, by removing the oldest media.

use super::{Checkpoint, Ladder, Rewrite};
use crate::{limit::BodyLimit, transcript::Position};

impl Ladder<'_> {
    /// Gets down to half the limit if that leaves the newest media, so that the next requests keep their
    /// cache. Returns `base` itself if removing all but the newest media would not meet the limit.
    pub fn without_old_media(&self, base: &Rewrite, limit: BodyLimit) -> Rewrite {
        let with_media = self.transcript.history().iter().filter(|item| item.info.media > 0);
        let starts: Vec<Position> =
            with_media.map(|item| item.start).filter(|start| *start > base.checkpoint.media_before).collect();
        let keeping_from = |start: &Position| {
            self.freeze(Checkpoint { media_before: *start, ..Checkpoint::clone(&base.checkpoint) })
        };
        let half = BodyLimit {
            bytes: limit.bytes.map(|bytes| bytes / 2),
            images: limit.images.map(|images| images / 2),
        };
        let enough = starts.partition_point(|start| keeping_from(start).exceeds(self.transcript, half));
        match starts.get(enough).or(starts.last()).map(keeping_from) {
            Some(rewrite) if !rewrite.exceeds(self.transcript, limit) => rewrite,
            _ => base.clone(),
        }
    }
}
