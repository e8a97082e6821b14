//! Limits that errors, servers and counts teach.

use plimsoll_core::{Tokens, exchange::LadderStep, limit::ConfiguredWindow, models::Output, settings::Mode};
use serde_json::{Value, json};

use crate::{
    agent::{Agent, words},
    world::*,
};

fn rejecting() -> World {
    World::new(|settings| settings.mode = Mode::Reject)
}

fn prompt(tokens: usize) -> Agent {
    Agent { model: "local", ..Agent::asking(&words(tokens, tokens)) }
}

#[test]
fn an_error_never_raises_a_configured_limit() {
    let mut world = rejecting();
    world.provider.window = Some(128_000);
    world.provider.objection = Some(|_| {
        Some((
            400,
            "This model's maximum context length is 128000 tokens. However, you requested 900010 tokens (10 in the messages, 900000 in the completion).",
        ))
    });
    let mut greedy = prompt(1);
    greedy.fields["max_tokens"] = 900_000.into();
    assert_eq!(world.send(&greedy).status, 400);
    world.provider.objection = None;
    assert_eq!(world.send(&prompt(20_000)).outcome, "rejected too_long");
}

#[test]
fn an_echo_or_an_implausible_limit_teaches_nothing() {
    for (field, objection) in [
        (
            "prompt is too long: 9000 tokens > 2000 maximum",
            (|_| Some((400, "Unknown field: prompt is too long: 9000 tokens > 2000 maximum")))
                as fn(&str) -> _,
        ),
        ("other", |_| Some((400, "prompt is too long: 3 tokens > 2 maximum"))),
    ] {
        let mut world = rejecting();
        world.provider.objection = Some(objection);
        let mut agent = prompt(3_000);
        agent.fields[field] = true.into();
        let answer = world.send(&agent);
        assert_eq!((answer.status, &*answer.outcome), (400, "forwarded"));
        world.provider.objection = None;
        assert_eq!(world.send(&prompt(6_000)).status, 200);
    }
}

#[test]
fn a_limit_below_a_size_just_accepted_is_learned_only_if_the_error_repeats() {
    let mut world = World::waiting();
    let mut agent = world.running(Agent::new(), 14);
    assert_eq!(world.steps(&agent), []);
    world.provider.window = Some(5_000);
    agent.read(1);
    world.settings.compaction.threshold = 0.9;
    assert!(!world.steps(&agent).is_empty());
    assert_eq!(world.provider.overflows, 2);
}

#[test]
fn a_server_that_restarts_with_a_larger_window_is_believed_at_once() {
    for (was_listed, is_listed) in [(true, true), (false, true), (false, false)] {
        let mut world = rejecting();
        world.configured = |_| None;
        (world.provider.window, world.provider.listed) = (Some(4_000), was_listed.then_some(4_000));
        world.send(&prompt(8_000));
        assert_eq!(world.send(&prompt(8_000)).outcome, "rejected too_long");
        (world.provider.window, world.provider.listed) = (Some(16_000), is_listed.then_some(16_000));
        if !is_listed {
            world.advance(std::time::Duration::from_secs(1));
            world.proxy.accounts.reloaded(world.now);
        }
        assert_eq!(world.send(&prompt(8_000)).status, 200);
    }
}

#[test]
fn what_the_providers_own_count_puts_over_the_limit_is_never_sent() {
    for mut world in [World::strict(|_| {}), World::new(|_| {})] {
        world.settings.compaction.max_per_turn = 0;
        let mut agent = Agent { path: "/v1/messages", model: "claude-sonnet-4-5", ..Agent::textual() };
        agent.talk(2);
        world.send(&agent);
        while world.read(&agent).transcript.estimate_whole().tokens < Tokens(9_300) {
            agent.talk(1);
        }
        world.provider.surplus = 10_080 - world.read(&agent).transcript.estimate_whole().tokens.0;
        let answer = world.send(&agent);
        let is_strict = world.settings.compaction.past_cap != Default::default();
        assert_eq!(answer.outcome, if is_strict { "rejected turn_limit" } else { "compacted" });
        assert_eq!(world.provider.overflows, 0);
    }
}

#[test]
fn a_lowered_output_cap_leaves_room_for_an_answer() {
    let mut lowered = 0;
    for tokens in (8_000..10_000).step_by(165) {
        let mut world = World::new(|_| {});
        world.configured = |window| Some(ConfiguredWindow::Context(window));
        let mut agent = Agent::new();
        agent.fields["max_tokens"] = 4_000.into();
        agent.fields["reasoning"] = json!({"max_tokens": 3_000});
        agent.round(&words(0, tokens), "a.rs", "ok");
        agent.new_turn("Go on.");
        let answer = world.send(&agent);
        let sent: Value = serde_json::from_str(world.provider.last_accepted()).unwrap();
        let [cap, budget] =
            [&sent["max_tokens"], &sent["reasoning"]["max_tokens"]].map(|value| value.as_u64().unwrap());
        assert!(answer.tokens + cap <= 10_000 && budget + 256 <= cap, "{tokens}: {answer:?} {cap} {budget}");
        lowered += usize::from(cap < 4_000);
    }
    assert!(lowered > 0);
}

#[test]
fn reject_forwards_a_large_output_cap_that_the_server_may_clamp() {
    let mut world = rejecting();
    world.configured = |_| None;
    (world.provider.listed, world.provider.output) = (Some(10_000), Some(Output::Checked));
    let mut agent = prompt(10);
    agent.fields["max_tokens"] = 32_000.into();
    assert_eq!(world.send(&agent).outcome, "forwarded");
}

#[test]
fn observe_changes_nothing_and_reject_uses_no_checkpoint() {
    let mut world = World::waiting();
    let mut agent = world.running(Agent::new(), OVER_THRESHOLD);
    assert_eq!(world.send(&agent).outcome, "compacted");
    agent.headers.push(("x-plimsoll-mode", "reject"));
    assert_eq!(world.send(&agent).outcome, "forwarded");
    agent.talk(7);
    assert_eq!(world.send(&agent).outcome, "rejected too_long");
    world.settings.mode = Mode::Observe;
    assert_eq!((&*world.send(&agent).outcome, world.provider.overflows), ("forwarded", 1));
}

#[test]
fn old_images_go_after_an_error_about_bytes_or_their_number() {
    for objection in [
        (|body| (body.len() > 50_000).then_some((413, "Request exceeds the maximum size"))) as fn(&str) -> _,
        |body| {
            (body.matches("data:image").count() > 8)
                .then_some((400, "Too many images in request: at most 8 images are allowed."))
        },
    ] {
        let mut world = World::new(|_| {});
        world.provider.objection = Some(objection);
        let mut agent = Agent { model: "gpt-5.2", ..Agent::new() };
        for number in 10..34 {
            let url = format!("data:image/png;base64,{}", format!("AA{number}").repeat(1_200));
            agent.message("assistant", "Next.");
            agent
                .history
                .push(json!({"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}));
            let steps = world.steps(&agent);
            assert!(steps.iter().all(|step| *step == LadderStep::RemoveMedia));
            assert!(world.provider.last_accepted().contains(&url));
        }
        assert_eq!(world.provider.requests, 25, "one error is enough");
    }
}
