//! All that is known about one request so far, and the limit, count and ladder that follow from it.

use std::sync::Arc;

use super::{ChatRequest, Effects, decide::DecisionInput};
use crate::{
    Time,
    compact::{Checkpoint, Ladder, Rewrite, Sizes},
    conversation::{BreakerState, ConversationState, Found, Write},
    count::Calibration,
    limit::{Discovered, Limit, LimitSources},
    settings::Mode,
    transcript::{Position, Prefix},
};

#[derive(Clone)]
pub struct Context {
    pub request: Arc<ChatRequest>,
    pub state: ConversationState,
    pub discovered: Discovered,
    /// The breaker's state when an attempt that this request waited for failed.
    pub failed_in: Option<BreakerState>,
    /// The provider has refused this request for its length.
    pub overflowed: bool,
    /// The provider has been asked to count this request.
    pub asked_to_count: bool,
}

impl Context {
    pub fn new(request: Arc<ChatRequest>) -> Self {
        Self {
            discovered: Discovered { window: None, truncates: request.model.truncates },
            request,
            state: ConversationState::default(),
            failed_in: None,
            overflowed: false,
            asked_to_count: false,
        }
    }

    /// Takes newer records. This request's own feedback is kept, because it is the latest and may be
    /// stored nowhere.
    pub fn refresh(&mut self, found: Found) {
        let feedback = self.state.seen.feedback;
        self.state = ConversationState::new(found, &self.request.transcript, self.request.keys);
        self.state.seen.feedback = feedback;
    }

    /// Adds writes to the effects, unless the request is to leave no records.
    pub fn save(&self, writes: impl IntoIterator<Item = Write>, effects: &mut Effects) {
        if self.request.is_remembered() {
            effects.writes.extend(writes);
        }
    }

    pub fn limit(&self, now: Time) -> Option<Limit> {
        let sources = LimitSources {
            known: self.request.model.limits,
            requested: self.request.options.window,
            discovered: self.discovered,
            own: self.state.seen.feedback.limit,
            stated: self.state.stated,
        };
        sources.resolve(now)
    }

    pub fn calibration(&self) -> Calibration {
        // An earlier request's anchor says nothing of what the provider holds for this one.
        let is_comparable = self.request.rewritable || self.asked_to_count;
        let anchor = if is_comparable { self.state.seen.feedback.anchor } else { None };
        Calibration { anchor, cautious: self.discovered.truncates }
    }

    pub fn ladder(&self, now: Time) -> Ladder<'_> {
        self.ladder_for(self.limit(now).unwrap_or(Limit::NONE))
    }

    fn ladder_for(&self, limit: Limit) -> Ladder<'_> {
        let request = &*self.request;
        Ladder {
            transcript: &request.transcript,
            sizes: Sizes::new(
                limit.window,
                request.options.output_cap,
                request.settings.compaction.threshold,
            ),
            calibration: self.calibration(),
            binds_thinking: request.model.binds_thinking,
        }
    }

    pub fn decision_input<'a>(&'a self, current: &'a Rewrite, now: Time) -> DecisionInput<'a> {
        let limit = self.limit(now).unwrap_or(Limit::NONE);
        let mut input = DecisionInput {
            request: &self.request,
            ladder: self.ladder_for(limit),
            limit,
            current,
            summary: self.state.summary.as_ref(),
            limits: self.state.limits,
            turn_start: Position::START,
            running: self.state.seen.running || self.overflowed,
            failed_in: self.failed_in,
            now,
        };
        // Finding the turn passes over the history, and most requests do not need it.
        if self.state.limits_at.is_some() || input.is_over(current) {
            let (start, turn) = self.state.turn(&self.request.transcript);
            input.turn_start = start;
            input.limits = input.limits.in_turn(turn);
        }
        input
    }

    fn checkpoint_in_use(&self) -> Arc<Checkpoint> {
        let request = &self.request;
        let applies =
            (request.rewritable || request.options.resumes) && request.settings.mode != Mode::Observe;
        match &self.state.checkpoint {
            Some(checkpoint) if applies => checkpoint.clone(),
            _ => Arc::default(),
        }
    }

    /// The request with the checkpoint in use. This may parse and tokenize.
    pub fn current(&self) -> Rewrite {
        Rewrite::new(&self.request.transcript, self.checkpoint_in_use(), &self.calibration())
    }

    /// The same as [`Self::current`], if the item cache has all that it takes.
    pub fn current_if_cached(&self) -> Option<Rewrite> {
        Rewrite::remembered(&self.request.transcript, self.checkpoint_in_use(), &self.calibration())
    }

    /// Where to store the breaker, guard and cap of a request that has this checkpoint.
    pub fn limits_place(&self, checkpoint: &Checkpoint, now: Time) -> (Position, Prefix) {
        self.state.limits_place(&self.request.transcript, self.ladder(now).cut(checkpoint))
    }

    /// From now on, the thinking that the request holds is left out.
    pub fn strip_thinking(&mut self, effects: &mut Effects) {
        let transcript = &self.request.transcript;
        let stripped = self.state.checkpoint.take().unwrap_or_default().stripping_before(transcript.end());
        let write = self.state.set_checkpoint(Arc::new(stripped), transcript);
        self.save(write, effects);
    }
}
