//! What a log's own usage says about requests that were never sent.
//!
//! Our counts are estimates, and a real cache misses for reasons that no log shows. Sizes and cache
//! misses are therefore taken from the log, so that a replay which changes nothing has the recorded bill.

use std::collections::HashMap;
use std::time::Duration;

use super::{Conversation, Step, contents::Contents};

/// The ratio of the provider's count to ours starts at 1, with the weight of this many tokens.
const PRIOR_TOKENS: u64 = 1000;
const SHORT_CACHE: Duration = Duration::from_secs(5 * 60);
const LONG_CACHE: Duration = Duration::from_secs(60 * 60);

/// Sizes are in the provider's tokens.
pub struct Baseline {
    /// The part of the first request that the log does not hold: the system prompt and the tools.
    pub system: u64,
    /// What the cache still holds after the history has been edited.
    pub cached_after_edit: u64,
    pub steps: Vec<StepBaseline>,
}

#[derive(Clone, Copy)]
pub struct StepBaseline {
    /// The index of the step whose history this one extends.
    pub previous: Option<usize>,
    pub follows_compaction: bool,
    /// The request's size, had the client never compacted.
    pub whole: u64,
    /// The size of the items that are new since the previous step.
    growth: u64,
    /// Our own count of those items.
    counted: u64,
    /// All growth so far, by the provider's count and by ours.
    compared: (u64, u64),
    cache: Cache,
}

#[derive(Clone, Copy)]
enum Cache {
    /// The cache held no history, and this much of the system prompt.
    Cold(u64),
    /// The cache held the previous request but for its last tokens. It may have held more than that request.
    Warm { missed: i64 },
}

impl Baseline {
    pub fn new(conversation: &Conversation, contents: &[Contents]) -> Self {
        let cache_life = if conversation.has_long_cache() { LONG_CACHE } else { SHORT_CACHE };
        let mut system = None;
        let mut steps: Vec<StepBaseline> = Vec::new();
        let mut step_ending_at = HashMap::new();
        for (index, step) in conversation.steps.iter().enumerate() {
            let mut previous = None;
            let mut counted = 0;
            let mut follows_compaction = false;
            for (id, item) in conversation.back_from(step.last_item) {
                previous = step_ending_at.get(&id).copied();
                if previous.is_some() {
                    break;
                }
                counted += contents.get(id).map_or(0, |contents| contents.tokens);
                follows_compaction |= item.is_last_compacted;
            }
            step_ending_at.insert(step.last_item, index);
            let system = *system.get_or_insert(step.usage.input.saturating_sub(counted));
            let mut baseline = StepBaseline {
                previous,
                follows_compaction,
                whole: step.usage.input,
                growth: 0,
                counted,
                compared: (PRIOR_TOKENS, PRIOR_TOKENS),
                cache: Cache::Cold(step.usage.cached),
            };
            if let Some(before) = previous.and_then(|at| conversation.steps.get(at).zip(steps.get(at))) {
                baseline.extend(step, before);
                baseline.cache = cache(step, before.0, follows_compaction, system, cache_life);
            }
            steps.push(baseline);
        }
        let system = system.unwrap_or(0);
        // Part of what a log lacks is in the first message, and so is lost with any edit. Misses show how much.
        let cached = conversation.steps.iter().map(|step| step.usage.cached);
        let cached_after_edit = cached.filter(|cached| (1..=system).contains(cached)).max().unwrap_or(system);
        Self { system, cached_after_edit, steps }
    }

    /// The size of the step's request with the whole history, and the cached part of that.
    pub fn uncompacted(&self, step: &StepBaseline) -> (u64, u64) {
        let previous = step.previous.and_then(|at| self.steps.get(at)).map_or(0, |previous| previous.whole);
        (step.whole, step.cached(previous, self.cached_after_edit).min(step.whole))
    }
}

impl StepBaseline {
    fn extend(&mut self, step: &Step, (before, baseline): (&Step, &Self)) {
        self.compared = baseline.compared;
        self.growth = self.scale(self.counted);
        if self.follows_compaction {
            self.whole = step.usage.input.max(baseline.whole + self.growth);
            return;
        }
        self.whole = step.usage.input + (baseline.whole - before.usage.input);
        // A request shrinks when reasoning is dropped or the client clears old results.
        if let Some(reported) = step.usage.input.checked_sub(before.usage.input) {
            self.growth = reported;
            self.compared = (self.compared.0 + reported, self.compared.1 + self.counted);
        }
    }

    /// The growth, where we count the new items as `tokens` in the form in which they were sent.
    pub fn growth_as_sent(&self, tokens: u64) -> u64 {
        (self.growth + self.scale(tokens)).saturating_sub(self.scale(self.counted))
    }

    /// The provider's count of history that we count as `tokens`.
    pub fn scale(&self, tokens: u64) -> u64 {
        (tokens as f64 * self.compared.0 as f64 / self.compared.1 as f64).round() as u64
    }

    /// The cached part of a request that extends one of size `previous`.
    pub fn cached(&self, previous: u64, cached_after_edit: u64) -> u64 {
        match self.cache {
            Cache::Cold(cached) => cached,
            Cache::Warm { missed } => previous.saturating_sub_signed(missed).max(cached_after_edit),
        }
    }
}

fn cache(step: &Step, before: &Step, follows_compaction: bool, system: u64, life: Duration) -> Cache {
    let cached = step.usage.cached;
    // The client's compaction broke its cache, so only the clock can say whether it would have lasted.
    if follows_compaction {
        let is_alive = step.time.saturating_sub(before.time) <= life;
        return if is_alive { Cache::Warm { missed: 0 } } else { Cache::Cold(cached.min(system)) };
    }
    if cached <= system {
        return Cache::Cold(cached);
    }
    Cache::Warm { missed: before.usage.input.cast_signed() - cached.cast_signed() }
}
