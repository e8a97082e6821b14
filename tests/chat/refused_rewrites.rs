//! A checkpoint is on trial until a provider has accepted it once.

use serde_json::json;

use crate::{support::*, *};

const STUB: &str = "output removed by Plimsoll";
const METRIC: &str = "plimsoll_refused_rewrites_total";

fn refuse_next(rig: &Rig, message: &str) {
    let error = json!({"error": {"type": "invalid_request_error", "message": message}});
    rig.mock.reply_next(Reply::json(400, &error).header("request-id", message));
}

#[tokio::test]
async fn a_refused_prune_is_retried_in_another_form_and_counted() {
    // This leaves room between the threshold and the limit for every model's estimate.
    let rig = Rig::start(LIMIT, &format!("{BLOCKING}compaction.threshold = 0.6")).await;
    for api in Api::ALL {
        // The history as it is still fits at the first size. At the second, whole rounds must go.
        for size in [THRESHOLD, OVER_LIMIT] {
            let mut agent = rig.running(api).await.streaming(true);
            agent.round("", "large.log", &prose(size, fixed::words(&agent, size as usize - 1_200) as u64));
            agent.read_until(&rig.mock, size);
            let whole = agent.body();
            refuse_next(&rig, "Unsupported content.");
            agent.read("a.rs", "Short.").await.ok();
            let chats = rig.mock.seen(Kind::Chat);
            let [.., refused, retry] = &chats[..] else { panic!("no retry") };
            assert!(refused.text() != whole && refused.text() != retry.text(), "{api:?}");
            assert_eq!(retry.text() == whole, size < LIMIT, "{api:?}");

            agent.finish().await.ok();
            let next = rig.mock.last(Kind::Chat);
            assert!(next.tokens < THRESHOLD && refused.text().contains(STUB), "{api:?}");
            assert!(!next.text().contains(STUB), "{api:?} used the refused kind of edit again");
        }
    }
    assert_eq!(rig.proxy.metric(METRIC, &[]).await, 12.0);
    rig.mock.assert_clean();
}

#[tokio::test]
async fn if_the_retry_fails_too_the_client_gets_the_first_error_and_keeps_its_summary() {
    let rig = Rig::roomy(LIMIT, BLOCKING).await;
    let mut agent = rig.running(Api::Chat).await;
    agent.talk_until(&rig.mock, OVER_THRESHOLD);
    refuse_next(&rig, "first");
    refuse_next(&rig, "second");
    let relayed = agent.send().await.says("first");
    assert_eq!((relayed.status, relayed.header("request-id")), (400, "first"));

    refuse_next(&rig, "third");
    agent.send().await.says("third");
    assert_eq!(rig.mock.stats().chats, 4, "this turn has had its one retry");
    agent.send().await.expect("reapplied");
    assert_eq!((rig.mock.stats().summaries, rig.proxy.metric(METRIC, &[]).await), (1, 0.0));
}

#[tokio::test]
async fn an_error_after_the_checkpoint_was_accepted_is_relayed_at_once() {
    let rig = Rig::start(LIMIT, "").await;
    let mut agent = rig.running(Api::Chat).await;
    agent.read_until(&rig.mock, OVER_THRESHOLD);
    agent.read("a.rs", "Short.").await.expect("compacted");
    refuse_next(&rig, "Unsupported content.");
    assert_eq!(agent.send().await.status, 400);
    assert_eq!(rig.mock.stats().chats, 3);
}
