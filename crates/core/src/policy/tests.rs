//! Decisions on a passed-in clock.

use std::{sync::Arc, time::Duration};

use serde_json::json;

use super::*;
use crate::{
    api::{Api, Reason},
    compact::{Ladder, Rewrite, Sizes},
    count::anchor::Calibration,
    models::{Output, Window},
    transcript::{Fingerprint, tests::read},
};

const WINDOW: Window = Window { tokens: 10_000, output: Output::Separate };
const START: Time = Time(1_000_000);
const COOLDOWN: Duration = Duration::from_secs(300);
/// In rounds of 500 tokens.
const UNDER_THRESHOLD: usize = 10;
const OVER_THRESHOLD: usize = 17;
const OVER_LIMIT: usize = 24;

#[derive(Debug, PartialEq)]
enum Did {
    Forward,
    Compact,
    Background,
    Wait,
    Signal,
    Refuse(Reason),
    Final(Reason),
}

/// Decides on a conversation whose length only a summary can cut, and gives the control after it.
fn decide(rounds: usize, control: Control, now: Time, adjust: impl FnOnce(&mut Case)) -> (Did, Control) {
    let round = |n| {
        [
            json!({"role": "assistant", "content": format!("{n}{}", " word".repeat(490))}),
            json!({"role": "user", "content": "Go."}),
        ]
    };
    let messages: Vec<_> = [json!({"role": "user", "content": "Task."})]
        .into_iter()
        .chain((0..rounds).flat_map(round))
        .collect();
    let transcript = read(Api::Chat, &json!({"messages": messages}));
    let (calibration, compaction) = (Calibration::default(), Compaction::default());
    let sizes = Sizes::new(WINDOW, None, compaction.threshold);
    let mut case = Case {
        ladder: Ladder { transcript: &transcript, sizes, calibration, binds_thinking: false },
        limit: Limit::new(WINDOW, LimitSource::Configured),
        mode: Mode::Compact,
        compaction: &compaction,
        breaker: &BreakerSettings::default(),
        current: &Rewrite::new(&transcript, Arc::default(), &calibration),
        summary: None,
        control,
        turn_start: 0,
        running: true,
        rewritable: true,
        signalable: false,
        own_compaction: false,
        subscription: false,
        failed_in: None,
        now,
    };
    adjust(&mut case);
    let decision = case.decide();
    let did = match decision.verdict {
        Verdict::Forward { summarise: Some(_), .. } => Did::Background,
        Verdict::Forward { steps, .. } if steps.is_empty() => Did::Forward,
        Verdict::Forward { .. } => Did::Compact,
        Verdict::Wait { .. } => Did::Wait,
        Verdict::Deny(Denial::Signal(_)) => Did::Signal,
        Verdict::Deny(Denial::Refuse { reason, is_final: false }) => Did::Refuse(reason),
        Verdict::Deny(Denial::Refuse { reason, is_final: true }) => Did::Final(reason),
    };
    (did, decision.control)
}

fn did(rounds: usize, control: Control, now: Time) -> Did {
    decide(rounds, control, now, |_| {}).0
}

fn after(results: &[Result<Written, Cause>]) -> Control {
    let mut control = Control::default();
    results.iter().for_each(|result| control.summary_ended(*result, &BreakerSettings::default(), START));
    control
}

const FAILED: Result<Written, Cause> = Err(Cause::Timeout);
const WORKED: Result<Written, Cause> = Ok(Written { under_threshold: true, notes_tokens: 100 });

fn signalable(case: &mut Case) {
    case.signalable = true;
}

#[test]
fn while_closed_only_a_request_over_the_limit_waits() {
    let control = after(&[FAILED, FAILED]);
    let sizes = [UNDER_THRESHOLD, OVER_THRESHOLD, OVER_LIMIT];
    assert_eq!(sizes.map(|rounds| did(rounds, control, START)), [Did::Forward, Did::Background, Did::Wait]);
}

#[test]
fn while_open_it_fails_closed_until_the_cooldown_is_over_and_the_probe_waits() {
    let open = after(&[FAILED; 3]);
    let last_moment = START + (COOLDOWN - Duration::from_micros(1));
    assert_eq!(did(OVER_THRESHOLD, open, last_moment), Did::Refuse(Reason::BreakerOpen));
    assert_eq!(did(OVER_THRESHOLD, open, START + COOLDOWN), Did::Wait);
    let (small, control) = decide(UNDER_THRESHOLD, open, START, |_| {});
    assert_eq!((small, control), (Did::Forward, open));
}

