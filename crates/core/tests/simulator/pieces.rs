//! A span that takes several summary calls.

use std::time::Duration;

use plimsoll_core::exchange::LadderStep;

use crate::{
    agent::Agent,
    provider::{Summariser, notes_mark},
    world::*,
};

#[test]
fn one_attempt_makes_at_most_eight_calls_and_reads_the_newest_part() {
    let mut world = World::new(|_| {});
    let agent = world.running(Agent::new(), 250);
    assert_eq!(world.steps(&agent), [LadderStep::Summarize]);
    assert!((6..=8).contains(&world.provider.summary_calls), "{}", world.provider.summary_calls);
    assert!(world.provider.billed.last().unwrap().0.contains("passage491 "));
}

#[test]
fn finished_pieces_are_not_bought_again() {
    for (fault, abandons) in [(500, false), (503, false), (500, true)] {
        let mut world = World::new(|_| {});
        let mut agent = world.running(Agent::new(), 55);
        (world.provider.summariser, world.provider.good_calls) = (Summariser::Status(fault), 2);
        assert!(world.start(&agent).is_none());
        if abandons {
            world.proxy.drop_waiters();
        }
        world.finish_attempts();
        assert!(abandons || world.provider.last_accepted().contains(&notes_mark(0)));

        world.provider.summariser = Summariser::Works;
        world.advance(Duration::from_secs(11));
        agent.talk(OVER_LIMIT);
        assert_eq!(world.steps(&agent), [LadderStep::Summarize]);
        for position in (1..110).step_by(2) {
            let passage = format!("passage{position} ");
            let calls = world.provider.billed.iter().filter(|(call, _)| call.contains(&passage));
            assert_eq!(calls.count(), 1, "{passage}");
        }
    }
}
