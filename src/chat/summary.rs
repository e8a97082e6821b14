//! The loop that performs a summary attempt's actions, in a task of its own.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use plimsoll_core::{
    conversation::Cause,
    exchange::{AttemptAction, AttemptEvent, AttemptOutcome, Fault, SummaryAttempt},
};
use tokio::time::timeout;

use super::{
    Services,
    attempts::{Permit, Waiter},
    received::Received,
    side_call,
};
use crate::{clock::now, offload::offload_if};

/// How often another replica's attempt is checked for its end.
const POLL: Duration = Duration::from_millis(100);

/// Returns when the conversation's attempt has ended, having started this one if there was none.
pub async fn wait_for(
    services: &Arc<Services>,
    received: &Arc<Received>,
    attempt: Box<SummaryAttempt>,
) -> AttemptOutcome {
    join(services, received, attempt, false).outcome().await
}

pub fn start_in_background(services: &Arc<Services>, received: &Arc<Received>, attempt: Box<SummaryAttempt>) {
    join(services, received, attempt, true);
}

fn join(
    services: &Arc<Services>,
    received: &Arc<Received>,
    attempt: Box<SummaryAttempt>,
    background: bool,
) -> Waiter {
    let (waiter, permit) =
        services.attempts.join(received.request.transcript.chain(), attempt.key, background);
    // A summary that no request waits for is left to a later request if its body would be in the way.
    if let Some(permit) = permit.filter(|_| !background || received.upload.permit.move_to_background()) {
        let services = services.clone();
        let received = received.clone();
        tokio::spawn(async move {
            let outcome = run(&services, &received, attempt, &permit).await;
            permit.finish(outcome);
        });
    }
    waiter
}

async fn run(
    services: &Services,
    received: &Received,
    mut attempt: Box<SummaryAttempt>,
    permit: &Permit,
) -> AttemptOutcome {
    let Services { store, metrics, .. } = services;
    let chain = received.request.transcript.chain();
    let _lease = loop {
        match store.lease(chain, attempt.key).await {
            Some(lease) => break lease,
            None if !permit.has_waiters() => return AttemptOutcome::Aborted,
            None => tokio::time::sleep(POLL).await,
        }
    };
    let mut abandoned_for_good = pin!(permit.abandoned_for_good());
    let mut first_call = None;
    let mut event = AttemptEvent::Start;
    loop {
        let step;
        (step, attempt) =
            offload_if(attempt.is_slow(&event), move || (attempt.on(event, now()), attempt)).await;
        services.apply(step.effects, received, attempt.conversation(), now()).wait().await;
        event = match step.action {
            AttemptAction::Recall(keys) => {
                AttemptEvent::Recalled(store.recall(chain, keys, now()).await.into())
            }
            AttemptAction::Call(call) => {
                first_call.get_or_insert_with(Instant::now);
                metrics.attempts_running.inc();
                let answer = tokio::select! {
                    answer = timeout(call.timeout, side_call::summarise(&received.head, call)) => answer.ok(),
                    () = &mut abandoned_for_good => None,
                };
                metrics.attempts_running.dec();
                AttemptEvent::Answered {
                    answer: answer.unwrap_or(Err(Fault::Failure(Cause::Timeout))),
                    abandoned: permit.is_abandoned(),
                }
            }
            AttemptAction::End(outcome) => {
                if let Some(started) = first_call {
                    let duration = metrics.attempt_duration.with_label_values(&[<&str>::from(outcome)]);
                    duration.observe(started.elapsed().as_secs_f64());
                }
                return outcome;
            }
        };
    }
}
