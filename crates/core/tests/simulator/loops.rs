//! A turn that only repeats itself ends, and no other does.

use plimsoll_core::{exchange::LadderStep, settings::Strategy};

use crate::{
    agent::{Agent, words},
    provider::Summariser,
    world::*,
};

const ROUNDS: usize = 24;

/// The number of rounds after which the turn was ended, if it was.
fn ends_after(world: &mut World, agent: &mut Agent, round: impl Fn(&mut Agent, usize)) -> Option<usize> {
    (1..=ROUNDS).find(|number| {
        round(agent, *number);
        let answer = world.send(agent);
        assert!(answer.status == 200 || answer.outcome == "rejected turn_limit", "{answer:?}");
        answer.status != 200
    })
}

#[test]
fn reading_one_huge_file_again_and_again_ends_the_turn_and_only_that_turn() {
    for mut agent in [Agent::new(), Agent::textual(), Agent::signalable(), Agent::new().subscribed()] {
        let mut world = World::new(|_| {});
        let read = |agent: &mut Agent, number| {
            let result =
                format!("Chunk ID: 8f{number}c\nWall time: 0.{number} seconds\n{}", words(0, 12_000));
            agent.round("", "huge.log", &result);
        };
        world.send(&agent);
        assert_eq!(ends_after(&mut world, &mut agent, read), Some(5));
        assert_eq!(world.send(&agent).outcome, "rejected turn_limit");
        agent.user("Try something else.");
        assert_eq!(world.send(&agent).status, 200);
    }
}

#[test]
fn a_cycle_of_files_that_each_fit_ends_however_it_is_compacted() {
    for (strategy, summariser) in [
        (Strategy::Auto, Summariser::Works),
        (Strategy::Summarize, Summariser::Works),
        (Strategy::Summarize, Summariser::Status(500)),
    ] {
        let mut world = World::new(|settings| settings.compaction.strategy = strategy);
        world.provider.summariser = summariser;
        let read = |agent: &mut Agent, number| {
            agent.round("", &format!("{}.rs", number % 2), &words(number % 2, 3_500))
        };
        assert!(ends_after(&mut world, &mut Agent::new(), read).is_some(), "{strategy:?} {summariser:?}");
    }
}

#[test]
fn anything_new_starts_the_count_again() {
    let among_other_work = |agent: &mut Agent, number: usize| {
        agent.read(usize::from(number.is_multiple_of(3)));
        agent.round("", "large.log", &words(0, 5_000));
    };
    let with_new_results = |agent: &mut Agent, number| agent.round("", "large.log", &words(number, 5_000));
    assert_eq!(ends_after(&mut World::new(|_| {}), &mut Agent::new(), among_other_work), None);
    assert_eq!(ends_after(&mut World::new(|_| {}), &mut Agent::textual(), with_new_results), None);
}

#[test]
fn one_huge_observation_is_clipped_like_a_result() {
    let mut world = World::new(|_| {});
    let mut agent = world.running(Agent::textual(), 0);
    agent.round("", "huge.log", &words(0, 40_000));
    assert!(world.steps(&agent).contains(&LadderStep::Clip));
    assert_eq!(world.send(&agent).outcome, "reapplied");
}
