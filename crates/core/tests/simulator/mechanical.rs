//! Going on when no summary may be written.

use std::time::Duration;

use plimsoll_core::{
    conversation::BreakerState,
    exchange::{Hold, LadderStep::*, Report},
    settings::{Mode, Strategy},
};

use crate::{
    agent::{Agent, words},
    provider::{Summariser, notes_mark},
    world::*,
};

#[test]
fn past_the_cap_it_comes_at_the_threshold_and_the_next_notes_cover_what_it_passed_over() {
    let mut world = World::waiting();
    let mut agent = world.running(Agent::new(), 3);
    for _ in 0..3 {
        agent.talk(14);
        assert_eq!(world.steps(&agent), [Summarize]);
    }
    let (calls, passed_over) = (world.provider.summary_calls, words(agent.history.len(), 470));
    agent.talk(14);
    assert_eq!(world.steps(&agent), [Mechanical]);
    assert_eq!((world.provider.summary_calls, world.reported(&Report::Held(Hold::Cap))), (calls, 1));
    let sent = world.provider.last_accepted();
    assert!(sent.contains(&notes_mark(0)) && sent.contains("Do the task.") && !sent.contains(&passed_over));

    agent.new_turn("Go on.");
    agent.talk(14);
    assert_eq!(world.steps(&agent), [Summarize]);
    assert!(world.provider.billed[calls..].iter().any(|(call, _)| call.contains(&passed_over)));
}

#[test]
fn while_the_guard_holds_the_work_goes_on_with_no_call() {
    let mut world = World::waiting();
    world.provider.summariser = Summariser::Wordy(6_800);
    let mut agent = world.running(Agent::new(), OVER_THRESHOLD);
    let conversation = world.send(&agent).conversation;
    assert!(world.limits(conversation).guard.is_some());
    agent.talk(3);
    assert_eq!(world.steps(&agent), [Mechanical]);
    assert_eq!((world.provider.summary_calls, world.reported(&Report::Held(Hold::Guard))), (1, 1));
}

#[test]
fn a_subscription_and_the_mechanical_strategy_make_no_call_in_any_mode() {
    for mode in [Mode::Compact, Mode::Signal] {
        for (strategy, agent) in
            [(Strategy::Auto, Agent::new().subscribed()), (Strategy::Mechanical, Agent::new())]
        {
            let mut world =
                World::new(|settings| (settings.mode, settings.compaction.strategy) = (mode, strategy));
            let mut agent = world.running(agent, 0);
            agent.read(OVER_THRESHOLD);
            assert_eq!(world.steps(&agent), [Prune]);
            for _ in 0..4 {
                agent.talk(13);
                assert_eq!(world.steps(&agent), [Mechanical]);
            }
            assert_eq!(world.provider.summary_calls, 0);
        }
    }
}

#[test]
fn after_a_failure_or_with_an_open_breaker_it_waits_until_the_request_is_full() {
    use BreakerState::*;
    for (fault, requests, breaker) in [(500, 1, Closed), (500, 4, Open), (503, 4, Closed)] {
        let mut world = World::waiting();
        world.provider.summariser = Summariser::Status(fault);
        let mut agent = world.running(Agent::new(), OVER_THRESHOLD);
        (0..requests).for_each(|_| assert_eq!(world.steps(&agent), []));
        agent.talk(7);
        assert_eq!(world.steps(&agent), [Mechanical]);
        let conversation = world.send(&agent).conversation;
        assert_eq!(
            (world.breaker(conversation), world.limits(conversation).attempts_this_turn),
            (breaker, 0)
        );

        world.provider.summariser = Summariser::Works;
        world.advance(Duration::from_mins(5));
        agent.talk(14);
        assert_eq!(world.steps(&agent), [Summarize]);
    }
}

#[test]
fn in_signal_mode_it_follows_the_last_signal_that_the_cap_allows() {
    let mut world = World::new(|settings| settings.mode = Mode::Signal);
    let mut agent = world.running(Agent::signalable(), OVER_THRESHOLD);
    for _ in 0..3 {
        assert_eq!(world.send(&agent).outcome, "signalled too_long");
        agent.compact_itself(1);
        assert_eq!(world.steps(&agent), []);
        agent.talk(OVER_THRESHOLD);
    }
    assert_eq!((world.steps(&agent), world.provider.summary_calls), (vec![Mechanical], 0));
}

#[test]
fn the_prune_strategy_never_removes_a_round() {
    let mut world = World::new(|settings| settings.compaction.strategy = Strategy::Prune);
    let agent = world.running(Agent::new(), OVER_LIMIT);
    assert_eq!(world.send(&agent).outcome, "rejected too_long");
}

#[test]
fn the_budgets_shrink_to_the_room_that_a_large_system_prompt_leaves() {
    for prompt in [7_650, 9_000] {
        let mut world = World::new(|_| {});
        let mut agent = Agent::new();
        agent.history.insert(0, serde_json::json!({"role": "system", "content": words(0, prompt)}));
        for turn in 0..40 {
            agent.message("assistant", &words(turn, 120));
            agent.user(&format!("Question {turn}?"));
            world.steps(&agent);
        }
    }
}
