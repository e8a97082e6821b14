//! Learning from one response. It outlives the request's body, so it holds only what it needs.

use std::sync::Arc;

use http::StatusCode;

use super::{course::Course, now, outgoing::Outgoing, profile::Profile};
use crate::{
    api::{Api, Usage, failure::Failure},
    policy::{Lessons, Sent},
    proxy::App,
    state::{Record, Seen, Writes},
    transcript::Fingerprint,
};

/// Below this the provider's framing outweighs the text, and a ratio says little.
const MIN_COMPARED: u64 = 200;

pub struct Learner {
    app: Arc<App>,
    pub api: Api,
    model: Arc<Profile>,
    accepted: bool,
    /// Where the request is remembered, if it is.
    whole: Option<Fingerprint>,
    route: Fingerprint,
    seen: Seen,
    /// As they were before this response.
    before: Lessons,
    sent: Sent,
    predicted: u64,
    usage: Usage,
    is_size: bool,
    pub failure: Option<Failure>,
    pub retried: bool,
}

impl Learner {
    pub fn new(course: &Course, outgoing: &Outgoing, status: StatusCode) -> Self {
        let (job, seen) = (&course.job, course.lineage.seen);
        Self {
            app: job.app.clone(),
            api: job.call.endpoint.api,
            model: job.model.clone(),
            accepted: status.is_success(),
            whole: job.transcript.whole().filter(|_| job.is_remembered()),
            route: job.keys.route,
            seen,
            before: seen.lessons,
            sent: Sent {
                ours: outgoing.rewrite.estimated,
                output_cap: outgoing.lowered_cap.or(job.options.output_cap),
                limit: course.limit(outgoing.decided),
                exact_text: job.transcript.reader.counter.exact_text(),
                truncates: course.discovered.ollama,
                partial: !job.rewritable,
            },
            predicted: outgoing.rewrite.tokens(),
            usage: Usage::default(),
            is_size: false,
            failure: None,
            retried: false,
        }
    }

    pub fn lessons(&self) -> Lessons {
        self.seen.lessons
    }

    pub fn has_usage(&self) -> bool {
        self.usage.input.is_some()
    }

    /// Usage is stored before the client sees the event, so that its next request finds it.
    pub fn read_usage(&mut self, event: &[u8]) {
        let known = self.usage.input;
        self.api.dialect().read_usage(event, &mut self.usage);
        self.usage = self.usage.credible();
        if let Some(input) = self.usage.input.filter(|_| self.usage.input != known && self.failure.is_none())
        {
            self.seen.lessons = self.before;
            self.is_size = self.seen.lessons.used(&self.sent, input);
            self.store(Writes::new());
        }
    }

    pub fn failed(&mut self, failure: Failure) {
        if self.failure.replace(failure).is_some() {
            return;
        }
        if let Failure::Overflow(overflow) = failure {
            self.seen.lessons = self.before;
            let stated = self.seen.lessons.overflowed(&self.sent, overflow, now());
            self.store(
                stated.map(|limit| (self.route, Record::Limit(Box::new(limit)))).into_iter().collect(),
            );
        }
    }

    fn store(&self, mut writes: Writes) {
        writes.extend(self.whole.map(|whole| (whole, Record::Seen(Box::new(self.seen)))));
        self.app.state.write(writes, now());
    }
}

impl Drop for Learner {
    fn drop(&mut self) {
        let (metrics, conversation) = (&self.app.metrics, self.seen.conversation);
        if let Some(failure) = self.failure {
            let (kind, outcome) = (<&str>::from(failure), if self.retried { "retried" } else { "returned" });
            metrics.provider_errors.with_label_values(&[kind, outcome]).inc();
            tracing::warn!(%conversation, kind, outcome, tokens = self.predicted, "the provider refused a request");
        }
        let Some(input) = self.usage.input else { return };
        let (model, series) = self.model.label(&metrics.models, self.accepted);
        series.input_tokens.of(&metrics.input_tokens, &[model]).inc_by(input);
        series.cached_tokens.of(&metrics.cached_tokens, &[model]).inc_by(self.usage.cached);
        if self.is_size && input >= MIN_COMPARED {
            let basis = usize::from(self.before.anchor.is_some());
            self.model.series.count_ratio[basis]
                .of(&metrics.count_ratio, &[self.api.into(), ["offline", "anchored"][basis]])
                .observe(self.predicted as f64 / input as f64);
        }
    }
}
