//! What a request costs the store does not grow with its conversation.

use regex::Regex;

use super::{
    pair::{PATIENT, at},
    valkey::Valkey,
};
use crate::support::{fixed::*, *};

const REQUESTS: u64 = 100;

/// The commands and the microseconds of CPU for each request, when two replicas take turns.
async fn cost(rounds: u64) -> (f64, f64) {
    let (store, mock) = (Valkey::running().await, Mock::start(Settings::window(1_000_000)).await);
    let config = format!("state.url = '{}'\n{PATIENT}{}", store.url(), rig::limit(1_000_000));
    let replicas = [Proxy::start(&mock.url(), &config).await, Proxy::start(&mock.url(), &config).await];
    let mut agent = Agent::new(Api::Chat, &replicas[0].url);
    agent.user("Begin.");
    (0..rounds).for_each(|number| round(&mut agent, &format!("old{number}"), "", "ok"));
    let total = |pattern: &str| -> f64 {
        let info: String = store.ask(&["INFO", "everything"]);
        Regex::new(pattern).unwrap().captures_iter(&info).map(|found| found[1].parse::<f64>().unwrap()).sum()
    };
    let totals = || (total(r"total_commands_processed:(\d+)"), total(r"used_cpu_(?:sys|user):([\d.]+)"));
    let mut before = totals();
    for (number, replica) in (0..REQUESTS + 2).zip(replicas.iter().cycle()) {
        if number == 2 {
            before = totals();
        }
        round(&mut agent, &format!("new{number}"), "", "ok");
        mock.reply_next(Reply::json(200, &serde_json::json!({"usage": {"prompt_tokens": 20 * rounds}})));
        at(replica, &agent).send().await.expect("forwarded");
    }
    let after = totals();
    ((after.0 - before.0) / REQUESTS as f64, (after.1 - before.1) * 1e6 / REQUESTS as f64)
}

#[tokio::test]
async fn a_long_conversation_takes_as_few_commands_as_a_short_one() {
    let (short, long) = (cost(100).await, cost(4_000).await);
    println!("commands and µs of CPU: {short:.0?} at 100 rounds, {long:.0?} at 4,000");
    assert!(long.0 < 1.25 * short.0);
}
