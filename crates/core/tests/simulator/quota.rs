//! Quotas over time.

use std::time::Duration;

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
