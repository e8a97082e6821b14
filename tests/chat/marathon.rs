//! Twenty windows of work in one conversation, with a summariser that forgets everything.
//!
//! `cargo test --test proxy marathon -- --nocapture` prints the figures.

use crate::support::*;

const WINDOW: u64 = 32_768;
const ROUNDS: u64 = 400;
/// Each turn has one rule in its prompt, and one in steering half-way through.
const ROUNDS_PER_TURN: u64 = 40;

fn rule(n: u64) -> String {
    format!("Rule {n}: never change anything under vendor/library_{n}.")
}

fn path(round: u64) -> String {
    format!("src/module_{round}/part_{}.rs", round * 7)
}

/// The length of a tool result, in o200k tokens, that makes twenty windows by this provider's count.
fn result_length(mock: &Mock, agent: &Agent) -> u64 {
    let size = |tokens| {
        let mut sample = agent.clone();
        sample.user(&prose(0, tokens));
        sample.size(mock)
    };
    (20 * WINDOW * 1_000).div_ceil(ROUNDS * (size(2_000) - size(1_000)))
}

async fn run(api: Api, config: &str) {
    let rig = Rig::start(WINDOW, config).await;
    let mut agent = rig.agent(api);
    let length = result_length(&rig.mock, &agent);
    for round in 0..ROUNDS {
        if round % (ROUNDS_PER_TURN / 2) == 0 {
            agent.user(&rule(round / (ROUNDS_PER_TURN / 2)));
        }
        agent.stream = round % 3 != 0;
        agent.read(&path(round), &prose(round, length)).await.ok();
        if (round + 1) % ROUNDS_PER_TURN == 0 {
            agent.finish().await.ok();
        }
    }

    let (stats, last) = (rig.mock.stats(), rig.mock.last(Kind::Chat));
    let rules = (0..20).filter(|&n| last.text().contains(&rule(n))).count();
    let paths = (ROUNDS - 100..ROUNDS).filter(|&round| last.text().contains(&path(round))).count();
    agent.user("Thank you.");
    let windows = agent.size(&rig.mock) as f64 / WINDOW as f64;
    println!(
        "{api:?}: {windows:.1} windows in {} requests; {} broke the cached prefix; {} summary calls; \
         largest input {}; kept {rules} of 20 rules and {paths} of the last 100 paths",
        stats.chats, stats.prefix_breaks, stats.summaries, stats.largest_input
    );
    rig.mock.assert_clean();
    assert!(windows >= 20.0 && stats.summaries > 0);
    assert_eq!((rules, paths), (20, 100));
    assert!(stats.prefix_breaks * 6 <= stats.chats);
}

#[tokio::test]
async fn on_chat() {
    run(Api::Chat, "").await;
}

#[tokio::test]
async fn on_responses() {
    run(Api::Responses, "").await;
}

#[tokio::test]
async fn on_anthropic() {
    run(Api::Anthropic, "").await;
}

#[tokio::test]
async fn on_gemini() {
    run(Api::Gemini, "").await;
}

#[tokio::test]
async fn on_ollama() {
    run(Api::Ollama, "").await;
}

#[tokio::test]
async fn on_converse() {
    run(Api::Converse, "").await;
}
