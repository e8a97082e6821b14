//! One request's course to a decision: its records and limit, and the calls and waits on the way.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{attempt, discovery::Discovered, job::Job, now};
use crate::{
    api::{Purpose, Reason, failure::Failure},
    compact::{Ladder, Rewrite, Sizes},
    count::{Estimate, anchor::Calibration},
    models::{Output, Window},
    policy::{
        BreakerState, Case, Cause, Control, Decision, Denial, Lessons, Limit, LimitSource, Mode, Time,
        Verdict,
    },
    proxy::offload::offload,
    state::Lineage,
    transcript::Position,
};

/// The attempts that one request waits for: one that was running already, one that a replica
/// dropped, and its own.
const MAX_WAITS: usize = 3;

#[derive(Clone)]
pub struct Course {
    pub job: Arc<Job>,
    pub lineage: Lineage,
    pub discovered: Discovered,
    /// The breaker's state when an attempt that this request waited for failed.
    failed_in: Option<BreakerState>,
    /// The provider has refused this request for its length.
    overflowed: bool,
    /// The rewrites that the provider has been asked to count.
    pub counted: Vec<Estimate>,
    pub waits: usize,
    /// Spent on count and discovery calls, which is the provider's time and not ours.
    pub asking: Duration,
    /// Our own time on the request has been recorded.
    pub timed: bool,
}

pub struct Plan {
    /// The request with the checkpoint in use.
    pub current: Rewrite,
    pub decision: Decision,
    /// The control to store, if the decision changed it.
    pub changed: Option<Control>,
    pub not_taken: Option<&'static str>,
    pub decided: Time,
}

impl Course {
    pub async fn begin(job: Arc<Job>) -> Self {
        let lineage = recall(&job).await;
        let asked = Instant::now();
        let discovered = match job.call.endpoint.purpose {
            Purpose::Generate => job.app.chat.discovery.find(&job, false).await,
            Purpose::Count => Discovered::default(),
        };
        let mut course = Self {
            job,
            lineage,
            discovered,
            failed_in: None,
            overflowed: false,
            counted: Vec::new(),
            waits: 0,
            asking: asked.elapsed(),
            timed: false,
        };
        if course.lineage.handover.is_some() && !course.job.own_compaction {
            Box::pin(course.take_over()).await;
        }
        course
    }

    pub async fn refresh(&mut self) {
        // This request's own lessons are the latest, and may be stored nowhere.
        let lessons = self.lineage.seen.lessons;
        self.lineage = recall(&self.job).await;
        self.lineage.seen.lessons = lessons;
    }

    pub fn limit(&self, now: Time) -> Option<Limit> {
        self.lineage.seen.lessons.limit(self.lineage.stated, self.discovered.limit, now)
    }

    pub fn limit_or_none(&self, now: Time) -> Limit {
        self.limit(now).unwrap_or(NO_LIMIT)
    }

    pub fn calibration(&self) -> Calibration {
        // An earlier request's anchor says nothing of what the provider holds for this one.
        let anchor =
            self.lineage.seen.lessons.anchor.filter(|_| self.job.rewritable || !self.counted.is_empty());
        Calibration { anchor, cautious: self.discovered.ollama }
    }

