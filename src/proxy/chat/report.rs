//! What operators are told of a chat request: metrics, logs and its row in `status`.

use std::time::Instant;

use http::StatusCode;

use super::{
    answer::Action,
    course::{Course, Plan},
    job::Job,
};
use crate::{
    compact::Rewrite,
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
        let (model, series) = job.model.label(&metrics.models, status.is_success());
        series.requests[action as usize].of(&metrics.requests, &[api.into(), model, action.into()]).inc();
        match limit {
            Some(limit) => series
                .window_fill
                .of(&metrics.window_fill, &[model])
                .observe(tokens as f64 / limit.max(1) as f64),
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
        let (job, waited) = (&self.job, usize::from(self.waits > 0));
        let series = &job.model.series.added_latency[waited];
        let own = job.started.elapsed().saturating_sub(self.asking);
        series.of(&job.app.metrics.added_latency, &[["false", "true"][waited]]).observe(own.as_secs_f64());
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

    pub fn note_checkpoint(&self, plan: &Plan, rewrite: &Rewrite) {
        let Verdict::Forward { steps, .. } = &plan.decision.verdict else { return };
        let (metrics, conversation) = (&self.job.app.metrics, self.lineage.seen.conversation);
        let steps: Vec<&str> = steps.iter().map(<&str>::from).collect();
        metrics.checkpoints.inc_by(u64::from(!steps.is_empty()));
        steps.iter().for_each(|step| metrics.compaction_steps.with_label_values(&[step]).inc());
        let what =
            if steps.is_empty() { "dropped a checkpoint that is no longer needed" } else { "compacted" };
        tracing::info!(%conversation, model = ?self.job.model.name, steps = steps.join("+"), from = plan.current.tokens(), to = rewrite.tokens(), "{what}");
    }
}

#[derive(Clone, Copy, strum::IntoStaticStr, strum::EnumCount)]
pub enum StatusClass {
    #[strum(serialize = "2xx")]
    Success,
    #[strum(serialize = "3xx")]
    Redirect,
    #[strum(serialize = "429")]
    RateLimit,
    #[strum(serialize = "4xx")]
    ClientError,
    #[strum(serialize = "5xx")]
    ServerError,
}

pub fn note_response(job: &Job, status: StatusCode, sent: Instant) {
    let (metrics, series, upstream) = (&job.app.metrics, &job.model.series, &*job.call.upstream.name);
    let class = match status.as_u16() {
        ..300 => StatusClass::Success,
        300..400 => StatusClass::Redirect,
        429 => StatusClass::RateLimit,
        400..500 => StatusClass::ClientError,
        _ => StatusClass::ServerError,
    };
    series.upstream_responses[class as usize]
        .of(&metrics.upstream_responses, &[upstream, class.into()])
        .inc();
    series.upstream_latency.of(&metrics.upstream_latency, &[upstream]).observe(sent.elapsed().as_secs_f64());
}
