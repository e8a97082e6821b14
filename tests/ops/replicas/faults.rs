//! The store or a replica fails, and no client sees an error.

use rustix::process::Signal;

use super::{pair::*, valkey::Valkey};
use crate::support::*;

/// Once a compaction has brought the replicas back in step, each further one costs one summary and
/// the provider refuses nothing.
async fn assert_in_step(pair: &Pair, agent: &mut Agent) {
    while compactions(&pair.take_turns(agent, 2).await) == 0 {}
    let before = pair.mock().stats();
    let compactions = compactions(&pair.take_turns(agent, 14).await);
    let after = pair.mock().stats();
    assert!(compactions > 0);
    assert_eq!((after.summaries - before.summaries, after.violations), (compactions, before.violations));
}

#[tokio::test]
async fn a_killed_store_is_reported_and_rejoined() {
    let mut pair = Pair::start(BLOCKING).await;
    let mut agent = pair.long_conversation().await;
    pair.take_turns(&mut agent, 2).await;

    pair.store.kill().await;
    assert!(compactions(&pair.take_turns(&mut agent, 14).await) > 0);
    pair.until_store_is(false).await;

    pair.store.start(&[]).await;
    pair.until_store_is(true).await;
    assert_in_step(&pair, &mut agent).await;
    assert_eq!(pair.mock().stats().oversized, 0);
    assert_eq!(pair.total("plimsoll_store_outages_total", &[]).await, 2.0);
    let log = pair.second.log();
    assert_eq!(["is not answering", "is back"].map(|line| log.matches(line).count()), [1, 1], "{log}");
}

#[tokio::test]
async fn a_store_that_hangs_is_left_alone_until_it_answers() {
    let pair = Pair::on(Valkey::running().await, &format!("{BLOCKING}state.timeout = '1s'")).await;
    let mut agent = pair.long_conversation().await;

    pair.store.signal(Signal::STOP);
    assert!(compactions(&pair.take_turns(&mut agent, 14).await) > 0);
    pair.until_store_is(false).await;

    pair.store.signal(Signal::CONT);
    pair.until_store_is(true).await;
    assert_in_step(&pair, &mut agent).await;
}

#[tokio::test]
async fn replicas_that_start_before_their_store_serve_and_then_join_it() {
    let mut pair = Pair::on(Valkey::stopped(), &format!("{BLOCKING}{PATIENT}")).await;
    pair.second.admin("/readyz").await.ok();
    let mut agent = pair.long_conversation().await;
    pair.take_turns(&mut agent, 2).await;

    pair.store.start(&[]).await;
    pair.until_store_is(true).await;
    assert_in_step(&pair, &mut agent).await;
}

#[tokio::test]
async fn an_emptied_store_is_refilled_from_a_replicas_memory() {
    let mut pair = Pair::start(BLOCKING).await;
    let mut agent = pair.long_conversation().await;
    agent.read("a.rs", "Short.").await.expect("compacted");
    pair.store.kill().await;
    pair.until_store_is(false).await;
    pair.store.start(&[]).await;
    pair.until_store_is(true).await;

    agent.read("b.rs", "Short.").await.expect("reapplied");
    let holds_checkpoint =
        async || pair.store.records().into_iter().find(|(_, kind, _)| kind == "checkpoint");
    eventually("the checkpoint", holds_checkpoint).await;
    at(&pair.newcomer().await, &agent).send().await.expect("reapplied");
    assert_eq!(pair.summaries(), 1);
    pair.mock().assert_clean();
}

#[tokio::test]
async fn a_summary_outlives_a_store_that_is_killed_in_mid_attempt() {
    let mut pair = Pair::start(BLOCKING).await;
    let agent = pair.long_conversation().await;
    let first = pair.hold_attempt(&agent).await;
    let second = tokio::spawn(at(pair.replica(1), &agent).request().send());
    settle().await;
    pair.store.kill().await;
    pair.mock().summariser(Summariser::Forget);
    first.await.unwrap().unwrap().expect("compacted");
    second.await.unwrap().expect("compacted");
    pair.mock().assert_clean();
}

#[tokio::test]
async fn an_attempt_is_claimed_again_in_a_store_that_has_lost_it() {
    let pair = Pair::start(BLOCKING).await;
    let agent = pair.long_conversation().await;
    let first = pair.hold_attempt(&agent).await;
    pair.store.ask::<()>(&["FLUSHALL"]);
    eventually("the claim", async || pair.store.keys("plimsoll:attempt:*").pop()).await;

    let second = tokio::spawn(at(pair.replica(1), &agent).request().send());
    settle().await;
    pair.mock().summariser(Summariser::Forget);
    first.await.unwrap().unwrap().ok();
    second.await.unwrap().ok();
    assert_eq!(pair.summaries(), 1);
}

#[tokio::test]
async fn a_killed_replicas_conversation_goes_on_with_its_checkpoint() {
    let mut pair = Pair::start(BLOCKING).await;
    let mut agent = at(pair.replica(0), &pair.long_conversation().await);
    agent.read("a.rs", "Short.").await.expect("compacted");
    pair.rig.proxy.child.kill().await.unwrap();
    at(pair.replica(1), &agent).finish().await.expect("reapplied");
    assert_eq!(pair.summaries(), 1);
    pair.mock().assert_clean();
}

#[tokio::test]
async fn the_attempt_of_a_killed_replica_is_taken_over_and_is_no_failure() {
    let mut pair = Pair::start(&format!("{BLOCKING}breaker.failures = 1")).await;
    let agent = pair.long_conversation().await;
    pair.hold_attempt(&agent).await;
    let waiting = tokio::spawn(at(pair.replica(1), &agent).request().send());
    settle().await;
    assert_eq!(pair.summaries(), 1);

    pair.rig.proxy.child.kill().await.unwrap();
    pair.mock().summariser(Summariser::Forget);
    waiting.await.unwrap().expect("compacted");
    assert_eq!(pair.summaries(), 2);
    pair.mock().assert_clean();
}

#[tokio::test]
async fn a_store_that_is_full_and_refuses_writes_causes_no_error() {
    let pair = Pair::start(BLOCKING).await;
    let mut agent = pair.long_conversation().await;
    pair.store.ask::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    assert!(compactions(&pair.take_turns(&mut agent, 14).await) > 0);
    pair.until_store_is(false).await;
    assert!(pair.second.log().contains("OOM"), "{}", pair.second.log());
}