    pub fn ladder(&self, now: Time) -> Ladder<'_> {
        let job = &self.job;
        let window = self.limit_or_none(now).window;
        Ladder {
            transcript: &job.transcript,
            sizes: Sizes::new(window, job.options.output_cap, job.compaction.threshold),
            calibration: self.calibration(),
            binds_thinking: job.model.binds_thinking,
        }
    }

    pub fn case<'a>(&'a self, current: &'a Rewrite, now: Time) -> Case<'a> {
        let (job, lineage, ladder) = (&self.job, &self.lineage, self.ladder(now));
        let signalable = job.signal.is_some();
        // Finding the turn passes over the history, and matters only where a control does.
        let matters = lineage.control_at.is_some() || Case::is_over(&ladder, current, signalable);
        let (turn_start, turn) = if matters { lineage.turn(&job.transcript) } else { Default::default() };
        Case {
            ladder,
            limit: self.limit_or_none(now),
            mode: job.mode,
            compaction: &job.compaction,
            breaker: &job.call.config().breaker,
            current,
            summary: lineage.summary.clone(),
            control: lineage.control.in_turn(turn),
            turn_start,
            running: lineage.seen.running || self.overflowed,
            rewritable: job.rewritable,
            signalable,
            own_compaction: job.own_compaction,
            subscription: job.subscription,
            failed_in: self.failed_in,
            now,
        }
    }

    /// The request with the checkpoint in use.
    pub async fn current(&self) -> Rewrite {
        let (job, calibration) = (self.job.clone(), self.calibration());
        let in_use = self
            .lineage
            .checkpoint
            .clone()
            .filter(|_| (job.rewritable || job.options.resumes) && job.mode != Mode::Observe)
            .unwrap_or_default();
        match Rewrite::remembered(&job.transcript, in_use.clone(), &calibration) {
            Some(rewrite) => rewrite,
            None => offload(move || Rewrite::new(&job.transcript, in_use, &calibration)).await,
        }
    }

    pub async fn reapplied(&self) -> Option<Vec<u8>> {
        self.current().await.body(&self.job.transcript, &[])
    }

    /// Decides, after any count calls and waits that the decision needs.
    pub async fn plan(&mut self) -> Plan {
        let mut rechecked = !self.discovered.ollama;
        loop {
            let (current, now) = (self.current().await, now());
            let mut plan = match self.case(&current, now) {
                case if case.is_quick() => Plan::of(&case),
                _ => {
                    let course = self.clone();
                    offload(move || Plan::of(&course.case(&current, now))).await
                }
            };
            if let Some(rewrite) = self.in_doubt(&plan, now) {
                let is_new = !rewrite.is_same(&plan.current);
                Box::pin(self.ask_provider(rewrite)).await;
                if !(is_new && self.confirm(&mut plan, now)) {
                    continue;
                }
            }
            match plan.decision.verdict {
                Verdict::Wait { base, cut } => Box::pin(self.wait(base, cut)).await,
                // Ollama's window changes with a restart, which is just what our guidance asks for.
                Verdict::Deny(Denial::Refuse { .. }) if !std::mem::replace(&mut rechecked, true) => {
                    let asked = Instant::now();
                    self.discovered = Box::pin(self.job.app.chat.discovery.find(&self.job, true)).await;
                    self.asking += asked.elapsed();
                }
                _ => return plan,
            }
        }
    }

    /// For a request that the provider has refused for its length, and that we cannot shrink further.
    pub fn refusal_plan(&self, current: &Rewrite) -> Plan {
        let case = self.case(current, now());
        Plan::with(&case, case.refuse(Reason::TooLong))
    }

    async fn wait(&mut self, base: Rewrite, cut: Position) {
        let (before, state) = (self.lineage.control_at, self.lineage.control.breaker.state(now()));
        self.save(self.lineage.visit(&self.job.transcript, false)).await;
        attempt::wait_for(self, base, cut).await;
        self.refresh().await;
        self.waits += 1;
        let failed = self.lineage.control_at != before && self.lineage.control.breaker.last_failure.is_some();
        self.failed_in = (failed || self.waits >= MAX_WAITS).then_some(state);
    }

    /// Takes in what the provider's error has shown. False if a retry can change nothing.
    pub async fn recover(&mut self, failure: Failure, lessons: Lessons) -> bool {
        match failure {
            Failure::Overflow(_) => {
                (self.overflowed, self.lineage.seen.lessons) = (true, lessons);
                // A summary call that overflowed was sized by the count that has just been corrected.
                if self.lineage.control.breaker.last_failure == Some(Cause::NoRoom) && self.waits < MAX_WAITS
                {
                    self.failed_in = None;
                }
            }
            Failure::BoundThinking if self.job.mode.rewrites() && self.job.rewritable => {
                self.strip_thinking().await
            }
            Failure::BoundThinking => return false,
        }
        true
    }
}

/// With no limit known, requests are counted and forwarded.
const NO_LIMIT: Limit = Limit {
    window: Window { tokens: u64::MAX / 4, output: Output::Separate },
    ceiling: u64::MAX,
    source: LimitSource::Catalogue,
};

impl Plan {
    /// For a plan that forwards nothing.
    pub fn denial(&self) -> Denial {
        match self.decision.verdict {
            Verdict::Deny(denial) => denial,
            _ => Denial::Refuse { reason: Reason::TooLong, is_final: false },
        }
    }

    fn of(case: &Case) -> Self {
        Self::with(case, case.decide())
    }

    fn with(case: &Case, decision: Decision) -> Self {
        let changed = Some(decision.control).filter(|control| *control != case.control);
        let not_taken = if case.mode == Mode::Observe { case.not_taken() } else { None };
        Self { current: case.current.clone(), decision, changed, not_taken, decided: case.now }
    }
}

async fn recall(job: &Job) -> Lineage {
    Lineage::new(
        job.app.state.recall(job.transcript.chain(), job.keys, now()).await,
        &job.transcript,
        job.keys,
    )
}
