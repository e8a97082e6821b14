//! Which requests are one conversation, and which records they may use.

use std::collections::HashSet;

use plimsoll_core::{
    conversation::{Kind, Write},
    exchange::{LadderStep, Report},
};

use crate::{
    agent::{Agent, words},
    provider::Summariser,
    world::*,
};

/// Runs 34 rounds, and returns the number of ids, of compactions and of summary calls.
fn run(mut agent: Agent, round: fn(&mut Agent, usize), as_sent: fn(&mut Agent, usize)) -> [usize; 3] {
    let mut world = World::new(|_| {});
    let (mut ids, mut compactions, mut cached) = (HashSet::new(), 0, String::new());
    for number in 0..34 {
        let mut sent = agent.clone();
        as_sent(&mut sent, number);
        let answer = world.send(&sent);
        assert!(answer.status == 200 && answer.tokens < 8_500, "{answer:?}");
        ids.insert(answer.conversation);
        let body = world.provider.last_accepted();
        compactions += usize::from(answer.outcome == "compacted");
        assert!(answer.outcome == "compacted" || body.starts_with(&cached), "request {number}");
        assert!(body.ends_with(&sent.body()[sent.body().rfind(r#"{"role""#).unwrap()..]));
        cached = body[..body.rfind(r#"{"role""#).unwrap()].to_owned();
        round(&mut agent, number);
    }
    [ids.len(), compactions, world.provider.summary_calls]
}

#[test]
fn a_last_message_that_does_not_last_changes_nothing() {
    let work = |agent: &mut Agent, _| agent.talk(1);
    let chat = |agent: &mut Agent, number| {
        agent.message("assistant", &words(number, 500));
        agent.user(&format!("Question {number}?"));
    };
    let remind = |agent: &mut Agent, number| agent.reminder = Some(format!("Reminder {number}."));
    let decorate = |agent: &mut Agent, number| {
        let prompt = &mut agent.history.last_mut().unwrap()["content"];
        *prompt = format!("Context {number}. {prompt}").into();
    };
    assert_eq!(run(Agent::new(), work, |_, _| {}), [1, 2, 2]);
    assert_eq!(run(Agent::new(), work, remind), [1, 2, 2]);
    assert_eq!(run(Agent::textual(), chat, remind), [1, 2, 2]);
    // The first request shares nothing with the second, so it has an id of its own.
    assert_eq!(run(Agent::textual(), chat, decorate), [2, 2, 2]);
}

#[test]
fn prompts_that_share_their_examples_stay_apart() {
    let mut world = World::strict(|_| {});
    world.provider.summariser = Summariser::Status(500);
    let ask = |question| {
        let mut agent = Agent::new();
        agent.talk(OVER_THRESHOLD);
        agent.new_turn(question);
        agent
    };
    let mut failing = world.running(ask("One?"), 0);
    failing.new_turn("And then?");
    let outcomes = [0, 1, 2, 3].map(|_| world.send(&failing).outcome);
    assert_eq!(outcomes[3], "rejected breaker_open");
    let mut other = world.running(ask("Two?"), 0);
    assert_eq!(world.provider.summary_calls, 3);
    other.new_turn("And then?");
    assert_eq!(world.send(&other).outcome, "forwarded");
}

#[test]
fn a_model_with_more_room_gets_the_whole_history_and_the_two_keep_their_caches() {
    let mut world = World::waiting();
    let mut agent = world.running(Agent { model: "gpt-5.1", ..Agent::new() }, 30);
    let mut small = None;
    for _ in 0..3 {
        assert_eq!(world.send(&agent).outcome, "forwarded");
        let steps = world.steps(&Agent { model: "gpt-5-mini", ..agent.clone() });
        assert_eq!(steps.contains(&LadderStep::Summarize), small.is_none());
        let sent = world.provider.accepted.last().unwrap();
        small.replace(sent.clone()).inspect(|before| crate::promises::check_cache(before, sent));
        agent.talk(1);
    }
}

#[test]
fn a_smaller_models_notes_hide_none_of_a_larger_ones() {
    let mut world = World::waiting();
    let mut agent = world.running(Agent { model: "gpt-5-mini", ..Agent::new() }, OVER_THRESHOLD);
    assert_eq!(world.steps(&agent), [LadderStep::Summarize]);
    let calls = world.provider.summary_calls;
    agent.model = "gpt-5";
    assert_eq!((world.steps(&agent), world.provider.summary_calls), (vec![LadderStep::Summarize], calls + 1));
}

#[test]
fn a_larger_models_notes_do_not_fill_a_smaller_ones_window() {
    for summariser in [Summariser::Works, Summariser::Status(500)] {
        let mut world = World::waiting();
        world.provider.summariser = Summariser::Wordy(6_000);
        let mut agent = world.running(Agent { model: "gpt-5.1", ..Agent::new() }, 50);
        assert_eq!(world.steps(&agent), [LadderStep::Summarize]);
        world.provider.summariser = summariser;
        agent.new_turn("Go on.");
        assert!(!world.steps(&Agent { model: "gpt-5-mini", ..agent.clone() }).is_empty());
        assert_eq!(world.steps(&agent), []);
        assert!(world.provider.last_accepted().contains(&" more".repeat(6_000)));
    }
}

#[test]
fn a_record_that_reaches_past_the_end_is_ignored_and_reported() {
    let mut world = World::waiting();
    let long = world.running(Agent::new(), OVER_LIMIT);
    world.send(&long);
    let long = world.read(&long);
    let found = world.proxy.memory.recall(long.transcript.chain(), long.keys, world.now);
    for (reports, kind) in [(1, Kind::Checkpoint), (2, Kind::Notes)] {
        let mut short = Agent::asking(&format!("Task {reports}."));
        short.talk(2);
        let key = world.read(&short).transcript.whole().unwrap();
        world.proxy.write([Write::put(key, found.get(kind).unwrap().1.record.clone())], world.now);
        assert_eq!(world.send(&short).outcome, "forwarded");
        assert_eq!(world.reported(&Report::BadRecord), reports);
    }
}
