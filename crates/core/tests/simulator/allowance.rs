//! The bound on what a history that keeps changing can spend.

use plimsoll_core::exchange::{Hold, LadderStep, Report};

use crate::{
    agent::Agent,
    provider::{Summariser, window},
    world::*,
};

const MODEL: &str = "gpt-5-mini";

/// Sends a history of 1.3 windows that changes each time after its first `stable` messages.
fn spend(world: &mut World, stable: usize, requests: usize) {
    let (mut input, full) = (0, 8 * window(MODEL));
    world.send(&Agent { model: MODEL, ..Agent::new() });
    for number in 0..requests {
        let mut agent = Agent { model: MODEL, ..Agent::new() };
        agent.talk(16);
        agent.history[stable]["content"] = format!("It is now {number} o'clock.").into();
        let answer = world.send(&agent);
        assert_eq!(answer.status, 200, "{answer:?}");
        // Only a first branch is taken for the conversation's next step.
        if number == 0 && stable > 0 {
            world.provider.billed.clear();
        }
        assert!(world.provider.billed_tokens() <= full + input / 4, "after {number} requests");
        input += answer.tokens;
    }
    assert!(world.provider.billed_tokens() > full * 3 / 4);
    assert!(world.reported(&Report::Held(Hold::Allowance)) > 0);
}

#[test]
fn it_bounds_a_history_that_changes_at_its_start_or_after_it() {
    for (stable, summariser) in [(0, Summariser::Works), (0, Summariser::Blank), (1, Summariser::Works)] {
        let mut world = World::new(|_| {});
        world.provider.summariser = summariser;
        spend(&mut world, stable, 14);
    }
}

#[test]
fn a_spent_one_holds_back_no_running_conversation_or_other_tenant_and_refills() {
    let mut world = World::new(|_| {});
    spend(&mut world, 0, 9);
    let one_off = |tenant, task| {
        let mut agent = Agent { tenant, model: MODEL, ..Agent::asking(task) };
        agent.talk(16);
        agent
    };
    assert_eq!(world.steps(&one_off(0, "First.")), [LadderStep::Mechanical]);
    assert_eq!(world.steps(&one_off(1, "First.")), [LadderStep::Summarize]);
    let mut running = world.running(Agent::asking("Second."), OVER_LIMIT);
    assert_eq!(world.steps(&running), [LadderStep::Summarize]);
    running.talk(10);
    (0..6).for_each(|_| assert_eq!(world.steps(&running), []));
    assert_eq!(world.steps(&one_off(0, "Third.")), [LadderStep::Summarize]);
}
