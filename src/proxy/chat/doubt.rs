//! Asking the provider for its own count, when ours may lie on either side of the limit.

use std::time::Instant;

use super::{
    course::{Course, Plan},
    side_call,
};
use crate::{
    compact::Rewrite,
    count::Estimate,
    policy::{Mode, Time, Verdict},
};

/// One for the request as it came, and one for each step of the ladder that an answer may lead to.
const MAX_COUNT_CALLS: usize = 4;

/// Before any usage, an estimate's bounds are trusted only this far from the limit. Asking is free.
const UNPROVEN_MARGIN: f64 = 1.5;

impl Course {
    /// The rewrite whose count may lie on either side of the limit.
    pub fn in_doubt<'a>(&self, plan: &'a Plan, now: Time) -> Option<&'a Rewrite> {
        let job = &self.job;
        let limit =
            self.limit(now).filter(|_| job.mode != Mode::Observe && !job.subscription)?.window.tokens as f64;
        let proven = self.lineage.seen.lessons.anchor.is_some() || job.transcript.reader.counter.exact_text();
        let margin = if proven { 1.0 } else { UNPROVEN_MARGIN };
        let straddles = |rewrite: &&Rewrite| {
            let Estimate { low, high, .. } = rewrite.count;
            low as f64 / margin <= limit
                && limit < high as f64 * margin
                && !self.counted.contains(&rewrite.estimated)
        };
        let chosen = match &plan.decision.verdict {
            Verdict::Forward { rewrite, .. } => Some(rewrite),
            _ => None,
        };
        [&plan.current]
            .into_iter()
            .chain(chosen)
            .find(straddles)
            .filter(|_| self.counted.len() < MAX_COUNT_CALLS)
    }

    /// Whether the plan's compaction fits by the count just made. Deciding afresh on that count
    /// could undo a step that an earlier one showed to be needed.
    pub fn confirm(&self, plan: &mut Plan, now: Time) -> bool {
        let Verdict::Forward { rewrite, .. } = &mut plan.decision.verdict else { return false };
        let ladder = self.ladder(now);
        rewrite.count = ladder.calibration.count_after_compaction(rewrite.estimated);
        rewrite.tokens() <= ladder.sizes.limit
    }

    pub async fn ask_provider(&mut self, rewrite: &Rewrite) {
        self.counted.push(rewrite.estimated);
        let asked = Instant::now();
        let counted = side_call::count(&self.job, rewrite).await;
        self.asking += asked.elapsed();
        if let Some(tokens) = counted {
            self.lineage.seen.lessons.counted(
                rewrite.estimated,
                self.job.transcript.reader.counter.exact_text(),
                tokens,
            );
        }
    }
}
