//! The register of running summary attempts. A conversation has one at a time, which its requests share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use plimsoll_core::{exchange::AttemptOutcome, transcript::Prefix};
use tokio::{sync::watch, time::timeout};

/// An abandoned attempt runs on this long, so that a client that timed out and resends can join it.
const GRACE: Duration = Duration::from_secs(10);

type Register = Mutex<HashMap<Prefix, Arc<Attempt>>>;

/// Each running attempt, under a prefix that all its conversation's requests have.
#[derive(Default)]
pub struct Attempts(Arc<Register>);

struct Attempt {
    waiters: watch::Sender<usize>,
    background: bool,
    outcome: watch::Sender<Option<AttemptOutcome>>,
}

/// A request's interest in an attempt, which ends when this is dropped.
pub struct Waiter(Arc<Attempt>);

/// The right to make an attempt. Dropping it frees the conversation and wakes the waiters, who are told
/// that it was aborted unless it was finished.
pub struct Permit {
    register: Arc<Register>,
    key: Prefix,
    attempt: Arc<Attempt>,
    outcome: AttemptOutcome,
}

impl Attempts {
    /// Joins the attempt that runs under a prefix in `chain`. If there is none, registers one under `key`
    /// and returns its permit too.
    pub fn join(&self, chain: &[Prefix], key: Prefix, background: bool) -> (Waiter, Option<Permit>) {
        let mut running = lock(&self.0);
        let mut permit = None;
        let found = chain.iter().rev().find_map(|prefix| running.get(prefix)).cloned();
        let attempt = found.unwrap_or_else(|| {
            let attempt = Arc::new(Attempt {
                waiters: watch::Sender::new(0),
                background,
                outcome: watch::Sender::new(None),
            });
            running.insert(key, attempt.clone());
            permit = Some(Permit {
                register: self.0.clone(),
                key,
                attempt: attempt.clone(),
                outcome: AttemptOutcome::Aborted,
            });
            attempt
        });
        attempt.waiters.send_modify(|waiters| *waiters += 1);
        (Waiter(attempt), permit)
    }
}

impl Waiter {
    pub async fn outcome(self) -> AttemptOutcome {
        let mut outcome = self.0.outcome.subscribe();
        let ended = outcome.wait_for(Option::is_some).await;
        ended.ok().and_then(|outcome| *outcome).unwrap_or(AttemptOutcome::Aborted)
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.0.waiters.send_modify(|waiters| *waiters -= 1);
    }
}

impl Permit {
    pub fn finish(mut self, outcome: AttemptOutcome) {
        self.outcome = outcome;
    }

    pub fn has_waiters(&self) -> bool {
        *self.attempt.waiters.borrow() > 0
    }

    pub fn is_abandoned(&self) -> bool {
        !self.attempt.background && !self.has_waiters()
    }

    /// Resolves once the attempt has been abandoned for the whole grace period.
    pub async fn abandoned_for_good(&self) {
        if self.attempt.background {
            return std::future::pending().await;
        }
        let mut waiters = self.attempt.waiters.subscribe();
        while waiters.wait_for(|waiters| *waiters == 0).await.is_ok() {
            if timeout(GRACE, waiters.changed()).await.is_err() {
                return;
            }
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        lock(&self.register).remove(&self.key);
        self.attempt.outcome.send_replace(Some(self.outcome));
    }
}

fn lock(register: &Register) -> MutexGuard<'_, HashMap<Prefix, Arc<Attempt>>> {
    register.lock().unwrap_or_else(PoisonError::into_inner)
}
