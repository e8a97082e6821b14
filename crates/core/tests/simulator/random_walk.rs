//! Seeded walks that mix features, and check the promises after each request.
//!
//! `WALKS=2000 cargo test -p plimsoll-core --test simulator random_walk` tries more seeds, and `SEED=7` one.

use std::{collections::BTreeSet, time::Duration};

use bytes::Bytes;
use plimsoll_core::{
    conversation::ConversationId,
    exchange::{Hold, Report},
    settings::{Mode, Settings},
};

use crate::{
    agent::{Agent, words},
    promises,
    provider::{Objection, Summariser, window},
    world::{Answer, World},
};

const STEPS: usize = 60;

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
#[derive(Default)]
struct User {
    agent: Agent,
    /// It changes its first message with each request.
    is_restless: bool,
    /// It ends each request with a message that the next one lacks.
    reminds: bool,
    conversation: ConversationId,
    /// The last request that the provider accepted, while the next should extend it.
    cached: Option<Bytes>,
    /// The successful attempts since the turn began, or since state was lost or reset.
    paid: u32,
    /// The length of its history in the first request since state was lost.
    opening: Option<usize>,
    /// The tokens of its summary calls since state was lost.
    billed: u64,
    /// The tokens of its accepted requests since state was lost.
    accepted: u64,
}

struct Walk {
    world: World,
    is_strict: bool,
    random: Random,
    users: [User; 2],
    /// The outcomes and reports that were seen.
    met: BTreeSet<String>,
}

impl Walk {
    /// The seed's remainders choose the kind of walk, so that a few seeds meet every kind.
    fn new(seed: u64) -> Self {
        let mut random = Random(seed);
        let is_strict = seed % 3 == 2;
        let configure = |settings: &mut Settings| {
            settings.mode = if seed % 4 == 3 { Mode::Signal } else { Mode::Compact };
            settings.compaction.background = random.pick(&[true, false]);
        };
        let mut world = if is_strict { World::strict(configure) } else { World::new(configure) };
        world.set_rate_limit(random.pick(&[0, 0, 0, 2]), random.pick(&[0, 0, 0, 15_000]));
        // Both tenants start with the same history, so that only the tenant tells their records apart.
        let agent = if seed % 2 == 1 {
            Agent::signalable()
        } else if seed % 8 == 6 {
            Agent::textual()
        } else {
            Agent::new()
        };
        let users = [0, 1].map(|tenant| {
            let agent = Agent { tenant, ..agent.clone() };
            let is_restless = tenant == 0 && seed.is_multiple_of(4);
            let agent = if !is_restless && random.below(5) == 0 { agent.subscribed() } else { agent };
            let agent = world.running(agent, if is_restless { 24 } else { 12 });
            User { agent, opening: Some(0), is_restless, reminds: random.below(3) == 0, ..User::default() }
        });
        world.proxy.reports.clear();
        world.provider.accepted.clear();
        Self { world, is_strict, random, users, met: BTreeSet::new() }
    }

