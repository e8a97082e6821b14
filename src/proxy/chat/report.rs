//! What operators are told of a chat request: metrics, logs and its row in `status`.

use std::time::Instant;

use http::StatusCode;

use super::{
    answer::Action,
    course::{Course, Plan},
    job::Job,
};
use crate::{
    compact::Draft,
    policy::{Time, Verdict},
    state::Status,
};

impl Course {
    /// Each request is counted here once, as it ends.
    pub fn note_request(
        &self,
        action: Action,
        status: StatusCode,
        tokens: u64,
        limit: Option<u64>,
        now: Time,
    ) {
        let job = &self.job;
        let (metrics, api, id) = (&job.app.metrics, job.call.endpoint.api, self.lineage.seen.conversation);
        let model = job.model.label(&metrics.models, status.is_success());
        metrics.requests.with_label_values(&[api.into(), model, action.into()]).inc();
        match limit {
            Some(limit) => {
                metrics.window_fill.with_label_values(&[model]).observe(tokens as f64 / limit.max(1) as f64)
            }
            None => metrics.unlimited.inc(),
        }
        let status = status.as_u16();
        tracing::debug!(conversation = %id, api = <&str>::from(api), action = <&str>::from(action), tokens, limit, status, "request");
        if job.is_remembered() {
            let control_key =
                self.lineage.control_at.and_then(|(position, _)| job.transcript.prefix(position));
            let status = Status {
                id,
                api,
                client: job.client,
                model: job.model.name.clone(),
                tokens,
                limit,
                requests: 1,
                checkpoints: u64::from(action == Action::Compacted),
                control_key,
            };
            job.app.state.note(Box::new(status), now);
        }
    }

    /// Only the first call counts: a later one follows a provider's error, and would include its time.
    pub fn note_own_time(&mut self) {
        if std::mem::replace(&mut self.timed, true) {
            return;
        }
        let waited = if self.waits > 0 { "true" } else { "false" };
        let own = self.job.started.elapsed().saturating_sub(self.asking);
        self.job.app.metrics.added_latency.with_label_values(&[waited]).observe(own.as_secs_f64());
    }

    pub fn note_plan(&self, plan: &Plan) {
        let (metrics, conversation, tokens) =
            (&self.job.app.metrics, self.lineage.seen.conversation, plan.current.tokens());
        if let Some(hold) = plan.decision.hold {
            metrics.holds.with_label_values(&[<&str>::from(hold)]).inc();
        }
        if let Some(decision) = plan.not_taken {
            metrics.observed.with_label_values(&[decision]).inc();
            tracing::info!(%conversation, model = ?self.job.model.name, tokens, decision, "observed, and forwarded unchanged");
        }
    }

    pub fn note_checkpoint(&self, plan: &Plan, draft: &Draft) {
        let Verdict::Forward { steps, .. } = &plan.decision.verdict else { return };
        let (metrics, conversation) = (&self.job.app.metrics, self.lineage.seen.conversation);
        let steps: Vec<&str> = steps.iter().map(<&str>::from).collect();
        metrics.checkpoints.inc_by(u64::from(!steps.is_empty()));
        steps.iter().for_each(|step| metrics.compaction_steps.with_label_values(&[step]).inc());
        let what =
            if steps.is_empty() { "dropped a checkpoint that is no longer needed" } else { "compacted" };
        tracing::info!(%conversation, model = ?self.job.model.name, steps = steps.join("+"), from = plan.current.tokens(), to = draft.tokens(), "{what}");
    }
}

pub fn note_response(job: &Job, status: StatusCode, sent: Instant) {
    let (metrics, upstream) = (&job.app.metrics, &*job.call.upstream.name);
    let class = match status.as_u16() {
        ..300 => "2xx",
        300..400 => "3xx",
        429 => "429",
        400..500 => "4xx",
        _ => "5xx",
    };
    metrics.upstream_responses.with_label_values(&[upstream, class]).inc();
    metrics.upstream_latency.with_label_values(&[upstream]).observe(sent.elapsed().as_secs_f64());
}
