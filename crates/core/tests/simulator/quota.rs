//! Quotas over time.

use std::time::Duration;

use plimsoll_core::settings::Strategy;

use crate::{agent::Agent, world::*};

#[test]
fn after_the_time_in_retry_after_the_request_passes() {
    for (requests, tokens) in [(40, 0), (0, 12_000)] {
        let mut world = World::new(|_| {});
        let agent = world.running(Agent::new(), UNDER_THRESHOLD);
        world.set_rate_limit(requests, tokens);
        let refusal = (0..50).map(|_| world.send(&agent)).find(|answer| answer.status != 200).unwrap();
        assert_eq!(refusal.outcome, "rejected rate_limited");
        world.advance(Duration::from_secs(refusal.retry_after.unwrap() - 1) / 2);
        assert_eq!(world.send(&agent).status, 429);
        world.advance(Duration::from_secs(refusal.retry_after.unwrap() + 1) / 2);
        assert_eq!(world.send(&agent).status, 200);
    }
}

#[test]
fn a_request_that_the_quota_refuses_starts_no_attempt() {
    for (requests, tokens) in [(1, 0), (0, 5_000)] {
        let mut world = World::new(|_| {});
        world.set_rate_limit(requests, tokens);
        let statuses = [0, 1, 2, 3].map(|number| {
            let mut agent = Agent::asking(&format!("Task {number}."));
            agent.talk(OVER_LIMIT);
            (world.send(&agent).status, world.provider.summary_calls)
        });
        let (_, calls) = statuses[0];
        assert!(calls > 0);
        assert_eq!(statuses, [200, 429, 429, 429].map(|status| (status, calls)));
    }
}

#[test]
fn summary_tokens_count_against_the_quota() {
    let statuses = [Strategy::Mechanical, Strategy::Auto].map(|strategy| {
        let mut world = World::new(|settings| settings.compaction.strategy = strategy);
        world.set_rate_limit(0, 10_000);
        let agent = world.running(Agent::new(), OVER_LIMIT);
        [0, 1].map(|_| world.send(&agent).status)
    });
    assert_eq!(statuses, [[200, 200], [200, 429]]);
}
