//! Carrying a conversation's state across the client's own compaction.

use std::sync::Arc;

use super::{attempt, course::Course, now};
use crate::{
    compact::Checkpoint,
    policy::{Case, Cause, Control},
    state::{Handover, Record, Writes},
    transcript::{Fingerprint, Position},
};

impl Course {
    /// The record by which the client's next history will find this conversation.
    pub fn handover_record(
        &self,
        control: Control,
        control_at: (Position, Fingerprint),
    ) -> (Fingerprint, Record) {
        let (job, seen) = (&self.job, self.lineage.seen);
        let handover = Handover {
            seen,
            control,
            control_at,
            has_tools: job.transcript.has_tools(),
            signalled: !job.own_compaction,
        };
        (job.keys.session, Record::Handover(Some(Box::new(handover))))
    }

    /// A client that compacts of its own accord continues its turn too, with its cap and breaker.
    pub async fn hand_over_unasked(&self) {
        let (job, lineage) = (&self.job, &self.lineage);
        let is_linkable = job.keys.signalable && job.keys.has_session;
        if job.own_compaction
            && is_linkable
            && lineage.control_at.is_some()
            && lineage.handover.is_none()
            && job.transcript.has_tools()
        {
            let control = lineage.control.in_turn(lineage.turn(&job.transcript).1);
            let record = self.handover_record(control, lineage.control_place(&job.transcript, None));
            job.app.state.write([record].into_iter().collect(), now()).wait().await;
        }
    }

    /// Carries the state over to the client's first ordinary request since, and judges a signal by it.
    pub async fn take_over(&mut self) {
        let Some(handover) = self.lineage.handover.take() else { return };
        let (job, now) = (self.job.clone(), now());
        let transcript = &job.transcript;
        let (position, key) = handover.control_at;
        let replaced = transcript.prefix(position) != Some(key);
        let mut control = handover.control;
        let (mut place, mut writes) = (key, Writes::new());
        if replaced {
            control = control.continued_as(self.lineage.turn(transcript).1);
            place = transcript.whole().unwrap_or(key);
            // The client keeps the thinking in its last rounds, which was signed over the old history.
            if job.model.binds_thinking && job.mode.rewrites() {
                self.strip_thinking().await;
                // Its next compaction request leaves out the newest rounds, so it need not extend this one.
                let stripped = Arc::new(Checkpoint::default().stripping_before(transcript.end()));
                let opening = transcript.first_answer_end().filter(|end| *end < transcript.end());
                writes.extend(
                    opening.and_then(|end| Some((transcript.prefix(end)?, Record::Checkpoint(stripped)))),
                );
            }
        }
        if handover.signalled {
            let still_over = Case::is_over(&self.ladder(now), &self.current().await, true);
            let before = control.breaker;
            control.signal_ended(still_over, &job.call.config().breaker, now);
            let outcome = if still_over { Err(Cause::ClientStayedOver) } else { Ok(()) };
            attempt::note_end(self, "signal", outcome, [before, control.breaker]);
        }

        writes.extend(self.lineage.visit(transcript, false));
        writes.push((job.keys.session, Record::Handover(None)));
        writes.extend((replaced || handover.signalled).then(|| (place, Record::Control(Box::new(control)))));
        self.save(writes).await;
        self.refresh().await;
    }
}
