//! This build takes over a store that release 0.1.0 wrote.

use std::{
    collections::BTreeSet,
    fmt::Write,
    time::{SystemTime, UNIX_EPOCH},
};

use regex::{Captures, Regex};

use super::{
    pair::{BLOCKING, LIMIT, PATIENT, REFUSE_WHEN_OPEN, at},
    valkey::Valkey,
};
use crate::support::{fixed::*, *};

/// The first line is the secret. Each other line is a key, a field and its value.
const DUMP: &str = include_str!("store-0.1.0.txt");
const NOTES: &str = "Notes that the earlier release stored.";

/// An open breaker refuses, as it did in that release.
async fn start(store: &Valkey) -> Rig {
    start_with(store, REFUSE_WHEN_OPEN).await
}

async fn start_with(store: &Valkey, config: &str) -> Rig {
    let rig = Rig::roomy(LIMIT, &format!("state.url = '{}'\n{PATIENT}{BLOCKING}{config}", store.url())).await;
    rig.mock.set(|settings| settings.lenient_signatures = true);
    rig
}

/// A conversation that is over the limit without a summary.
fn conversation(rig: &Rig, api: Api, key: &str) -> Agent {
    let mut agent = opening(rig.agent(api).key(key));
    long_talk(&mut agent, "river", 10_000);
    agent
}

/// Loads the dump, with its times shifted as if it had just been written.
async fn restored() -> Valkey {
    let (secret, fields) = DUMP.split_once('\n').unwrap();
    let rows: Vec<Vec<_>> = fields.lines().map(|line| line.splitn(3, ' ').collect()).collect();
    let is_revision = |row: &[&str]| row[1].ends_with(":revision");
    let micros = |text: &str| text.parse::<i64>().unwrap();
    let written = rows.iter().filter(|row| is_revision(row)).map(|row| micros(row[2])).max().unwrap();
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros() as i64;
    let shift = |text: &str| (micros(text) - written + now).to_string();
    let deadline = Regex::new(r#"(until":)(\d+)"#).unwrap();

    let store = Valkey::running().await;
    store.ask::<()>(&["SET", "plimsoll:secret", secret]);
    for row in &rows {
        let value = if is_revision(row) {
            shift(row[2])
        } else {
            deadline
                .replace_all(row[2], |found: &Captures| format!("{}{}", &found[1], shift(&found[2])))
                .into()
        };
        store.ask::<()>(&["HSET", row[0], row[1], &value]);
    }
    store
}

#[tokio::test]
async fn its_checkpoints_are_reapplied_with_no_new_summary() {
    let store = restored().await;
    let rig = start(&store).await;
    for api in Api::ALL {
        let mut agent = conversation(&rig, api, "summarised");
        round(&mut agent, "later", "", "ok");
        agent.send().await.expect("reapplied");
        assert!(rig.mock.last(Kind::Chat).text().contains(NOTES), "{api:?}");
    }
    assert_eq!(rig.mock.stats().summaries, 0);
    rig.mock.assert_clean();
}

#[tokio::test]
async fn its_open_breaker_holds() {
    let store = restored().await;
    let rig = start(&store).await;
    conversation(&rig, Api::Anthropic, "failing").send().await.refused("breaker_open");
    assert_eq!(rig.mock.stats().summaries, 0);
    conversation(&rig, Api::Anthropic, "unknown").send().await.expect("compacted");
}

#[tokio::test]
async fn by_default_its_open_breaker_stops_the_spending_and_not_the_work() {
    let store = restored().await;
    let rig = start_with(&store, "").await;
    conversation(&rig, Api::Anthropic, "failing").send().await.expect("compacted");
    assert_eq!(rig.mock.stats().summaries, 0);
}

#[tokio::test]
async fn its_notes_carry_over_into_the_next_summary() {
    let store = restored().await;
    let rig = start(&store).await;
    for api in Api::ALL {
        let mut agent = conversation(&rig, api, "summarised");
        long_talk(&mut agent, "garden", 10_000);
        agent.send().await.expect("compacted");
        let call = rig.mock.last(Kind::Summary);
        assert!(call.text().contains(NOTES) && !call.text().contains("river river"), "{api:?}");
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn its_records_are_found_from_far_ahead_copied_and_left_as_they_are() {
    let store = restored().await;
    let version_1 = || store.records().into_iter().filter(|(key, ..)| !key.contains(":v2:"));
    let before: BTreeSet<_> = version_1().collect();
    let rig = start(&store).await;
    let mut agent = conversation(&rig, Api::Chat, "summarised");
    (0..30).for_each(|number| round(&mut agent, &format!("later{number}"), "", "ok"));
    agent.send().await.expect("reapplied");
    store.settled_fields(&rig.proxy).await;
    assert_eq!(version_1().collect::<BTreeSet<_>>(), before);

    for (key, ..) in &before {
        store.ask::<()>(&["DEL", key]);
    }
    let rig = start(&store).await;
    at(&rig.proxy, &agent).send().await.expect("reapplied");
    assert!(rig.mock.last(Kind::Chat).text().contains(NOTES));
}

#[tokio::test]
async fn of_its_record_and_ours_under_one_key_the_later_wins() {
    let store = restored().await;
    let rig = start(&store).await;
    let mut agent = conversation(&rig, Api::Anthropic, "failing");
    // Both releases keep a running conversation's breaker at its cut.
    round(&mut agent, "later", "", "ok");
    let refusal = agent.send().await.refused("breaker_open");
    let (admin, id) = (rig.proxy.admin, refusal.header("x-plimsoll-conversation"));
    Request::post(format!("http://{admin}/conversations/{id}/reset"), "").send().await.ok();
    rig.mock.summariser(Summariser::Fail);
    agent.send().await;
    assert_eq!(rig.mock.stats().summaries, 1);

    // The earlier release writes its open breaker again.
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros().to_string();
    for key in store.keys("plimsoll:record:*") {
        if store.ask(&["HEXISTS", &key, "control"]) {
            store.ask::<()>(&["HSET", &key, "control:revision", &now]);
        }
    }
    agent.send().await.refused("breaker_open");
    assert_eq!(rig.mock.stats().summaries, 1);
}

#[tokio::test]
async fn its_unreadable_records_are_reported_and_left() {
    let store = restored().await;
    for (key, field, _) in store.records() {
        store.ask::<()>(&["HSET", &key, &field, "not JSON"]);
    }
    let before = store.records();
    let rig = start(&store).await;
    let agent = conversation(&rig, Api::Chat, "summarised");
    agent.send().await.expect("compacted");
    agent.send().await.expect("reapplied");
    assert!(rig.proxy.metric("plimsoll_store_damage_total", &["record"]).await > 0.0);
    let after = store.records();
    assert!(before.iter().all(|record| after.contains(record)));
}

#[tokio::test]
#[ignore = "prints a new dump; set TEST_BINARY to the release that is to write it"]
async fn print_dump() {
    let store = Valkey::running().await;
    let rig = start(&store).await;
    rig.mock.set(|settings| settings.summary_text = Some(NOTES.into()));
    for api in Api::ALL {
        conversation(&rig, api, "summarised").send().await.expect("compacted");
    }
    rig.mock.summariser(Summariser::Fail);
    let failing = conversation(&rig, Api::Anthropic, "failing");
    for _ in 0..3 {
        failing.send().await;
    }
    failing.send().await.refused("breaker_open");

    let mut dump = store.ask::<String>(&["GET", "plimsoll:secret"]);
    for ((key, field), value) in store.settled_fields(&rig.proxy).await {
        write!(dump, "\n{key} {field} {value}").unwrap();
    }
    println!("{dump}");
}
