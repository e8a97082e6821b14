//! A request on its way to the provider.

use super::{Outcome, SummaryAttempt, UsageRecorder, context::Context, decide::Candidate};
use crate::{Time, Tokens, api::failure::Failure, compact::Rewrite};

pub struct Outgoing {
    /// None when the client's own bytes are to be sent.
    pub body: Option<Vec<u8>>,
    pub recorder: Box<UsageRecorder>,
    /// An attempt to start now and not wait for, unless the conversation has one running.
    pub background: Option<Box<SummaryAttempt>>,
}

/// What the exchange remembers of the request that it last sent.
#[derive(Clone)]
pub(super) struct LastSent {
    pub rewrite: Rewrite,
    pub lowered_cap: Option<Tokens>,
    /// The request is its checkpoint's first use.
    pub compacted: bool,
    /// The status of the response, once there is one.
    pub status: u16,
    pub failure: Option<Failure>,
}

impl LastSent {
    pub fn new(context: &Context, candidate: &Candidate, now: Time) -> Self {
        let request = &context.request;
        let rewrite = candidate.rewrite.clone();
        let lowered_cap = match context.limit(now) {
            Some(limit) if request.may_change() => {
                // What could not be compacted has only the room that is left.
                let room = (limit.window.tokens - rewrite.count.low).min(limit.window.tokens / 4);
                let cap = limit.lowered_output(rewrite.count, request.options.output_cap);
                cap.map(|cap| cap.max(request.least_output().min(room)))
            }
            _ => None,
        };
        Self { rewrite, lowered_cap, compacted: !candidate.steps.is_empty(), status: 0, failure: None }
    }

    pub fn outgoing(&self, context: &Context, now: Time) -> Outgoing {
        Outgoing {
            body: context.request.body(&self.rewrite, self.lowered_cap),
            recorder: Box::new(UsageRecorder::new(context, &self.rewrite, self.lowered_cap, now)),
            background: None,
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        let shape = |sent: &Self| (sent.rewrite.estimated, sent.rewrite.rewrites(), sent.lowered_cap);
        shape(self) == shape(other)
            && (self.rewrite.checkpoint == other.rewrite.checkpoint || !self.rewrite.rewrites())
    }

    pub fn outcome(&self) -> Outcome {
        if self.compacted {
            Outcome::Compacted
        } else if self.rewrite.rewrites() {
            Outcome::Reapplied
        } else {
            Outcome::Forwarded
        }
    }
}
