//! Learning from one response. A response outlives its request's body, so this holds none of the body.

use super::{Effects, Report, context::Context};
use crate::{
    Time, Tokens,
    api::{Api, Usage, failure::Failure},
    compact::Rewrite,
    conversation::{ConversationId, ProviderFeedback, Record, Route, Seen, SentRequest, Write, Writes},
    transcript::Prefix,
};

/// Below this size the provider's framing outweighs the text, and a ratio says little.
const MIN_COMPARED: Tokens = Tokens(200);

pub struct UsageRecorder {
    pub(super) api: Api,
    /// An overflow that comes inside a stream could be mended, so the stream's opening is worth holding.
    pub(super) holds_opening: bool,
    /// The key under which the request is remembered, if it is.
    whole: Option<Prefix>,
    route: Route,
    seen: Seen,
    /// The feedback as it was before this response.
    before: ProviderFeedback,
    sent: SentRequest,
    pub(super) predicted: Tokens,
    usage: Usage,
    /// The usage can be the size of what was sent.
    is_size: bool,
    pub(super) failure: Option<Failure>,
}

impl UsageRecorder {
    pub(super) fn new(context: &Context, rewrite: &Rewrite, lowered_cap: Option<Tokens>, now: Time) -> Self {
        let request = &*context.request;
        let seen = context.state.seen;
        let can_mend =
            || (request.may_change() && request.transcript.has_answer()) || request.compacts_when_refused();
        Self {
            api: request.api(),
            holds_opening: request.api().format().overflows_in_stream && can_mend(),
            whole: if request.is_remembered() { request.transcript.whole() } else { None },
            route: request.keys.route,
            seen,
            before: seen.feedback,
            sent: SentRequest {
                estimated: rewrite.estimated,
                output_cap: lowered_cap.or(request.options.output_cap),
                limit: context.limit(now),
                exact_text: request.model.counter.exact_text(),
                truncates: context.discovered.truncates,
                partial: !request.rewritable,
            },
            predicted: rewrite.tokens(),
            usage: Usage::default(),
            is_size: false,
            failure: None,
        }
    }

    pub fn conversation(&self) -> ConversationId {
        self.seen.conversation
    }

    pub(super) fn feedback(&self) -> ProviderFeedback {
        self.seen.feedback
    }

    pub(super) fn has_usage(&self) -> bool {
        self.usage.input.is_some()
    }

    pub(super) fn read_usage(&mut self, event: &[u8], writes: &mut Writes) {
        let known = self.usage.input;
        self.api.dialect().read_usage(event, &mut self.usage);
        self.usage = self.usage.credible();
        if let Some(input) = self.usage.input
            && self.usage.input != known
            && self.failure.is_none()
        {
            self.seen.feedback = self.before;
            self.is_size = self.seen.feedback.used(&self.sent, input);
            self.store(writes);
        }
    }

    /// Only the first failure counts.
    pub(super) fn failed(&mut self, failure: Failure, now: Time, writes: &mut Writes) {
        if self.failure.is_some() {
            return;
        }
        self.failure = Some(failure);
        if let Failure::Overflow(overflow) = failure {
            self.seen.feedback = self.before;
            if let Some(stated) = self.seen.feedback.overflowed(&self.sent, overflow, now) {
                writes.push(Write::put(self.route, Record::Limit(Box::new(stated))));
            }
            self.store(writes);
        }
    }

    pub(super) fn report(&self, accepted: bool, effects: &mut Effects) {
        let Some(input) = self.usage.input else { return };
        effects.report(Report::Usage { usage: self.usage, accepted });
        if self.is_size && input >= MIN_COMPARED {
            effects.report(Report::CountRatio {
                ratio: self.predicted.share_of(input),
                anchored: self.before.anchor.is_some(),
            });
        }
    }

    fn store(&self, writes: &mut Writes) {
        writes.extend(self.whole.map(|whole| Write::put(whole, Record::Seen(Box::new(self.seen)))));
    }
}
