//! Compacting before the window asks for it: for a budget, for price, or ahead of the client.

use std::time::Duration;

use plimsoll_core::{clients::Client, exchange::LadderStep::*, settings::Mode};
use serde_json::json;

use crate::{
    agent::{Agent, words},
    provider::Summariser,
    world::*,
};

#[test]
fn a_budget_lowers_the_threshold_and_never_raises_it() {
    for (budget, rounds) in [("4k", 9), ("1M", OVER_THRESHOLD)] {
        let mut world = World::waiting();
        world.settings.compaction.budget = budget.parse().ok();
        let mut agent = world.running(Agent::new(), rounds - 3);
        assert_eq!(world.steps(&agent), []);
        agent.talk(3);
        assert_eq!(world.steps(&agent), [Summarize]);
    }
}

#[test]
fn a_budget_is_no_reason_to_refuse_clip_or_cut() {
    for summariser in [Summariser::Works, Summariser::Status(500)] {
        let mut world = World::new(|settings| settings.compaction.budget = "2k".parse().ok());
        world.provider.summariser = summariser;
        let (paste, result) = (words(1, 3_000), words(2, 3_000));
        let mut agent = world.running(Agent::asking(&paste), 0);
        for number in 0..6 {
            agent.round("", &format!("{number}.rs"), &result);
            assert!(world.steps(&agent).iter().all(|step| ![Clip, CutPinned].contains(step)));
            assert!([&paste, &result].iter().all(|text| world.provider.last_accepted().contains(*text)));
        }
    }
}

/// A conversation under the threshold, which a prune would shrink by much.
fn prunable(economy: bool, ttl: Option<&str>) -> (World, Agent) {
    let mut world = World::new(|settings| settings.compaction.economy = economy);
    let mut agent = world.running(Agent::new(), 0);
    if let Some(ttl) = ttl {
        agent.fields["prompt_cache_options"] = json!({"ttl": ttl});
    }
    agent.read(13);
    assert_eq!(world.steps(&agent), []);
    agent.new_turn("Go on.");
    (world, agent)
}

#[test]
fn with_economy_an_expired_cache_makes_a_prune_free() {
    for (economy, ttl, minutes, prunes) in [
        (true, None, 59, false),
        (true, None, 61, true),
        (true, Some("30m"), 29, false),
        (true, Some("30m"), 31, true),
        (false, None, 600, false),
    ] {
        let (mut world, agent) = prunable(economy, ttl);
        world.advance(Duration::from_mins(minutes));
        assert_eq!(world.steps(&agent), Vec::from_iter(prunes.then_some(Prune)), "{ttl:?} {minutes}");
        assert_eq!(world.provider.summary_calls, 0);
    }
}

#[test]
fn a_cache_that_a_fork_has_used_or_whose_age_is_unknown_has_not_expired() {
    let (mut world, agent) = prunable(true, None);
    let mut fork = agent.clone();
    fork.new_turn("Something else.");
    for agent in [&fork, &agent] {
        world.advance(Duration::from_mins(40));
        assert_eq!(world.steps(agent), []);
    }
    world.advance(Duration::from_hours(2));
    world.restart();
    assert_eq!(world.steps(&agent), []);
}

#[test]
fn an_expired_cache_buys_no_summary() {
    let mut world = World::new(|settings| settings.compaction.economy = true);
    let agent = world.running(Agent::new(), 13);
    for _ in 0..2 {
        assert_eq!((world.steps(&agent), world.provider.summary_calls), (vec![], 0));
        world.advance(Duration::from_hours(2));
    }
}

#[test]
fn the_threshold_stays_under_the_clients_own_trigger_unless_a_budget_replaces_it() {
    let mut agent = Agent { model: "gpt-5.2", ..Agent::new() };
    // Over economy's budget and close to Codex's trigger, but under three quarters of the window.
    (0..8).for_each(|number| agent.round("", &format!("{number}.rs"), &words(number, 29_000)));
    for (client, mode, budget, economy, prunes) in [
        (Client::Generic, Mode::Compact, "", false, false),
        (Client::Generic, Mode::Compact, "", true, true),
        (Client::Codex, Mode::Compact, "", false, true),
        (Client::Codex, Mode::Compact, "280k", false, false),
        (Client::Codex, Mode::Signal, "", false, false),
    ] {
        let mut world = World::new(|settings| {
            (settings.mode, settings.compaction.budget, settings.compaction.economy) =
                (mode, budget.parse().ok(), economy);
        });
        world.send(&Agent { model: agent.model, ..Agent::new() });
        agent.client = client;
        assert_eq!(
            world.steps(&agent),
            Vec::from_iter(prunes.then_some(Prune)),
            "{client:?} {mode:?} {budget}"
        );
    }
}
