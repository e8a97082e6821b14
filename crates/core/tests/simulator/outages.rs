//! Faults that pass, and so do not count towards the breaker.

use std::time::Duration;

use plimsoll_core::{
    conversation::BreakerState,
    exchange::{Hold, LadderStep::Summarize, Report},
};

use crate::{agent::Agent, provider::Summariser, world::*};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_fault_that_the_request_met_too_opens_no_breaker() {
    for (status, pause) in [(503, 1), (429, 1), (500, 1), (502, 40), (401, 40), (400, 40)] {
        let mut world = World::strict(|_| {});
        let agent = world.running(Agent::new(), OVER_THRESHOLD);
        world.provider.outage = Some(status);
        for _ in 0..4 {
            assert_eq!(world.send(&agent).status, status);
            world.advance(SECOND * pause);
        }
        world.provider.outage = None;
        assert_eq!(world.steps(&agent), []);
        world.advance(SECOND * 10);
        assert_eq!([world.steps(&agent), world.steps(&agent)].concat(), [Summarize], "{status}");
    }
}

#[test]
fn an_outage_at_another_time_excuses_no_failure() {
    let mut world = World::new(|_| {});
    world.provider.summariser = Summariser::Status(500);
    let agent = world.running(Agent::new(), OVER_THRESHOLD);
    (0..3).for_each(|_| assert_eq!(world.steps(&agent), []));
    world.advance(SECOND * 120);
    world.provider.outage = Some(500);
    world.send(&agent);
    world.provider.outage = None;
    let conversation = world.send(&agent).conversation;
    assert_eq!((world.breaker(conversation), world.provider.summary_calls), (BreakerState::Open, 3));
}

/// The seconds at which summary calls were made, for one request a second.
fn call_times(summariser: Summariser) -> Vec<u32> {
    let mut world = World::strict(|_| {});
    world.provider.summariser = summariser;
    let agent = world.running(Agent::new(), OVER_THRESHOLD);
    let makes_call = |_: &u32| {
        let calls = world.provider.summary_calls;
        assert_eq!(world.steps(&agent), []);
        world.advance(SECOND);
        world.provider.summary_calls > calls
    };
    (0..16).filter(makes_call).collect()
}

#[test]
fn the_pause_doubles_and_is_never_shorter_than_retry_after() {
    assert_eq!(call_times(Summariser::Status(529)), [0, 2, 6, 14]);
    assert_eq!(call_times(Summariser::Busy("5")), [0, 5, 10]);
    // The clock starts at eight on this day.
    assert_eq!(call_times(Summariser::Busy("Fri, 15 Jan 2027 08:00:09 GMT")), [0, 9, 13]);
}

#[test]
fn a_crowd_is_held_to_sixteen_summaries_in_flight_and_no_one_is_refused() {
    let mut world = World::strict(|_| {});
    (world.provider.summariser, world.provider.good_calls) = (Summariser::Busy("1"), 5);
    let running = |number| world.running(Agent::asking(&format!("Task {number}.")), OVER_THRESHOLD);
    for agent in (0..20).map(running).collect::<Vec<_>>() {
        assert_eq!(world.start(&agent).unwrap().status, 200);
    }
    world.finish_attempts();
    assert_eq!((world.provider.summary_calls, world.reported(&Report::Held(Hold::Busy))), (16, 4));
    let has_failed = |report: &Report| matches!(report, Report::AttemptEnded { result: Err(_), .. });
    assert!(!world.proxy.reports.iter().any(has_failed));

    world.provider.summariser = Summariser::Works;
    world.advance(SECOND * 2);
    let mut last = Agent::asking("Task 19.");
    last.talk(OVER_LIMIT);
    assert_eq!(world.steps(&last), [Summarize]);
}

#[test]
fn a_call_over_the_whole_quota_counts_and_the_next_is_smaller() {
    for model in ["gpt-5", "gpt-5.2"] {
        let mut world = World::waiting();
        world.settings.compaction.budget = "7500".parse().ok();
        world.provider.summariser = Summariser::Quota(4_000);
        let agent = world.running(Agent { model, ..Agent::new() }, OVER_THRESHOLD);
        let conversation = world.send(&agent).conversation;
        assert_eq!(world.limits(conversation).breaker.failures, 1);
        assert_eq!(world.steps(&agent), [Summarize], "{model}");
    }
}
