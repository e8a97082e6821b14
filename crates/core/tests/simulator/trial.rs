//! A checkpoint is on trial until a provider has accepted it once.

use plimsoll_core::exchange::{LadderStep::*, Report};

use crate::{
    agent::{Agent, words},
    provider::notes_mark,
    world::*,
};

const INVALID: (u16, &str) = (400, "Invalid.");

/// The status that the client got, and the number of requests that the provider did.
fn exchange(world: &mut World, agent: &Agent) -> (u16, usize) {
    let before = world.provider.requests;
    (world.send(agent).status, world.provider.requests - before)
}

fn is_summarised(body: &str) -> bool {
    body.contains("<user-message")
}

#[test]
fn a_refused_cut_gives_way_to_the_checkpoint_before_it_and_is_not_used_again() {
    let mut world = World::waiting();
    let mut agent = world.running(Agent::new(), OVER_THRESHOLD);
    // The call of the oldest round that the summary keeps, without the round before it.
    world.provider.objection =
        Some(|body| (body.contains("call_33") && !body.contains("call_31")).then_some(INVALID));
    assert_eq!(exchange(&mut world, &agent), (200, 2));
    assert_eq!(world.provider.last_accepted(), agent.body());
    for _ in 0..8 {
        assert_eq!(exchange(&mut world, &agent), (200, 1));
        agent.talk(1);
    }
    assert_eq!(world.reported(&Report::RewriteRefused), 1);
}

#[test]
fn refused_edits_give_way_to_whole_rounds_when_nothing_earlier_fits() {
    // The second error is worded like an overflow, but no request can have caused it.
    for objection in [(|body| has_stub(body).then_some(INVALID)) as fn(&str) -> _, |body| {
        has_stub(body).then_some((400, "prompt is too long: 3 tokens > 2 maximum"))
    }] {
        let mut world = World::waiting();
        world.provider.objection = Some(objection);
        let mut agent = world.running(Agent::new(), 0);
        agent.read(OVER_LIMIT);
        assert_eq!(exchange(&mut world, &agent), (200, 2));
        assert!(is_summarised(world.provider.last_accepted()));
        for turn in 0..3 {
            agent.new_turn(&format!("Prompt {turn}."));
            agent.read(OVER_LIMIT);
            assert_eq!(exchange(&mut world, &agent), (200, 1));
        }
        assert_eq!(world.reported(&Report::RewriteRefused), 1);
    }
}

fn has_stub(body: &str) -> bool {
    body.split(r#""role":"tool""#)
        .skip(1)
        .any(|result| !result.split('}').next().unwrap().contains(&" a".repeat(400)))
}

#[test]
fn a_refused_clip_gives_way_to_the_removal_of_its_round() {
    let mut world = World::waiting();
    world.provider.objection = Some(|body| body.contains("characters removed").then_some(INVALID));
    let mut agent = world.running(Agent::new(), 0);
    for requests in [2, 1] {
        agent.round("", &format!("{requests}.log"), &words(requests, 12_000));
        assert_eq!(exchange(&mut world, &agent), (200, requests));
    }
}

#[test]
fn if_the_retry_fails_too_the_first_error_is_relayed_and_the_summary_kept() {
    let mut world = World::waiting();
    let mut agent = world.running(Agent::new(), OVER_THRESHOLD);
    world.provider.objection =
        Some(|body| Some((400, if is_summarised(body) { "First." } else { "Second." })));
    assert!(world.send(&agent).body.contains("First."));
    assert_eq!(world.provider.requests, 3);
    assert_eq!(exchange(&mut world, &agent), (400, 1));
    agent.new_turn("Go on.");
    assert_eq!(exchange(&mut world, &agent), (400, 2));

    world.provider.objection = None;
    assert_eq!(world.steps(&agent), []);
    assert!(world.provider.last_accepted().contains(&notes_mark(0)));
    assert_eq!((world.provider.summary_calls, world.reported(&Report::RewriteRefused)), (1, 0));
}

#[test]
fn acceptance_ends_the_trial_and_an_outage_does_not() {
    for (outage, afterwards) in [(None, (400, 1)), (Some(503), (200, 2))] {
        let mut world = World::waiting();
        let mut agent = world.running(Agent::new().subscribed(), OVER_THRESHOLD);
        world.provider.outage = outage;
        assert_eq!(exchange(&mut world, &agent), (outage.unwrap_or(200), 1));
        world.provider.outage = None;
        world.provider.objection = Some(|body| is_summarised(body).then_some(INVALID));
        agent.talk(1);
        assert_eq!(exchange(&mut world, &agent), afterwards);
    }
}

#[test]
fn the_retry_extends_the_last_request_that_was_accepted() {
    let mut world = World::waiting();
    let mut agent = world.running(Agent::new(), OVER_THRESHOLD);
    assert_eq!(world.steps(&agent), [Summarize]);
    let accepted = world.provider.accepted.last().unwrap().clone();
    world.provider.objection = Some(|body| (!body.contains("call_33")).then_some(INVALID));
    agent.talk(14);
    assert_eq!(exchange(&mut world, &agent), (200, 2));
    crate::promises::check_cache(&accepted, world.provider.accepted.last().unwrap());
}
