//! Each tenant's requests and input tokens a minute, on this replica.

use std::{
    num::NonZeroU32,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use dashmap::DashMap;

use crate::{Time, Tokens, settings::RateLimit, transcript::Tenant};

const MINUTE: Duration = Duration::from_mins(1);

/// The quotas are held here and not in each request's settings, because a request from before a
/// reload would otherwise put the old ones back.
#[derive(Default)]
pub struct Quotas {
    /// Zero stands for no quota.
    requests_per_minute: AtomicU32,
    tokens_per_minute: AtomicU32,
    accounts: DashMap<Tenant, Account, foldhash::fast::RandomState>,
}

/// Its text is the guidance for the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OverQuota {
    /// The request alone has more tokens than a minute's quota, so waiting cannot help.
    #[error(
        "this request has {tokens} tokens, and your whole quota is {quota} a minute, so waiting cannot help. \
         Send less, or ask the operator to raise `rate_limit.tokens_per_minute`."
    )]
    TooSmall { tokens: Tokens, quota: u32 },
    #[error("your rate limit of {quota} {unit} a minute is reached. Try again in {seconds} s.")]
    Wait { quota: u32, unit: &'static str, seconds: u64 },
}

#[derive(Clone, Copy, Default)]
struct Account {
    requests: Bucket,
    tokens: Bucket,
}

/// What has been used of one quota. It drains by the whole quota in a minute.
#[derive(Clone, Copy, Default)]
struct Bucket {
    quota: u32,
    used: f64,
    drained_at: Time,
}

impl Quotas {
    pub fn configure(&self, limit: RateLimit) {
        self.requests_per_minute.store(limit.requests_per_minute.map_or(0, NonZeroU32::get), Relaxed);
        self.tokens_per_minute.store(limit.tokens_per_minute.map_or(0, NonZeroU32::get), Relaxed);
    }

    /// Charges one request of this size, or nothing if either quota refuses it.
    pub fn charge(&self, tenant: Tenant, tokens: Tokens, now: Time) -> Result<(), OverQuota> {
        let request_quota = self.requests_per_minute.load(Relaxed);
        let token_quota = self.tokens_per_minute.load(Relaxed);
        if request_quota == 0 && token_quota == 0 {
            return Ok(());
        }
        if token_quota > 0 && tokens > Tokens(token_quota.into()) {
            return Err(OverQuota::TooSmall { tokens, quota: token_quota });
        }
        let mut account = self.accounts.entry(tenant).or_default();
        account.requests.drain(request_quota, now);
        account.tokens.drain(token_quota, now);
        *account = Account {
            requests: account.requests.with(1.0, "requests")?,
            tokens: account.tokens.with(tokens.as_f64(), "tokens")?,
        };
        Ok(())
    }

    /// Charges tokens that have been spent already. The tenant may go into debt, and must then wait longer.
    pub(crate) fn add_tokens(&self, tenant: Tenant, tokens: Tokens, now: Time) {
        let quota = self.tokens_per_minute.load(Relaxed);
        if quota > 0 {
            let bucket = &mut self.accounts.entry(tenant).or_default().tokens;
            bucket.drain(quota, now);
            bucket.used += tokens.as_f64();
        }
    }

    /// Forgets the tenants whose quotas are whole again.
    pub fn sweep(&self, now: Time) {
        self.accounts.retain(|_, account| {
            [&mut account.requests, &mut account.tokens].into_iter().any(|bucket| {
                bucket.drain(bucket.quota, now);
                bucket.quota > 0 && bucket.used > 0.0
            })
        });
        self.accounts.shrink_to_fit();
    }
}

impl Bucket {
    /// A changed quota starts afresh. A clock that steps back drains nothing, and blocks no one.
    fn drain(&mut self, quota: u32, now: Time) {
        let drained = f64::from(quota) * now.since(self.drained_at).div_duration_f64(MINUTE);
        let used = if quota == self.quota { (self.used - drained).max(0.0) } else { 0.0 };
        *self = Self { quota, used, drained_at: now };
    }

    fn with(self, cost: f64, unit: &'static str) -> Result<Self, OverQuota> {
        let quota = self.quota;
        let excess = self.used + cost - f64::from(quota);
        if quota > 0 && excess > 0.0 {
            let seconds = (excess / f64::from(quota) * MINUTE.as_secs_f64()) as u64 + 1;
            return Err(OverQuota::Wait { quota, unit, seconds });
        }
        Ok(Self { used: self.used + cost, ..self })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_steps_back_delays_no_one_past_the_stated_wait() {
        let quotas = Quotas::default();
        quotas.configure(RateLimit { requests_per_minute: NonZeroU32::new(1), tokens_per_minute: None });
        let charge =
            |seconds| quotas.charge(Tenant::default(), Tokens(1), Time(0) + Duration::from_secs(seconds));
        assert_eq!(charge(5_000), Ok(()));
        assert_eq!(charge(100), Err(OverQuota::Wait { quota: 1, unit: "requests", seconds: 61 }));
        assert_eq!(charge(161), Ok(()));
    }
}
