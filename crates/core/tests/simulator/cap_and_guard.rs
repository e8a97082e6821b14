//! The bounds on successful attempts, with the strict settings.

use crate::{agent::Agent, provider::Summariser, world::*};

#[test]
fn past_the_cap_requests_go_on_while_they_fit_until_a_new_turn() {
    let mut world = World::strict(|settings| settings.compaction.background = false);
    let mut agent = world.running(Agent::new(), 3);
    for _ in 0..3 {
        agent.talk(14);
        assert_eq!(world.send(&agent).outcome, "compacted");
    }
    let calls = world.provider.summary_calls;
    agent.talk(14);
    assert_eq!(world.send(&agent).outcome, "reapplied");
    agent.talk(7);
    assert_eq!(world.send(&agent).outcome, "rejected turn_limit");
    assert_eq!(world.provider.summary_calls, calls);
    agent.new_turn("Go on.");
    assert_eq!(world.send(&agent).outcome, "compacted");
}

#[test]
fn the_guard_holds_while_another_summary_would_not_get_under_the_threshold() {
    let mut world = World::strict(|settings| settings.compaction.background = false);
    world.provider.summariser = Summariser::Wordy(6_800);
    let mut agent = world.running(Agent::new(), OVER_THRESHOLD);
    let conversation = world.send(&agent).conversation;
    assert!(world.limits(conversation).guard.is_some());
    agent.talk(2);
    assert_eq!(world.send(&agent).status, 200);
    assert_eq!(world.provider.summary_calls, 1);
}

#[test]
fn a_one_off_prompt_that_fits_goes_through_whole() {
    let mut world = World::strict(|_| {});
    let mut agent = Agent::new();
    agent.talk(OVER_THRESHOLD);
    assert_eq!(world.send(&agent).outcome, "forwarded");
    assert_eq!(world.provider.summary_calls, 0);
}
