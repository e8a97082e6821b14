//! Seeded conversations that mix all that a client and a summariser can do.
//!
//! `WALKS=200 cargo test --test proxy random_walk` tries more seeds.

use serde_json::json;

use crate::{support::*, *};

const STEPS: usize = 60;

struct Walk {
    agent: Agent,
    numbers: Box<dyn Iterator<Item = usize>>,
    rules: Vec<String>,
    /// Earlier states of the history, to go back to.
    earlier: Vec<(Agent, Vec<String>)>,
}

impl Walk {
    fn below(&mut self, bound: u64) -> u64 {
        self.numbers.next().unwrap() as u64 % bound
    }

    /// Mostly short, sometimes larger than the window.
    fn text(&mut self) -> String {
        let most = [30, 300, 300, 1_500, 1_500, 1_500, 4_000, 12_000][self.below(8) as usize];
        let (seed, tokens) = (self.below(1 << 30), 1 + self.below(most));
        format!("{} 終わり \"🌊\"", prose(seed, tokens))
    }

    fn give_rule(&mut self) {
        let rule = format!("Rule {}.", self.below(1 << 30));
        let image = (self.below(6) == 0).then(|| png(100 + self.below(500) as u32, 300, 200));
        self.agent.user_with(&rule, image.as_deref());
        self.rules.push(rule);
    }

    async fn step(&mut self) -> Response {
        self.agent.stream = self.below(2) == 0;
        match self.below(16) {
            0 | 1 => self.give_rule(),
            2 | 3 => {
                let (seed, tokens) = (self.below(1 << 30), 200 + self.below(1_500));
                self.agent.round(&prose(seed, tokens), "thought.md", "ok");
            }
            4 if !matches!(self.agent.api, Api::Gemini | Api::Converse) => {
                self.agent.push(json!({"role": "system", "content": "A reminder."}));
                self.agent.round("", "after_reminder.md", "ok");
            }
            5 => return self.agent.send().await,
            6 if !self.earlier.is_empty() => {
                let back = self.below(self.earlier.len().min(6) as u64) as usize;
                self.earlier.truncate(self.earlier.len() - back);
                (self.agent, self.rules) = self.earlier.pop().unwrap();
            }
            7 | 8 => {
                let response = self.agent.finish().await;
                self.give_rule();
                return response;
            }
            _ => {}
        }
        self.earlier.push((self.agent.clone(), self.rules.clone()));
        let results: Vec<_> = (0..1 + self.below(5) / 2).map(|_| self.text()).collect();
        self.agent.read_several(&Vec::from_iter(results.iter().map(|text| ("file.rs", text.as_str())))).await
    }
}

async fn walk(rig: &Rig, api: Api, seed: u64, reliable: bool, is_strict: bool) {
    let agent = rig.running(api).await;
    let mut walk =
        Walk { agent, numbers: Box::new(content::random(seed)), rules: Vec::new(), earlier: Vec::new() };
    for step in 0..STEPS {
        let faults =
            [Summariser::Fail, Summariser::Blank, Summariser::Huge, Summariser::Forget, Summariser::Forget];
        let fault = faults[walk.below(5) as usize];
        rig.mock.summariser(if reliable { Summariser::Forget } else { fault });
        let response = walk.step().await;
        let (stats, at) = (rig.mock.stats(), format!("{api:?}, seed {seed}, step {step}: {response:?}"));
        assert_eq!(stats.violations, [""; 0], "{at}");
        // Bedrock has no count endpoint, so near the limit the provider judges.
        assert!(stats.oversized == 0 || api == Api::Converse, "{at}");
        if response.status == 200 {
            let sent = rig.mock.last(Kind::Chat);
            let unsent = walk.rules.len().saturating_sub(1);
            assert_eq!(walk.rules[..unsent].iter().find(|rule| !sent.text().contains(*rule)), None, "{at}");
        } else {
            assert!(is_strict && response.status == 400, "{at}");
        }
    }
}

async fn walks(config: &str, reliable: bool) {
    let count = std::env::var("WALKS").map_or(1, |count| count.parse().unwrap());
    let rig =
        Rig::start(LIMIT, &format!("{config}compaction.max_per_turn = 100\nbreaker.cooldown = '50ms'")).await;
    for (n, api) in Api::ALL.into_iter().enumerate() {
        for seed in 0..count {
            walk(&rig, api, seed * 6 + n as u64, reliable, config.contains(REFUSE_WHEN_OPEN)).await;
        }
    }
}

#[tokio::test]
async fn with_a_working_summariser_every_request_is_answered_and_keeps_every_rule() {
    walks("", true).await;
}

#[tokio::test]
async fn with_a_faulty_one_too() {
    walks(BLOCKING, false).await;
}

#[tokio::test]
async fn with_a_faulty_one_and_a_strict_breaker_nothing_invalid_or_oversized_is_sent() {
    walks(&format!("{BLOCKING}{REFUSE_WHEN_OPEN}"), false).await;
}
