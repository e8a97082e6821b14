//! Each tenant's requests and input tokens a minute, on this replica.

use std::{num::NonZeroU32, sync::Arc};

use arc_swap::ArcSwapOption;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};

use super::job::Job;
use crate::{
    api::{Reason, Refusal},
    config::RateLimit,
    transcript::Fingerprint,
};

#[derive(Default)]
pub struct Rates {
    requests: Meter,
    tokens: Meter,
}

/// What tenants have used of one quota. It starts afresh only when a reload changes that quota.
#[derive(Default)]
struct Meter(ArcSwapOption<(NonZeroU32, DefaultKeyedRateLimiter<Fingerprint>)>);

pub struct Limited {
    pub refusal: Refusal,
    /// In seconds. None when waiting cannot help.
    pub retry_after: Option<u64>,
}

impl Rates {
    pub fn check(&self, job: &Job, tokens: u64) -> Result<(), Limited> {
        if job.call.config().rate_limit == RateLimit::default() {
            return Ok(());
        }
        // The quotas in force, not the request's own: those of a request from before a reload would
        // put the old meters back.
        let RateLimit { requests_per_minute, tokens_per_minute } = job.app.config().rate_limit;
        if let Some(quota) = tokens_per_minute.filter(|quota| tokens > quota.get().into()) {
            let guidance = format!(
                "this request has {tokens} tokens, and your whole quota is {quota} a minute, so waiting cannot help. \
                 Send less, or ask the operator to raise `rate_limit.tokens_per_minute`."
            );
            let refusal = Refusal {
                status: job.client.quirks().final_status,
                ..Refusal::new(Reason::QuotaTooSmall, guidance)
            };
            return Err(Limited { refusal, retry_after: None });
        }
        let tokens = u32::try_from(tokens).ok().and_then(NonZeroU32::new).unwrap_or(NonZeroU32::MIN);
        for (meter, quota, cost, what) in [
            (&self.requests, requests_per_minute, NonZeroU32::MIN, "requests"),
            (&self.tokens, tokens_per_minute, tokens, "tokens"),
        ] {
            if let Some(quota) = quota
                && let Err(seconds) = meter.take(quota, job.tenant, cost)
            {
                let guidance = format!(
                    "your rate limit of {quota} {what} a minute is reached. Try again in {seconds} s."
                );
                let refusal = Refusal::new(Reason::RateLimited, guidance);
                return Err(Limited { refusal, retry_after: Some(seconds) });
            }
        }
        Ok(())
    }

    /// Forgets the tenants whose quota is whole again.
    pub fn sweep(&self) {
        for meter in [&self.requests, &self.tokens] {
            if let Some((_, limiter)) = meter.0.load_full().as_deref() {
                limiter.retain_recent();
                limiter.shrink_to_fit();
            }
        }
    }
}

impl Meter {
    /// The error is the number of seconds until the tenant can afford `cost`.
    fn take(&self, quota: NonZeroU32, tenant: Fingerprint, cost: NonZeroU32) -> Result<(), u64> {
        loop {
            let current = self.0.load();
            if let Some((_, limiter)) = current.as_deref().filter(|(metered, _)| *metered == quota) {
                let Ok(Err(denied)) = limiter.check_key_n(&tenant, cost) else { return Ok(()) };
                return Err(denied.wait_time_from(limiter.clock().now()).as_secs() + 1);
            }
            let fresh = Arc::new((quota, RateLimiter::keyed(Quota::per_minute(quota))));
            self.0.compare_and_swap(&current, Some(fresh));
        }
    }
}
