//! The provider in a replay. It calls no model: it works out the usage that it would have reported.

use bytes::Bytes;

use super::{
    Usage,
    baseline::{Baseline, StepBaseline},
    meter::Meter,
    requests::prompt,
};
use plimsoll_core::{api::Api, count::Counter};

/// The request that the client made, of which the provider may see another form.
pub struct Asked<'a> {
    /// The index of its step.
    pub index: usize,
    pub step: &'a StepBaseline,
    pub counter: &'a Counter,
    pub body: &'a Bytes,
}

impl Asked<'_> {
    /// Whether `sent` has another prompt than the client's.
    pub fn differs_from(&self, sent: &Bytes) -> bool {
        !std::ptr::eq::<[u8]>(&**sent, &**self.body) && prompt(sent) != prompt(self.body)
    }
}

/// What a step's newest request came to, in the provider's tokens.
#[derive(Clone, Copy, Default)]
struct Sizes {
    sent: u64,
    /// All the re-read rounds in the client's history.
    rereads: u64,
    is_rewritten: bool,
}

pub struct SimulatedProvider<'a> {
    baseline: &'a Baseline,
    meter: Meter,
    /// One for each step so far. The last is the current step's.
    sizes: Vec<Sizes>,
    /// The prompt of the newest of those.
    answered: Bytes,
    /// The size of the re-read rounds that were added since then.
    just_reread: u64,
}

impl<'a> SimulatedProvider<'a> {
    pub fn new(api: Api, baseline: &'a Baseline) -> Self {
        Self { baseline, meter: Meter::new(api), sizes: Vec::new(), answered: Bytes::new(), just_reread: 0 }
    }

    /// `tokens` is our own count of a round that the current step has added.
    pub fn add_reread(&mut self, step: &StepBaseline, tokens: u64) {
        self.just_reread += step.scale(tokens);
    }

    /// The usage, without output, that `sent` would have. The cache is left as it is.
    pub fn usage(&mut self, asked: &Asked, sent: &Bytes) -> Usage {
        let Asked { index, step, counter, .. } = *asked;
        let (before_index, before) = self.before(asked);
        let is_resend = before_index == Some(index);
        let is_rewritten = asked.differs_from(sent);
        let follows_answered = before_index.is_some_and(|at| at + 1 == self.sizes.len());
        let prompt = prompt(sent);
        let added = if follows_answered { prompt.strip_prefix(&*self.answered) } else { None };
        let input = match added {
            _ if !is_rewritten => step.whole + before.rereads + self.just_reread,
            Some(added) if is_resend => before.sent + step.scale(self.meter.added(added, counter)),
            Some(added) => before.sent + step.growth_as_sent(self.meter.added(added, counter)),
            None => self.baseline.system + step.scale(self.meter.history(sent, counter)),
        };
        // A scaled count must not make a compacted request larger than the log says that the whole was.
        let input = input.min(step.whole + before.rereads + self.just_reread);
        let extends = added.is_some() || !(is_rewritten || before.is_rewritten);
        let after_edit = self.baseline.cached_after_edit;
        let held = if is_resend { before.sent } else { step.cached(before.sent, after_edit) };
        let cached = if extends { held } else { held.min(after_edit) };
        Usage { input, cached: cached.min(input), ..Usage::default() }
    }

    /// Gives the usage of a request that is answered, and keeps it in the cache.
    pub fn answer(&mut self, asked: &Asked, sent: &Bytes) -> Usage {
        let usage = self.usage(asked, sent);
        let rereads = self.before(asked).1.rereads + std::mem::take(&mut self.just_reread);
        self.sizes.truncate(asked.index);
        self.sizes.push(Sizes { sent: usage.input, rereads, is_rewritten: asked.differs_from(sent) });
        self.answered = prompt(sent);
        usage
    }

    /// The step of the request that this one follows, and its sizes. After a re-read it is the same step.
    fn before(&self, asked: &Asked) -> (Option<usize>, Sizes) {
        let before = if asked.index < self.sizes.len() { Some(asked.index) } else { asked.step.previous };
        (before, before.and_then(|at| self.sizes.get(at)).copied().unwrap_or_default())
    }
}
