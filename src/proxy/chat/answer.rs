//! What the client is told: refusals, signals and our headers. Each request ends here.

use http::{HeaderName, HeaderValue, Response, StatusCode, header::RETRY_AFTER};

use super::{
    course::{Course, Plan},
    now,
    outgoing::Outgoing,
    rate::Limited,
};
use crate::{
    api::{self, Excess, Reason, Refusal},
    clients::Signal,
    compact::Rewrite,
    policy::{Denial, Guidance, Mode},
    proxy::{Body, respond},
    state::Record,
};

const INPUT_TOKENS: HeaderName = HeaderName::from_static("x-plimsoll-input-tokens");
const LIMIT: HeaderName = HeaderName::from_static("x-plimsoll-limit");
const CONVERSATION: HeaderName = HeaderName::from_static("x-plimsoll-conversation");
const OUTPUT_CAP: HeaderName = HeaderName::from_static("x-plimsoll-max-output-tokens");
/// Above any window that Codex assumes for a model, whatever the real one is.
const FULL_WINDOW: u64 = 1_100_000;

#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumCount)]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Forwarded,
    Compacted,
    Reapplied,
    Signalled,
    Rejected,
}

impl Course {
    /// Adds our headers to the provider's response.
    pub fn finish(&self, mut response: Response<Body>, sent: &Outgoing) -> Response<Body> {
        let (job, rewrite) = (&self.job, &sent.rewrite);
        if let Some(cap) = sent.lowered_cap {
            job.app.metrics.lowered_caps.inc();
            response.headers_mut().insert(OUTPUT_CAP, cap.into());
        }
        if rewrite.checkpoint.compacts() && response.status().is_success() {
            let whole = self.calibration().count(job.transcript.estimate_whole());
            job.app.metrics.saved_tokens.inc_by(whole.tokens.saturating_sub(rewrite.tokens()));
        }
        let action = match () {
            () if sent.compacted => Action::Compacted,
            () if rewrite.rewrites() => Action::Reapplied,
            () => Action::Forwarded,
        };
        self.conclude(response, action, rewrite)
    }

    /// Answers with a refusal or a signal.
    pub async fn turn_away(&mut self, plan: &Plan, denial: Denial) -> Response<Body> {
        let mut writes = self.lineage.visit(&self.job.transcript, true);
        let place = self.control_place(&plan.current.checkpoint);
        writes.extend(plan.changed.map(|control| (place.1, Record::Control(Box::new(control)))));
        writes.extend(
            matches!(denial, Denial::Signal(_)).then(|| self.handover_record(plan.decision.control, place)),
        );
        self.save(writes).await;
        self.refresh().await;
        self.note_plan(plan);
        self.note_own_time();

        let (response, action) = match denial {
            Denial::Signal(reason) if self.job.mode != Mode::Reject => {
                (self.signal(plan, reason), Action::Signalled)
            }
            // A made-up response is no way to refuse.
            Denial::Signal(reason) => {
                let is_final = self.job.signal != Some(Signal::Overflow);
                (self.refuse(plan, reason.unwrap_or(Reason::TooLong), is_final), Action::Rejected)
            }
            Denial::Refuse { reason, is_final } => (self.refuse(plan, reason, is_final), Action::Rejected),
        };
        let reason = response.headers().get(respond::REASON).and_then(|reason| reason.to_str().ok());
        let (conversation, tokens) = (self.lineage.seen.conversation, plan.current.tokens());
        tracing::info!(%conversation, model = ?self.job.model.name, tokens, reason, "{}", <&str>::from(action));
        self.conclude(response, action, &plan.current)
    }

    pub fn limited(&mut self, outgoing: &Outgoing, limited: Limited) -> Response<Body> {
        let mut response = respond::refuse(&self.job.app, self.job.call.endpoint.api, &limited.refusal);
        response.headers_mut().extend(limited.retry_after.map(|seconds| (RETRY_AFTER, seconds.into())));
        self.note_own_time();
        self.conclude(response, Action::Rejected, &outgoing.rewrite)
    }

    fn refuse(&self, plan: &Plan, reason: Reason, is_final: bool) -> Response<Body> {
        let mut refusal = self.refusal(plan, reason);
        if is_final {
            let quirks = self.job.client.quirks();
            (refusal.status, refusal.excess) = (quirks.final_status, None);
            refusal.guidance = quirks.final_text(refusal.guidance);
        }
        respond::refuse(&self.job.app, self.job.call.endpoint.api, &refusal)
    }

    fn signal(&self, plan: &Plan, reason: Option<Reason>) -> Response<Body> {
        let mut response = if self.job.signal == Some(Signal::FullWindow) {
            respond::whole(
                StatusCode::OK,
                "text/event-stream",
                api::full_window_stream(FULL_WINDOW.max(plan.current.tokens())),
            )
        } else {
            let mut refusal = self.refusal(plan, reason.unwrap_or(Reason::TooLong));
            let maximum = self.ladder(now()).sizes.threshold;
            refusal.excess = Some(Excess { input: plan.current.tokens(), maximum, output: None });
            respond::error(self.job.call.endpoint.api, &refusal)
        };
        response
            .headers_mut()
            .extend(reason.map(|reason| (respond::REASON, HeaderValue::from_static(reason.into()))));
        response
    }

    fn refusal(&self, plan: &Plan, reason: Reason) -> Refusal {
        let (job, now, count) = (&self.job, now(), plan.current.count);
        let (ladder, limit) = (self.ladder(now), self.limit_or_none(now));
        let (window, threshold) = (limit.window.tokens, ladder.sizes.threshold);
        let guidance = Guidance {
            reason,
            mode: job.mode,
            count,
            fixed: ladder.fixed_tokens(),
            limit,
            threshold,
            control: plan.decision.control,
            conversation: &self.lineage.seen.conversation,
            ollama: self.discovered.ollama,
            now,
        };
        let (maximum, output) = match reason {
            _ if count.tokens > window => (window, None),
            Reason::TooLong => (window, job.options.output_cap),
            _ => (threshold, None),
        };
        Refusal {
            excess: Some(Excess { input: count.tokens, maximum, output }),
            ..Refusal::new(reason, guidance.to_string())
        }
    }

    fn conclude(&self, mut response: Response<Body>, action: Action, rewrite: &Rewrite) -> Response<Body> {
        let (now, tokens, id) = (now(), rewrite.tokens(), self.lineage.seen.conversation);
        let limit = self.limit(now).map(|limit| limit.window.tokens);
        self.note_request(action, response.status(), tokens, limit, now);

        let headers = response.headers_mut();
        headers.insert(respond::ACTION, HeaderValue::from_static(action.into()));
        headers.insert(INPUT_TOKENS, tokens.into());
        if let Some(limit) = limit {
            headers.insert(LIMIT, limit.into());
        }
        if let Ok(id) = id.to_string().try_into() {
            headers.insert(CONVERSATION, id);
        }
        response
    }
}
