//! What a plan sends, and the records that it leaves.

use std::sync::Arc;

use super::{
    attempt,
    course::{Course, Plan},
    job::Job,
    now,
};
use crate::{
    api::Reason,
    compact::{Checkpoint, Rewrite},
    policy::{Denial, Mode, Time, Verdict},
    state::{Record, Writes},
    transcript::{Fingerprint, Position},
};

/// What goes to the provider.
pub struct Outgoing {
    pub rewrite: Rewrite,
    pub lowered_cap: Option<u64>,
    pub decided: Time,
    /// It is a checkpoint's first use.
    pub compacted: bool,
}

impl Outgoing {
    pub fn is_same(&self, other: &Self) -> bool {
        (self.rewrite.estimated, self.rewrite.rewrites(), self.lowered_cap)
            == (other.rewrite.estimated, other.rewrite.rewrites(), other.lowered_cap)
            && (self.rewrite.checkpoint == other.rewrite.checkpoint || !self.rewrite.rewrites())
    }

    pub fn body(&self, job: &Job) -> Option<Vec<u8>> {
        let dialect = job.call.endpoint.api.dialect();
        let changes = self.lowered_cap.map(|cap| dialect.lower_output_cap(&job.transcript.fields(), cap));
        self.rewrite.body(&job.transcript, &changes.unwrap_or_default())
    }
}

impl Course {
    /// What the plan sends, or why it sends nothing.
    pub fn outgoing(&self, plan: &Plan) -> Result<Outgoing, Denial> {
        let Verdict::Forward { rewrite, steps, .. } = &plan.decision.verdict else {
            return Err(plan.denial());
        };
        let (job, limit) = (&self.job, self.limit_or_none(plan.decided));
        let requested = job.options.output_cap;
        if job.mode == Mode::Reject
            && requested.is_some_and(|requested| limit.rules_out_output(rewrite.count, requested))
        {
            let would_loop = job.compacts_when_refused() && !job.client.quirks().lowers_output_cap;
            return Err(Denial::Refuse { reason: Reason::TooLong, is_final: would_loop });
        }
        let lowered_cap =
            limit.lowered_output(rewrite.count, requested).filter(|_| job.mode.rewrites() && job.rewritable);
        Ok(Outgoing {
            rewrite: rewrite.clone(),
            lowered_cap,
            decided: plan.decided,
            compacted: !steps.is_empty(),
        })
    }

    /// Stores what the plan changes, before the provider sees it, and starts its background summary.
    pub async fn commit(&mut self, plan: &Plan, outgoing: &Outgoing) {
        let (transcript, rewrite) = (&self.job.transcript, &outgoing.rewrite);
        let mut writes = self.lineage.visit(transcript, false);
        if !rewrite.is_same(&plan.current) {
            writes.extend(self.checkpoint_record(rewrite.checkpoint.clone()));
            self.note_checkpoint(plan, rewrite);
        }
        writes.extend(
            plan.changed.map(|control| {
                (self.control_place(&rewrite.checkpoint).1, Record::Control(Box::new(control)))
            }),
        );
        self.note_plan(plan);
        self.hand_over_unasked().await;
        self.save(writes).await;
        if plan.changed.is_some() {
            self.refresh().await;
        }
        self.lineage.checkpoint = Some(rewrite.checkpoint.clone());
        if let Verdict::Forward { summarise: Some(cut), .. } = plan.decision.verdict {
            attempt::start_in_background(self, rewrite.clone(), cut);
        }
    }

    pub async fn strip_thinking(&mut self) {
        let in_use = self.lineage.checkpoint.take().unwrap_or_default();
        let stripped = Arc::new(in_use.stripping_before(self.job.transcript.end()));
        self.lineage.checkpoint = Some(stripped.clone());
        self.save(self.checkpoint_record(stripped).into_iter().collect()).await;
    }

    pub fn control_place(&self, checkpoint: &Checkpoint) -> (Position, Fingerprint) {
        self.lineage.control_place(&self.job.transcript, self.ladder(now()).cut(checkpoint))
    }

    fn checkpoint_record(&self, checkpoint: Arc<Checkpoint>) -> Option<(Fingerprint, Record)> {
        Some((self.job.transcript.whole()?, Record::Checkpoint(checkpoint)))
    }

    /// Waits for the shared store only for records that another replica must not miss.
    pub async fn save(&self, writes: Writes) {
        if self.job.is_remembered() {
            let is_routine =
                writes.iter().all(|(_, record)| matches!(record, Record::Seen(_) | Record::Heir(_)));
            let saved = self.job.app.state.write(writes, now());
            if !is_routine {
                saved.wait().await;
            }
        }
    }
}
