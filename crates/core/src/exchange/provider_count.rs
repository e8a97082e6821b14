//! Asking the provider for its own count, when ours may lie on either side of the limit.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    ChatRequest, Effects, Report,
    context::Context,
    decide::{Choice, Decision},
};
use crate::{
    Time, Tokens,
    compact::Rewrite,
    count::{self, Estimate},
};

/// One for the request as it came, and one for each step of the ladder that an answer may lead to.
const MAX_COUNT_CALLS: usize = 4;
/// Before any usage, an estimate's bounds are widened by this factor, because asking is free.
const UNPROVEN_MARGIN: f64 = 1.5;

/// A request to count.
pub struct CountCall {
    request: Arc<ChatRequest>,
    rewrite: Rewrite,
}

impl CountCall {
    /// The request that is to be counted, as it would be sent.
    pub fn counted_body(&self) -> Bytes {
        self.request
            .body(&self.rewrite, None)
            .map_or_else(|| self.request.transcript.body().clone(), Bytes::from)
    }

    /// The path and body of the call, given the client's path. None if the API has no such call.
    pub fn path_and_body(&self, path: &str) -> Option<(String, Vec<u8>)> {
        let ChatRequest { endpoint, transcript, .. } = &*self.request;
        let history = self.rewrite.history(transcript);
        let fields = transcript.fields_with(history.as_deref());
        endpoint.api.dialect().count_call(path.trim_end_matches('/'), endpoint, &fields)
    }
}

/// The count calls of one exchange.
#[derive(Default)]
pub struct ProviderCounts {
    /// Our own count of each rewrite that the provider was asked about.
    asked: Vec<Estimate>,
    /// The decision whose new compaction is being counted, and the request without that compaction.
    pending: Option<Box<(Rewrite, Decision)>>,
}

impl ProviderCounts {
    /// Gives the decision back if it can stand, and otherwise the call that must come first.
    pub fn check(
        &mut self,
        context: &Context,
        current: &Rewrite,
        decision: Decision,
        now: Time,
    ) -> Result<Decision, CountCall> {
        let Some(rewrite) = self.in_doubt(context, current, &decision, now).cloned() else {
            return Ok(decision);
        };
        self.asked.push(rewrite.estimated);
        if !rewrite.is_same(current) {
            self.pending = Some(Box::new((current.clone(), decision)));
        }
        Err(CountCall { request: context.request.clone(), rewrite })
    }

    /// Takes the provider's answer. Returns the pending decision if its compaction fits by the new count,
    /// because deciding afresh could undo a step that an earlier count showed to be needed.
    pub fn answered(
        &mut self,
        context: &mut Context,
        tokens: Option<Tokens>,
        now: Time,
        effects: &mut Effects,
    ) -> Option<(Rewrite, Decision)> {
        let estimated = *self.asked.last()?;
        let tokens = tokens.filter(|tokens| count::is_plausible(estimated, *tokens));
        context.asked_to_count = true;
        effects.report(Report::CountCall { succeeded: tokens.is_some() });
        if let Some(tokens) = tokens {
            context.state.seen.feedback.counted(
                estimated,
                context.request.model.counter.exact_text(),
                tokens,
            );
        }
        let (current, mut decision) = *self.pending.take()?;
        let Choice::Send { candidate, .. } = &mut decision.choice else { return None };
        let ladder = context.ladder(now);
        candidate.rewrite.count = ladder.calibration.count_after_compaction(candidate.rewrite.estimated);
        (candidate.tokens() <= ladder.sizes.limit).then_some((current, decision))
    }

    fn in_doubt<'a>(
        &self,
        context: &Context,
        current: &'a Rewrite,
        decision: &'a Decision,
        now: Time,
    ) -> Option<&'a Rewrite> {
        let request = &context.request;
        let may_ask = !request.subscription && request.api().dialect().can_count(&request.endpoint);
        if !may_ask || self.asked.len() >= MAX_COUNT_CALLS {
            return None;
        }
        let limit = context.limit(now)?.window.tokens.as_f64();
        let proven =
            context.state.seen.feedback.anchor.is_some() || context.request.model.counter.exact_text();
        let margin = if proven { 1.0 } else { UNPROVEN_MARGIN };
        let straddles = |rewrite: &&Rewrite| {
            let Estimate { low, high, .. } = rewrite.count;
            low.as_f64() / margin <= limit
                && limit < high.as_f64() * margin
                && !self.asked.contains(&rewrite.estimated)
        };
        let chosen = match &decision.choice {
            Choice::Send { candidate, .. } => Some(&candidate.rewrite),
            _ => None,
        };
        [current].into_iter().chain(chosen).find(straddles)
    }
}
