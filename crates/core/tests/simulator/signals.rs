//! Asking a client to compact itself.

use std::time::Duration;

use plimsoll_core::{clients::Client, conversation::BreakerState, exchange::Report, settings::Mode};
use serde_json::json;

use crate::{agent::Agent, provider::Summariser, world::*};

#[test]
fn an_open_breaker_gives_one_signal_a_cooldown_and_its_success_closes_nothing() {
    let mut world = World::strict(|_| {});
    world.provider.summariser = Summariser::Status(500);
    let mut agent = world.running(Agent::signalable(), OVER_THRESHOLD);
    (0..3).for_each(|_| assert_eq!(world.send(&agent).outcome, "forwarded"));
    assert_eq!(world.send(&agent).outcome, "signalled breaker_open");
    agent.compact_itself(1);
    let conversation = world.send(&agent).conversation;
    assert_eq!(world.breaker(conversation), BreakerState::Open);

    agent.talk(OVER_THRESHOLD);
    let refusal = world.send(&agent);
    assert_eq!(refusal.outcome, "rejected breaker_open");
    assert!(!refusal.body.contains("context_length_exceeded"), "{refusal:?}");
    world.advance(Duration::from_mins(5));
    assert_eq!(world.send(&agent).outcome, "signalled breaker_open");
}

#[test]
fn a_failed_signal_counts_against_the_breaker_and_is_not_repeated() {
    let mut world = World::strict(|settings| settings.mode = Mode::Signal);
    let mut agent = world.running(Agent::signalable(), OVER_THRESHOLD);
    assert_eq!(world.send(&agent).outcome, "signalled too_long");
    agent.compact_itself(OVER_THRESHOLD);
    let answer = world.send(&agent);
    assert_eq!((&*answer.outcome, world.limits(answer.conversation).breaker.failures), ("forwarded", 1));
    agent.talk(7);
    assert_eq!(world.send(&agent).outcome, "rejected too_long");
}

#[test]
fn a_reset_between_a_signal_and_the_next_request_holds() {
    for rounds in [1, OVER_THRESHOLD] {
        let mut world = World::strict(|_| {});
        world.provider.summariser = Summariser::Status(500);
        let mut agent = world.running(Agent::signalable(), OVER_THRESHOLD);
        (0..3).for_each(|_| assert_eq!(world.send(&agent).outcome, "forwarded"));
        let signal = world.send(&agent);
        assert_eq!(signal.outcome, "signalled breaker_open");
        world.reset(signal.conversation);
        world.provider.summariser = Summariser::Works;
        agent.compact_itself(rounds);
        let conversation = world.send(&agent).conversation;
        let limits = world.limits(conversation);
        assert_eq!((limits.breaker, limits.guard), (Default::default(), None));
    }
}

#[test]
fn a_signalled_client_with_no_session_passes_nothing_on() {
    let mut world = World::strict(|_| {});
    world.provider.summariser = Summariser::Status(500);
    let anonymous = |task| Agent { client: Client::Opencode, ..Agent::asking(task) };
    let agent = world.running(anonymous("One task."), OVER_THRESHOLD);
    let outcomes = [0, 1, 2, 3].map(|_| world.send(&agent).outcome);
    assert_eq!(outcomes[3], "signalled breaker_open");
    let other = world.running(anonymous("Another task."), OVER_THRESHOLD);
    let answer = world.send(&other);
    assert_eq!((&*answer.outcome, world.limits(answer.conversation).breaker.failures), ("forwarded", 1));
}

#[test]
fn a_client_that_compacts_itself_is_reported_unless_it_was_asked_to() {
    let reports = [false, true].map(|asked| {
        let mut world = World::strict(|_| {});
        world.provider.summariser = Summariser::Status(500);
        let mut agent = world.running(Agent::signalable(), OVER_THRESHOLD);
        let last = (0..3 + usize::from(asked)).map(|_| world.send(&agent)).collect::<Vec<_>>().pop().unwrap();
        assert_eq!(last.outcome.starts_with("signalled"), asked);
        agent.fields = json!({"stream": false});
        agent
            .history
            .insert(0, json!({"role": "system", "content": "You are a context summarization agent"}));
        assert_eq!(world.send(&agent).status, 200);
        world.reported(&Report::ClientCompacted)
    });
    assert_eq!(reports, [1, 0]);
}
