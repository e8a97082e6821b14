//! The store holds something that no replica wrote. Sharing goes on, and operators are told.

use super::{pair::*, valkey::Valkey};
use crate::support::*;

/// A conversation with a summary, which replica 0 wrote.
async fn summarised(pair: &Pair) -> Agent {
    let mut agent = at(pair.replica(0), &pair.long_conversation().await);
    agent.talk_until(pair.mock(), LIMIT + 500);
    agent.send().await.expect("compacted");
    pair.store.settled_fields(pair.replica(0)).await;
    agent
}

async fn assert_reported_and_still_shared(pair: &Pair, agent: &Agent, what: &str) {
    pair.store.settled_fields(pair.replica(0)).await;
    at(&pair.newcomer().await, agent).send().await.expect("reapplied");
    assert_eq!(pair.summaries(), 1);
    assert!(pair.total("plimsoll_store_damage_total", &[what]).await > 0.0);
    assert!((pair.replica(0).log() + &pair.replica(1).log()).contains("holds something unusable"));
    assert_eq!(pair.total("plimsoll_store_outages_total", &[]).await, 0.0);
}

#[tokio::test]
async fn a_bad_secret_is_replaced() {
    for [command, value] in [["SET", "[1,2]"], ["SET", ""], ["LPUSH", "[1,2,3,4]"]] {
        let store = Valkey::running().await;
        store.ask::<()>(&[command, "plimsoll:secret", value]);
        let pair = Pair::on(store, &format!("{PATIENT}{BLOCKING}")).await;
        pair.until_store_is(true).await;
        let agent = summarised(&pair).await;
        assert_reported_and_still_shared(&pair, &agent, "secret").await;
    }
}

#[tokio::test]
async fn keys_of_the_wrong_type_are_replaced_or_passed_over() {
    let pair = Pair::start(BLOCKING).await;
    let agent = summarised(&pair).await;
    for key in pair.store.keys("plimsoll:v2:*") {
        pair.store.ask::<()>(&["SET", &key, "text"]);
        pair.store.ask::<()>(&["SADD", &key.replace(":v2:", ":"), "member"]);
    }
    agent.send().await.expect("reapplied");
    assert_reported_and_still_shared(&pair, &agent, "key").await;
}

#[tokio::test]
async fn a_bad_record_or_revision_is_replaced_from_memory() {
    let late = "7000000000000000";
    for (record, revision) in
        [("{", late), (r#"{"version":2,"record":{"heir":"x"}}"#, late), ("", "soon"), ("", "1e99")]
    {
        let pair = Pair::start(BLOCKING).await;
        let agent = summarised(&pair).await;
        for (key, field, _) in pair.store.records() {
            pair.store.ask::<()>(&["HSET", &key, &field, record, &format!("{field}:revision"), revision]);
        }
        agent.send().await.expect("reapplied");
        assert_reported_and_still_shared(&pair, &agent, "record").await;
    }
}

#[tokio::test]
async fn a_claim_that_never_expires_holds_up_nothing() {
    let pair = Pair::start(BLOCKING).await;
    let mut agent = at(pair.replica(0), &pair.long_conversation().await);
    for key in pair.store.keys("plimsoll:v2:record:*") {
        pair.store.ask::<()>(&["LPUSH", &key.replace(":v2:record:", ":attempt:"), "item"]);
    }
    agent.talk_until(pair.mock(), LIMIT + 500);
    agent.send().await.expect("compacted");
    assert_reported_and_still_shared(&pair, &agent, "key").await;
}