    fn step(&mut self, number: usize) {
        let Self { world, random, users, .. } = self;
        let at = random.below(2);
        let user = &mut users[at];
        world.advance(Duration::from_secs(random.pick(&[1, 1, 1, 5, 20, 20, 400])));
        if random.below(2) == 0 {
            (world.provider.outage, world.provider.objection) = (None, None);
        }
        match random.below(44) {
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
                for user in users.iter_mut() {
                    (user.cached, user.paid, user.billed, user.accepted) = (None, 0, 0, 0);
                    user.opening = None;
                }
            }
            5..8 => {
                use Summariser::*;
                world.provider.summariser =
                    random.pick(&[Status(500), Status(400), Busy("3"), Blank, TimesOut]);
            }
            8 | 9 => world.provider.summariser = Summariser::Works,
            // The same request again.
            10 | 11 => {}
            12 => {
                user.agent.talk(1);
                user.agent.user(&format!("Rule {number}."));
            }
            13 | 14 => world.provider.outage = Some(random.pick(&[429, 500, 503])),
            15 | 16 => {
                let always: Objection = |_| Some((400, "Invalid."));
                let to_stubs: Objection = |body| body.contains("by Plimsoll").then_some((400, "Invalid."));
                world.provider.objection = Some(random.pick(&[always, to_stubs, to_stubs]));
                user.agent.read(random.pick(&[1, 8]));
            }
            17..32 => user.agent.talk(1 + random.below(4)),
            _ => {
                let result = words(number, random.pick(&[50, 900, 3_000, 11_000]));
                user.agent.round("", &format!("file{number}.rs"), &result);
            }
        }
        let user = &mut self.users[at];
        user.agent.reminder = user.reminds.then(|| format!("Reminder {number}."));
        if user.is_restless {
            user.agent.said[0] = format!("Do the task, at {number} o'clock.");
            user.agent.history[0]["content"] = user.agent.said[0].as_str().into();
            (user.cached, user.paid) = (None, 0);
        }
        let answer = self.send(at);
        let user = &mut self.users[at];
        if answer.outcome.starts_with("signalled") {
            user.agent.compact_itself(self.random.pick(&[0, 2, 2, 16]));
            user.cached = None;
        } else if answer.outcome.starts_with("rejected") && answer.status == 400 {
            user.agent.user(&format!("Go on from {number}."));
            user.paid = 0;
        }
        self.met.insert(answer.outcome);
    }

    fn send(&mut self, at: usize) -> Answer {
        let Self { world, users, met, .. } = self;
        let user = &mut users[at];
        let calls = world.provider.summary_calls;
        let answer = world.send(&user.agent);
        let calls = world.provider.summary_calls - calls;
        // Shown only if the test fails.
        println!("user {at}: {} {}, {calls} calls, {:?}", answer.status, answer.outcome, world.proxy.reports);
        let is_rewrite_refused = world.reported(&Report::RewriteRefused) > 0;
        met.extend(is_rewrite_refused.then(|| "rewrite refused".into()));
        met.extend((world.reported(&Report::Held(Hold::Allowance)) > 0).then(|| "allowance spent".into()));
        let reports = std::mem::take(&mut world.proxy.reports);
        // A new rewrite's count has bounds. Where nothing smaller may be made, the provider judges a near miss.
        let is_near_miss = self.is_strict && answer.tokens.abs_diff(window(user.agent.model)) < 100;
        let overflows = std::mem::take(&mut world.provider.overflows);
        assert!(overflows <= usize::from(is_near_miss), "what is known not to fit is never sent");
        assert_eq!(reports.iter().filter(|report| matches!(report, Report::Served { .. })).count(), 1);

        // No agent here repeats itself, and every history can be made to fit.
        let is_rate_limited = answer.outcome == "rejected rate_limited";
        let is_asked_for = answer.outcome == "signalled too_long" && world.settings.mode == Mode::Signal;
        let is_stopped = answer.outcome.starts_with("rejected") || answer.outcome.starts_with("signalled");
        assert!(self.is_strict || !is_stopped || is_rate_limited || is_asked_for, "{answer:?}");
        assert!(calls == 0 || !is_rate_limited, "nothing is paid for a request that the rate limit refuses");
        assert!(
            calls == 0 || !world.read(&user.agent).subscription,
            "a login is not ours to make calls with"
        );
        let successes = promises::check_attempts(&reports);
        assert!(calls <= 8 && successes <= 1, "a request pays for one attempt, of at most eight calls");
        // Until it is answered, a first request with a reminder is a one-off prompt, which the allowance bounds.
        let length = user.agent.history.len();
        user.opening = user.opening.or((!is_rate_limited).then_some(length));
        user.paid += if user.reminds && user.opening == Some(length) { 0 } else { successes };
        assert!(user.paid <= world.settings.compaction.max_per_turn, "the cap bounds a turn's attempts");
        user.accepted += if answer.status == 200 { answer.tokens } else { 0 };
        user.billed += world.provider.billed.drain(..).map(|(_, tokens)| tokens).sum::<u64>();
        let allowance = 8 * window("gpt-5") + user.accepted / 4;
        assert!(!user.is_restless || user.billed <= allowance, "{} is over the allowance", user.billed);

        if is_rewrite_refused || reports.iter().any(|report| matches!(report, Report::Checkpoint { .. })) {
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
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = number("SEED").map_or(0..number("WALKS").unwrap_or(12), |seed| seed..seed + 1);
    let mut met = BTreeSet::new();
    for seed in seeds {
        let mut walk = Walk::new(seed);
        for number in 0..STEPS {
            print!("seed {seed}, step {number}, ");
            walk.step(number);
        }
        met.append(&mut walk.met);
    }
    let expected = [
        "compacted",
        "reapplied",
        "signalled too_long",
        "rejected rate_limited",
        "rejected breaker_open",
        "rewrite refused",
        "allowance spent",
    ];
    let missed: Vec<_> = expected.iter().filter(|kind| !met.contains(**kind)).collect();
    assert!(missed.is_empty() || number("SEED").is_some(), "no walk met {missed:?}");
}
