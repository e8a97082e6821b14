//! The breaker's cooldown and its probe, with the strict settings.

use std::time::Duration;

use plimsoll_core::{conversation::BreakerState, settings::WhenOpen};

use crate::{agent::Agent, provider::Summariser, world::*};

const COOLDOWN: Duration = Duration::from_mins(5);
const REFUSED: &str = "rejected breaker_open";

/// A conversation over the threshold, whose breaker has just opened.
fn opened(background: bool) -> (World, Agent) {
    let mut world = World::strict(|settings| settings.compaction.background = background);
    let agent = world.running(Agent::new(), OVER_THRESHOLD);
    open(&mut world, &agent);
    (world, agent)
}

fn open(world: &mut World, agent: &Agent) {
    world.provider.summariser = Summariser::Status(500);
    let calls = world.provider.summary_calls;
    for _ in 0..3 {
        assert_eq!(world.send(agent).status, 200, "the request that opens the breaker goes on too");
    }
    assert_eq!(world.send(agent).outcome, REFUSED);
    assert_eq!(world.provider.summary_calls, calls + 3);
}

/// Ten requests at once, which all wait for one attempt.
fn crowd(world: &mut World, agent: &Agent, summariser: Summariser) -> Vec<Answer> {
    assert!((0..10).all(|_| world.start(agent).is_none()));
    world.provider.summariser = summariser;
    let calls = world.provider.summary_calls;
    let answers = world.finish_attempts();
    assert_eq!((answers.len(), world.provider.summary_calls), (10, calls + 1));
    answers
}

#[test]
fn while_closed_only_a_request_over_the_limit_waits() {
    let started = [UNDER_THRESHOLD, OVER_THRESHOLD, OVER_LIMIT].map(|rounds| {
        let mut world = World::strict(|_| {});
        let agent = world.running(Agent::new(), rounds);
        let waited = world.start(&agent).is_none();
        world.finish_attempts();
        (waited, world.provider.summary_calls > 0)
    });
    assert_eq!(started, [(false, false), (false, true), (true, true)]);
}

#[test]
fn it_stays_open_until_the_last_moment_of_the_cooldown() {
    let (mut world, agent) = opened(true);
    world.advance(COOLDOWN - Duration::from_micros(1));
    assert_eq!(world.send(&agent).outcome, REFUSED);
    world.advance(Duration::from_micros(1));
    assert!(world.start(&agent).is_none(), "the probe waits");
}

#[test]
fn after_the_cooldown_ten_requests_share_one_probe_whose_success_closes_it() {
    for background in [false, true] {
        let (mut world, mut agent) = opened(background);
        world.advance(COOLDOWN);
        let answers = crowd(&mut world, &agent, Summariser::Works);
        assert!(answers.iter().all(|answer| answer.status == 200 && answer.tokens < 7_500), "{answers:#?}");

        // The count starts from zero, so it takes three more failures.
        agent.talk(14);
        open(&mut world, &agent);
    }
}

#[test]
fn a_failed_probe_starts_a_new_cooldown() {
    for background in [false, true] {
        let (mut world, agent) = opened(background);
        world.advance(COOLDOWN);
        assert!(
            crowd(&mut world, &agent, Summariser::Status(500)).iter().all(|answer| answer.outcome == REFUSED)
        );
        world.provider.summariser = Summariser::Works;
        world.advance(COOLDOWN - Duration::from_secs(1));
        assert_eq!(world.send(&agent).outcome, REFUSED);
        world.advance(Duration::from_secs(1));
        assert_eq!(world.send(&agent).outcome, "compacted");
    }
}

#[test]
fn an_aborted_probe_is_given_back() {
    let (mut world, agent) = opened(false);
    world.advance(COOLDOWN);
    assert!(world.start(&agent).is_none());
    world.proxy.drop_waiters();
    assert!(world.finish_attempts().is_empty());
    world.provider.summariser = Summariser::Works;
    assert_eq!(world.send(&agent).outcome, "compacted");
}

#[test]
fn a_reset_closes_it_at_once() {
    let (mut world, agent) = opened(false);
    let conversation = world.send(&agent).conversation;
    assert_eq!(world.breaker(conversation), BreakerState::Open);
    world.reset(conversation);
    world.provider.summariser = Summariser::Works;
    assert_eq!(world.send(&agent).outcome, "compacted");
}

#[test]
fn an_answer_that_was_paid_for_counts_although_its_client_has_gone() {
    let mut world = World::strict(|_| {});
    world.provider.summariser = Summariser::Blank;
    let agent = world.running(Agent::new(), OVER_LIMIT);
    for _ in 0..6 {
        world.start(&agent);
        world.proxy.drop_waiters();
        world.finish_attempts();
    }
    assert_eq!(world.provider.summary_calls, 3);
}

#[test]
fn with_forward_an_open_breaker_sends_what_fits_and_refuses_the_rest() {
    let (mut world, mut agent) = opened(true);
    world.settings.breaker.when_open = WhenOpen::Forward;
    assert_eq!(world.send(&agent).outcome, "forwarded");
    agent.talk(7);
    assert_eq!(world.send(&agent).outcome, REFUSED);
}
