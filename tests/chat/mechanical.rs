//! The default endings: where no summary may be written, the work goes on with a mechanical one.

use crate::{support::*, *};

const RULE: &str = "Never touch the billing tables.";

#[tokio::test]
async fn a_mechanical_summary_is_valid_on_every_api_and_host_and_calls_no_model() {
    let rig = Rig::start(LIMIT, "compaction.strategy = 'mechanical'").await;
    for agent in shapes::on_every_host(&rig, true) {
        let mut agent = agent.begin().await;
        agent.user_with(RULE, Some(&png(64, 64, 100)));
        // The second summary replaces the first, under thinking that was signed after it.
        for _ in 0..2 {
            agent.talk_until(&rig.mock, agent.size(&rig.mock) + OVER_LIMIT);
            agent.read("a.rs", "Short.").await.expect("compacted");
            let breaks = rig.mock.stats().prefix_breaks;
            agent.read("b.rs", "Short.").await.expect("reapplied");
            assert_eq!(rig.mock.stats().prefix_breaks, breaks, "{}", agent.path());
            let sent = rig.mock.last(Kind::Chat);
            assert!(sent.text().contains(RULE) && sent.tokens < THRESHOLD, "{}", agent.path());
        }
    }
    rig.mock.assert_clean();
    assert_eq!(rig.mock.stats().summaries, 0);
    assert_eq!(rig.proxy.metric("plimsoll_compaction_steps_total", &["mechanical"]).await, 24.0);
}

/// Runs one turn of four windows, in which every request must succeed.
async fn long_turn(rig: &Rig) {
    let mut agent = rig.running(Api::Chat).await;
    agent.user(RULE);
    for n in 0..4 * LIMIT / 800 {
        agent.round(&prose(n, 800), &format!("notes_{n}.md"), "ok");
        agent.send().await.ok();
    }
    assert!(rig.mock.last(Kind::Chat).text().contains(RULE));
    rig.mock.assert_clean();
}

#[tokio::test]
async fn an_open_breaker_stops_the_spending_and_not_the_work() {
    let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}breaker.failures = 2")).await;
    rig.mock.summariser(Summariser::Fail);
    long_turn(&rig).await;
    assert_eq!(rig.mock.stats().summaries, 2);
    assert!(rig.proxy.metric("plimsoll_attempts_held_total", &["breaker"]).await > 0.0);
}

#[tokio::test]
async fn past_the_cap_the_turn_goes_on_with_its_last_notes() {
    let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}compaction.max_per_turn = 1")).await;
    long_turn(&rig).await;
    assert_eq!(rig.mock.stats().summaries, 1);
    assert!(rig.mock.last(Kind::Chat).text().contains("SUMMARY-1"));
    assert!(rig.proxy.metric("plimsoll_attempts_held_total", &["cap"]).await > 0.0);
}
