//! Compacting for price: the budget, and whether the provider's cache has expired.

use std::{sync::LazyLock, time::Duration};

use regex::bytes::Regex;

use super::ChatRequest;
use crate::{Time, Tokens};

const DEFAULT_BUDGET: Tokens = Tokens(200_000);
/// The budget is this share of the size at which a model's price steps up, so that a request which goes
/// on while its summary is written stays under that size too.
const UNDER_PRICE_STEP: f64 = 0.92;
/// The life of a cache that a request marks and gives no life. No provider's is shorter.
const SHORTEST_LIFE: Duration = Duration::from_mins(5);
/// A request that says nothing is given the longest life that providers grant unasked.
const ASSUMED_LIFE: Duration = Duration::from_hours(1);
/// Inside a JSON string a quote is escaped, so no message's text can match this.
const CACHE_OPTIONS: &str = r#"(?-u)"(cache_control|cachePoint|prompt_cache_options)"\s*:\s*\{(?:[^{}]*?"ttl"\s*:\s*"(\w+)")?|"prompt_cache_retention"\s*:\s*"(\d\w+)""#;

/// The threshold that the settings ask for, in tokens.
pub fn budget(request: &ChatRequest) -> Option<Tokens> {
    let compaction = &request.settings.compaction;
    let for_price = || {
        let step = request.model.limits.listed.and_then(|model| model.price_step);
        step.map_or(DEFAULT_BUDGET, |step| step.scaled(UNDER_PRICE_STEP).min(DEFAULT_BUDGET))
    };
    compaction.budget.map(|size| Tokens(size.into())).or_else(|| compaction.economy.then(for_price))
}

/// `last_used` is when any request last used this history's cache. Where that is unknown, it has not expired.
pub fn cache_has_expired(request: &ChatRequest, last_used: Option<Time>, now: Time) -> bool {
    let idle = last_used.map(|last| now.since(last)).unwrap_or_default();
    request.settings.compaction.economy
        && idle > SHORTEST_LIFE
        && idle > cache_life(request.transcript.body())
}

fn cache_life(body: &[u8]) -> Duration {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(CACHE_OPTIONS).ok());
    let lives = PATTERN.iter().flat_map(|pattern| pattern.captures_iter(body)).map(|found| {
        match found.get(2).or(found.get(3)) {
            Some(ttl) => str::from_utf8(ttl.as_bytes())
                .ok()
                .and_then(|ttl| humantime::parse_duration(ttl).ok())
                .unwrap_or(ASSUMED_LIFE),
            None if found.get(1).is_some_and(|key| key.as_bytes() == b"prompt_cache_options") => ASSUMED_LIFE,
            None => SHORTEST_LIFE,
        }
    });
    lives.max().unwrap_or(ASSUMED_LIFE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_lives_as_long_as_the_requests_longest_mark_says() {
        for (body, minutes) in [
            (r#"{"a":{"cache_control":{"type":"ephemeral"}}}"#, 5),
            (
                r#"{"cache_control":{"type":"ephemeral"},"b":{"cache_control": {"type":"ephemeral","ttl":"1h"}}}"#,
                60,
            ),
            (r#"{"prompt_cache_options":{"ttl":"30m"}}"#, 30),
            (r#"{"prompt_cache_retention":"24h"}"#, 24 * 60),
            (r#"{"text":"\"cache_control\":{}"}"#, 60),
        ] {
            assert_eq!(cache_life(body.as_bytes()), Duration::from_mins(minutes), "{body}");
        }
    }
}
