//! Who makes a summary that the ladder wants: a model, the proxy, or no one.

use super::{DecisionInput, Hold};
use crate::{
    Tokens,
    conversation::BreakerState,
    settings::{PastCap, Strategy, WhenOpen},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    Model,
    /// A mechanical summary, at the threshold.
    Proxy,
    /// A mechanical summary, but only once the request is full, so that a short outage costs no notes.
    ProxyWhenFull,
    /// A strict setting lets the request be refused instead.
    NoOne,
}

/// `without_notes` is the size that the request would have with a summary that has no notes.
pub fn choose_writer(
    input: &DecisionInput,
    client_compacts: bool,
    without_notes: Tokens,
) -> (Writer, Option<Hold>) {
    let request = input.request;
    let settings = &request.settings;
    let hold = if client_compacts {
        input.signal_hold().or((input.breaker() == BreakerState::Open).then_some(Hold::Breaker))
    } else if request.subscription || settings.compaction.strategy == Strategy::Mechanical {
        return (Writer::Proxy, None);
    } else if input.breaker() == BreakerState::Open
        && (!input.is_capped() || settings.breaker.when_open != WhenOpen::Mechanical)
    {
        Some(Hold::Breaker)
    } else if input.is_capped() {
        Some(Hold::Cap)
    } else if input.limits.guard.is_some_and(|notes| without_notes + notes >= input.ladder.sizes.threshold) {
        Some(Hold::Guard)
    } else {
        input.must_wait
    };
    let after_failure = if settings.breaker.when_open == WhenOpen::Mechanical {
        Writer::ProxyWhenFull
    } else {
        Writer::NoOne
    };
    let writer = match hold {
        Some(Hold::Cap | Hold::Guard) if settings.compaction.past_cap == PastCap::Refuse => Writer::NoOne,
        Some(Hold::Cap | Hold::Guard) => Writer::Proxy,
        Some(Hold::Breaker) => after_failure,
        Some(Hold::Backoff | Hold::Allowance | Hold::Busy) => Writer::ProxyWhenFull,
        None if input.failed_in.is_some() => after_failure,
        None if client_compacts => Writer::ProxyWhenFull,
        None => Writer::Model,
    };
    (writer, hold)
}