#[test]
fn the_request_that_opens_the_breaker_goes_on_and_a_failed_probe_does_not() {
    let failed_in =
        |state| decide(OVER_THRESHOLD, after(&[FAILED; 3]), START, |case| case.failed_in = Some(state)).0;
    assert_eq!(failed_in(BreakerState::Closed), Did::Forward);
    assert_eq!(failed_in(BreakerState::HalfOpen), Did::Refuse(Reason::BreakerOpen));
}

#[test]
fn a_finished_summary_is_applied_while_the_breaker_is_open_but_not_under_the_threshold() {
    let with_summary = |rounds| {
        decide(rounds, after(&[FAILED; 3]), START, |case| {
            case.summary = Some(Arc::new(case.ladder.summary(17, "Notes.")))
        })
        .0
    };
    assert_eq!([OVER_THRESHOLD, UNDER_THRESHOLD].map(with_summary), [Did::Compact, Did::Forward]);
}

#[test]
fn past_the_cap_requests_go_on_while_they_fit_until_a_new_turn() {
    let capped = after(&[WORKED; 3]);
    assert_eq!(did(OVER_THRESHOLD, after(&[WORKED; 2]), START), Did::Background);
    assert_eq!(did(OVER_THRESHOLD, capped, START), Did::Forward);
    assert_eq!(did(OVER_LIMIT, capped, START), Did::Refuse(Reason::TurnLimit));
    assert_eq!(did(OVER_LIMIT, capped.in_turn(Fingerprint::from(1)), START), Did::Wait);
    assert_eq!(
        did(OVER_LIMIT, capped.continued_as(Fingerprint::from(1)), START),
        Did::Refuse(Reason::TurnLimit)
    );
}

#[test]
fn the_guard_holds_until_a_summary_would_do_or_the_request_is_small() {
    let guarded = |notes_tokens| after(&[Ok(Written { under_threshold: false, notes_tokens })]);
    assert_eq!(did(OVER_THRESHOLD, guarded(7_000), START), Did::Forward);
    assert_eq!(did(OVER_THRESHOLD, guarded(1_000), START), Did::Background);
    assert_eq!(decide(UNDER_THRESHOLD, guarded(7_000), START, |_| {}).1.guard, None);
}

#[test]
fn an_open_breaker_gives_one_signal_a_cooldown_and_its_success_closes_nothing() {
    let (first, mut control) = decide(OVER_THRESHOLD, after(&[FAILED; 3]), START, signalable);
    assert_eq!((first, control.spent), (Did::Signal, 1));
    control.signal_ended(false, &BreakerSettings::default(), START);
    assert_eq!(decide(OVER_THRESHOLD, control, START, signalable).0, Did::Final(Reason::BreakerOpen));

    let later = START + COOLDOWN;
    control.summary_ended(FAILED, &BreakerSettings::default(), later);
    assert_eq!(decide(OVER_THRESHOLD, control, later, signalable).0, Did::Signal);
}

#[test]
fn a_failed_signal_counts_against_the_breaker_and_is_not_repeated() {
    let in_signal_mode = |case: &mut Case| (case.signalable, case.mode) = (true, Mode::Signal);
    let (first, mut control) = decide(OVER_THRESHOLD, Control::default(), START, in_signal_mode);
    control.signal_ended(true, &BreakerSettings::default(), START);
    assert_eq!((first, control.breaker.failures), (Did::Signal, 1));
    assert_eq!(decide(OVER_THRESHOLD, control, START, in_signal_mode).0, Did::Forward);
    assert_eq!(decide(OVER_LIMIT, control, START, in_signal_mode).0, Did::Final(Reason::TooLong));
}

#[test]
fn a_one_off_prompt_and_a_clients_own_compaction_go_through_whole() {
    assert_eq!(
        decide(OVER_THRESHOLD, Control::default(), START, |case| case.running = false).0,
        Did::Forward
    );
    assert_eq!(
        decide(OVER_THRESHOLD, after(&[FAILED; 3]), START, |case| case.own_compaction = true).0,
        Did::Forward
    );
}
