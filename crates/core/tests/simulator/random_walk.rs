//! Seeded walks that mix features, and check the promises after each request.
//!
//! `WALKS=2000 cargo test -p plimsoll-core --test simulator random_walk` tries more seeds.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use plimsoll_core::{conversation::ConversationId, exchange::Report, settings::Mode};

use crate::{
    agent::{Agent, words},
    promises,
    provider::Summariser,
    world::{Answer, World},
};

const STEPS: usize = 80;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// An agent, and what the promises need to know of its past.
struct User {
    agent: Agent,
    conversation: ConversationId,
    /// The last request that the provider accepted, while the next should extend it.
    cached: Option<Bytes>,
    /// The successful attempts since the turn began, or since state was lost or reset.
    paid: u32,
}

struct Walk {
    world: World,
    random: Random,
    users: [User; 2],
    /// How often each outcome was seen.
    outcomes: BTreeMap<String, usize>,
}

impl Walk {
    fn new(seed: u64) -> Self {
        let mut random = Random(seed);
        let mut world = World::new(|settings| {
            settings.mode = random.pick(&[Mode::Compact, Mode::Compact, Mode::Signal]);
            settings.compaction.background = random.pick(&[true, false]);
        });
        world.set_rate_limit(random.pick(&[0, 0, 2]), random.pick(&[0, 0, 15_000]));
        // Both tenants start with the same history, so that only the tenant tells their records apart.
        let agent = if random.pick(&[true, false]) { Agent::signalable() } else { Agent::new() };
        let users = [0, 1].map(|tenant| {
            let mut agent = world.running(Agent { tenant, ..agent.clone() }, 0);
            agent.talk(12);
            User { agent, conversation: ConversationId::default(), cached: None, paid: 0 }
        });
        world.proxy.reports.clear();
        world.provider.accepted.clear();
        Self { world, random, users, outcomes: BTreeMap::new() }
    }

    fn step(&mut self, number: usize) {
        let Self { world, random, users, .. } = self;
        let at = random.below(2);
        let user = &mut users[at];
        world.advance(Duration::from_secs(random.pick(&[1, 1, 1, 5, 20, 400])));
        match random.below(40) {
            0 | 1 => {
                user.agent.new_turn(&format!("Prompt {number}."));
                user.paid = 0;
            }
            2 => {
                user.agent.model = random.pick(&["gpt-5", "gpt-5-mini"]);
                user.cached = None;
            }
            3 => {
                world.reset(user.conversation);
                user.paid = 0;
            }
            4 => {
                world.restart();
                users.iter_mut().for_each(|user| (user.cached, user.paid) = (None, 0));
            }
            5..8 => {
                let faults = [
                    Summariser::Status(500),
                    Summariser::Status(400),
                    Summariser::Blank,
                    Summariser::TimesOut,
                ];
                world.provider.summariser = random.pick(&faults);
            }
            8 | 9 => world.provider.summariser = Summariser::Works,
            // The same request again.
            10 | 11 => {}
            12 => {
                user.agent.talk(1);
                user.agent.user(&format!("Rule {number}."));
            }
            13..28 => user.agent.talk(1 + random.below(4)),
            _ => user.agent.round(
                "",
                &format!("file{number}.rs"),
                &words(number, random.pick(&[50, 900, 3_000, 12_000])),
            ),
        }
        let answer = self.send(at);
        let user = &mut self.users[at];
        if answer.outcome.starts_with("signalled") {
            user.agent.compact_itself(self.random.pick(&[0, 2, 2, 16]));
            user.cached = None;
        } else if answer.status == 400 {
            user.agent.user(&format!("Go on from {number}."));
            user.paid = 0;
        }
        *self.outcomes.entry(answer.outcome).or_default() += 1;
    }

    fn send(&mut self, at: usize) -> Answer {
        let Self { world, users, .. } = self;
        let user = &mut users[at];
        let answer = world.send(&user.agent);
        let reports = std::mem::take(&mut world.proxy.reports);
        assert_eq!(world.provider.overflows, 0, "what is known not to fit is never sent");
        assert_eq!(reports.iter().filter(|report| matches!(report, Report::Served { .. })).count(), 1);
        user.paid += promises::check_attempts(&reports);
        assert!(user.paid <= world.settings.compaction.max_per_turn, "the cap bounds a turn's attempts");
        if reports.iter().any(|report| matches!(report, Report::Checkpoint { .. })) {
            user.cached = None;
        }
        user.conversation = answer.conversation;
        let accepted = std::mem::take(&mut world.provider.accepted);
        if answer.status == 200 {
            let [sent] = &accepted[..] else { panic!("{} requests were sent for one", accepted.len()) };
            promises::check_sent(&user.agent, &answer.outcome, sent);
            if let Some(before) = user.cached.replace(sent.clone()) {
                promises::check_cache(&before, sent);
            }
        } else {
            assert!(accepted.is_empty(), "{answer:?}");
        }
        answer
    }
}

#[test]
fn the_promises_hold_after_every_request() {
    let walks = std::env::var("WALKS").map_or(12, |count| count.parse().unwrap());
    let mut outcomes = BTreeMap::<String, usize>::new();
    for seed in 0..walks {
        let mut walk = Walk::new(seed);
        for number in 0..STEPS {
            // Shown only if the test fails.
            println!("seed {seed}, step {number}");
            walk.step(number);
        }
        walk.outcomes.into_iter().for_each(|(outcome, count)| *outcomes.entry(outcome).or_default() += count);
    }
    for outcome in
        ["compacted", "reapplied", "signalled too_long", "rejected rate_limited", "rejected breaker_open"]
    {
        assert!(outcomes.contains_key(outcome), "no walk met {outcome:?}: {outcomes:?}");
    }
}
