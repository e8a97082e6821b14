//! Each tenant's allowance of summary input for requests that extend nothing we have seen.
//!
//! A history whose start keeps changing is a new conversation each time, so no breaker or cap bounds it.

use std::time::Duration;

use dashmap::DashMap;

use crate::{Time, Tokens, transcript::Tenant};

/// The allowance holds this many of the tenant's largest windows.
pub const WINDOWS: u64 = 8;
/// It refills by one part in this many of the input that providers accept.
const REFILL: u64 = 4;
/// An account that has been idle for this long is forgotten, and so is full again.
const IDLE: Duration = Duration::from_hours(24);

/// Only tenants who have drawn on it have an account.
#[derive(Default)]
pub struct Allowances(DashMap<Tenant, Account, foldhash::fast::RandomState>);

#[derive(Default)]
struct Account {
    used: Tokens,
    largest_window: Tokens,
    /// The size of the last call that was refused. Less than this is as good as nothing.
    wanted: Tokens,
    touched: Time,
}

impl Account {
    fn left(&self, window: Tokens) -> Tokens {
        self.largest_window.max(window) * WINDOWS - self.used
    }
}

impl Allowances {
    pub fn is_spent(&self, tenant: Tenant, window: Tokens) -> bool {
        self.0.get(&tenant).is_some_and(|account| account.left(window) < account.wanted)
    }

    /// Returns false, and draws nothing, if too little is left.
    pub fn draw(&self, tenant: Tenant, tokens: Tokens, window: Tokens, now: Time) -> bool {
        let mut account = self.0.entry(tenant).or_default();
        account.largest_window = account.largest_window.max(window);
        account.touched = now;
        let has_enough = tokens <= account.left(window);
        account.wanted = if has_enough { Tokens::ZERO } else { tokens };
        if has_enough {
            account.used += tokens;
        }
        has_enough
    }

    pub fn accepted(&self, tenant: Tenant, input: Tokens, now: Time) {
        self.refill(tenant, input / REFILL, now);
    }

    pub fn refill(&self, tenant: Tenant, tokens: Tokens, now: Time) {
        if let Some(mut account) = self.0.get_mut(&tenant) {
            account.used -= tokens;
            account.touched = now;
        }
    }

    pub fn sweep(&self, now: Time) {
        self.0.retain(|_, account| account.used > Tokens::ZERO && now.since(account.touched) < IDLE);
    }
}
