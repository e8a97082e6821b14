//! A conversation's one summary attempt at a time, which its concurrent requests share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{course::Course, now, summarise};
use crate::{
    compact::Rewrite,
    policy::{Breaker, BreakerState, Cause},
    proxy::offload::offload_if,
    state::{Record, Writes},
    transcript::{Fingerprint, Position},
};

/// An abandoned attempt runs on this long, so that a client that timed out and resends can join it.
const GRACE: Duration = Duration::from_secs(10);
/// How often another replica's attempt is checked for its end.
const POLL: Duration = Duration::from_millis(100);

/// Each running attempt, under a prefix that all its conversation's requests have.
#[derive(Default)]
pub struct Attempts(Mutex<HashMap<Fingerprint, Arc<Attempt>>>);

struct Attempt {
    waiters: watch::Sender<usize>,
    background: bool,
    ended: CancellationToken,
}

struct Waiter(Arc<Attempt>);

impl Drop for Waiter {
    fn drop(&mut self) {
        self.0.waiters.send_modify(|waiters| *waiters -= 1);
    }
}

impl Attempts {
    fn lock(&self) -> MutexGuard<'_, HashMap<Fingerprint, Arc<Attempt>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns when the conversation's attempt has ended, having started one if there was none.
pub async fn wait_for(course: &Course, base: Rewrite, cut: Position) {
    let waiter = Waiter(join(course, base, cut, false));
    waiter.0.ended.cancelled().await;
}

pub fn start_in_background(course: &Course, base: Rewrite, cut: Position) {
    join(course, base, cut, true);
}

fn join(course: &Course, base: Rewrite, cut: Position, background: bool) -> Arc<Attempt> {
    let (job, lineage) = (&course.job, &course.lineage);
    // Every request that finds a half-open breaker must meet the same probe.
    let probed =
        lineage.control_at.filter(|_| lineage.control.breaker.state(now()) == BreakerState::HalfOpen);
    let key = lineage.control_place(&job.transcript, Some(probed.map_or(cut, |(position, _)| position))).1;
    let mut running = job.app.chat.attempts.lock();
    let found = job.transcript.chain().iter().rev().find_map(|prefix| running.get(prefix)).cloned();
    let attempt = found.unwrap_or_else(|| {
        let attempt =
            Arc::new(Attempt { waiters: watch::Sender::new(0), background, ended: CancellationToken::new() });
        running.insert(key, attempt.clone());
        tokio::spawn(Run { course: course.clone(), base, cut, key, attempt: attempt.clone() }.run());
        attempt
    });
    attempt.waiters.send_modify(|waiters| *waiters += usize::from(!background));
    attempt
}

impl Attempt {
    fn is_abandoned(&self) -> bool {
        !self.background && *self.waiters.borrow() == 0
    }

    async fn abandoned_for_good(&self) {
        if self.background {
            return std::future::pending().await;
        }
        let mut waiters = self.waiters.subscribe();
        while waiters.wait_for(|waiters| *waiters == 0).await.is_ok() {
            if timeout(GRACE, waiters.changed()).await.is_err() {
                return;
            }
        }
    }
}

/// However it ends, dropping it frees the conversation and wakes the waiters.
struct Run {
    course: Course,
    base: Rewrite,
    cut: Position,
    key: Fingerprint,
    attempt: Arc<Attempt>,
}

impl Drop for Run {
    fn drop(&mut self) {
        self.course.job.app.chat.attempts.lock().remove(&self.key);
        self.attempt.ended.cancel();
    }
}

impl Run {
    async fn run(mut self) {
        let job = self.course.job.clone();
        let _lease = loop {
            match job.app.state.lease(job.transcript.chain(), self.key).await {
                Some(lease) => break lease,
                None if *self.attempt.waiters.borrow() == 0 => return,
                None => tokio::time::sleep(POLL).await,
            }
        };
        // Another attempt may have ended since this one was decided on.
        let decided_on = self.course.lineage.control_at;
        self.course.refresh().await;
        if self.course.lineage.control_at != decided_on {
            return;
        }

        let (metrics, started) = (&job.app.metrics, Instant::now());
        metrics.attempts_running.inc();
        let notes = tokio::select! {
            notes = summarise::write_notes(&self.course, &self.base, self.cut) => notes,
            () = self.attempt.abandoned_for_good() => Err(Cause::Timeout),
        };
        metrics.attempts_running.dec();
        let outcome = self.record(notes).await;
        metrics.attempt_duration.with_label_values(&[outcome]).observe(started.elapsed().as_secs_f64());
    }

    async fn record(&mut self, notes: Result<String, Cause>) -> &'static str {
        let (course, base, cut) = (self.course.clone(), self.base.clone(), self.cut);
        let judged = offload_if(notes.is_ok(), move || {
            let case = course.case(&base, now());
            let summary = Arc::new(case.ladder.summary(cut, &notes?));
            Ok((case.judge(summary.clone())?, summary))
        });
        let result: Result<_, Cause> = judged.await;
        self.course.refresh().await;
        let (course, now) = (&self.course, now());
        let (job, transcript) = (&course.job, &course.job.transcript);
        let mut control = course.lineage.control.in_turn(course.lineage.turn(transcript).1);
        let before = control.breaker;
        if result.is_err() && self.attempt.is_abandoned() {
            note_abort(course, before);
            return "aborted";
        }

        control.summary_ended(
            result.as_ref().map(|(written, _)| *written).map_err(|cause| *cause),
            &job.call.config().breaker,
            now,
        );
        let outcome = result.as_ref().map(drop).map_err(|cause| *cause);
        let place = course.lineage.control_place(transcript, Some(cut)).1;
        let mut writes = Writes::new();
        writes.extend(
            transcript
                .prefix(cut)
                .zip(result.ok())
                .map(|(key, (_, summary))| (key, Record::Summary(summary))),
        );
        writes.push((place, Record::Control(Box::new(control))));
        job.app.state.moved_control(course.lineage.seen.conversation, place);
        course.save(writes).await;
        note_end(course, "summary", outcome, [before, control.breaker]);
        if outcome.is_ok() { "success" } else { "failure" }
    }
}

/// Counts and logs the end of a summary or a signal, given the breaker before and after it.
pub fn note_end(course: &Course, kind: &'static str, outcome: Result<(), Cause>, breaker: [Breaker; 2]) {
    let (metrics, conversation, now) = (&course.job.app.metrics, course.lineage.seen.conversation, now());
    let [before, after] = breaker.map(|breaker| breaker.state(now));
    metrics.attempts.with_label_values(&[kind, outcome.map_or_else(<&str>::from, |()| "success")]).inc();
    if before == BreakerState::HalfOpen && after != before {
        metrics.probes.with_label_values(&[if outcome.is_ok() { "success" } else { "failure" }]).inc();
    }
    if after != before {
        metrics.breaker_transitions.with_label_values(&[<&str>::from(after)]).inc();
    }
    match outcome {
        Ok(()) => tracing::info!(%conversation, kind, breaker = <&str>::from(after), "an attempt succeeded"),
        Err(cause) => {
            tracing::warn!(%conversation, kind, breaker = <&str>::from(after), "an attempt failed: {cause}")
        }
    }
}

fn note_abort(course: &Course, breaker: Breaker) {
    let (metrics, conversation) = (&course.job.app.metrics, course.lineage.seen.conversation);
    metrics.attempts.with_label_values(&["summary", "aborted"]).inc();
    if breaker.state(now()) == BreakerState::HalfOpen {
        metrics.probes.with_label_values(&["aborted"]).inc();
    }
    tracing::info!(%conversation, "an attempt was abandoned by every client that waited for it");
}
