//! Who waits for an attempt, who shares it, and what happens when they leave.

use tokio::task::{JoinHandle, JoinSet};

use super::breaker::Case;
use crate::{support::*, *};

const ONE_FAILURE_OPENS: &str = "breaker.failures = 1";

impl Case {
    /// Sends a request that waits on a held summary call.
    async fn wait_on_summary(&self) -> JoinHandle<Response> {
        let calls = self.calls() + 1;
        self.rig.mock.summariser(Summariser::Hang);
        let client = tokio::spawn(self.agent.request().send());
        self.rig.mock.until("a summary call", |stats| stats.summaries == calls).await;
        client
    }

    async fn fail_held_call(&self) {
        self.rig.mock.summariser(Summariser::Fail);
        self.rig.mock.until("the failure", |stats| stats.summaries_answered == stats.summaries).await;
        self.rig.mock.summariser(Summariser::Forget);
        let running = async || self.rig.proxy.metric("plimsoll_attempts_running", &[]).await;
        eventually("the end of the attempt", async || (running().await == 0.0).then_some(())).await;
    }

    /// The only client leaves, and then its summary call fails.
    pub async fn abandon_and_fail(&self) {
        self.wait_on_summary().await.abort();
        settle().await;
        self.fail_held_call().await;
    }
}

#[tokio::test]
async fn a_request_that_fits_is_forwarded_unchanged_while_its_summary_is_written() {
    let mut case = Case::start(true, "").await;
    case.wait_on_summary().await.await.unwrap().expect("forwarded");
    assert_eq!(case.rig.mock.last(Kind::Chat).text(), case.agent.body());
    case.agent.read("more.rs", "Work goes on meanwhile.").await.expect("forwarded");

    case.rig.mock.summariser(Summariser::Forget);
    case.verdict().await.expect("compacted");
    assert!(case.rig.mock.last(Kind::Chat).text().contains("SUMMARY-1"));
    assert_eq!(case.calls(), 1);
}

#[tokio::test]
async fn a_request_over_the_limit_waits_for_the_attempt_already_running() {
    let mut case = Case::start(true, "").await;
    case.wait_on_summary().await.await.unwrap().ok();
    case.agent.talk_until(&case.rig.mock, LIMIT + 200);
    let waiting = tokio::spawn(case.agent.request().send());
    settle().await;
    assert!(!waiting.is_finished());
    case.rig.mock.summariser(Summariser::Forget);
    waiting.await.unwrap().expect("compacted");
    assert_eq!(case.calls(), 1);
}

#[tokio::test]
async fn ten_requests_share_one_attempt_and_its_failure_counts_once() {
    let case = Case::start(false, "breaker.failures = 2").await;
    let first = case.wait_on_summary().await;
    let others: JoinSet<_> = (0..9).map(|_| case.agent.request().send()).collect();
    settle().await;
    assert_eq!(case.calls(), 1);
    case.fail_held_call().await;
    first.await.unwrap().expect("forwarded");
    assert!(others.join_all().await.iter().all(|response| response.status == 200));
    assert!(case.agent.send().await.ok().tokens() < THRESHOLD);
}

#[tokio::test]
async fn an_attempt_that_every_client_has_left_is_no_failure() {
    let case = Case::start(false, ONE_FAILURE_OPENS).await;
    case.abandon_and_fail().await;
    case.agent.send().await.expect("compacted");
}

#[tokio::test]
async fn an_attempt_that_one_client_still_waits_for_can_fail() {
    let case = Case::start(false, ONE_FAILURE_OPENS).await;
    let leaving = case.wait_on_summary().await;
    let staying = tokio::spawn(case.agent.request().send());
    settle().await;
    leaving.abort();
    settle().await;
    case.fail_held_call().await;
    staying.await.unwrap();
    case.agent.send().await.refused("breaker_open");
}

#[tokio::test]
async fn a_client_that_resends_joins_the_attempt_that_it_left() {
    let case = Case::start(false, "").await;
    case.wait_on_summary().await.abort();
    settle().await;
    let resent = tokio::spawn(case.agent.request().send());
    settle().await;
    case.rig.mock.summariser(Summariser::Forget);
    resent.await.unwrap().expect("compacted");
    assert_eq!((case.calls(), case.rig.mock.stats().cancelled), (1, 0));
}

#[tokio::test]
async fn an_abandoned_attempt_is_cancelled_in_the_end_but_one_from_the_background_is_not() {
    let mut background = Case::start(true, ONE_FAILURE_OPENS).await;
    background.wait_on_summary().await.await.unwrap().ok();
    background.agent.talk_until(&background.rig.mock, LIMIT + 200);
    let waiting = tokio::spawn(background.agent.request().send());
    settle().await;
    waiting.abort();
    settle().await;

    let blocking = Case::start(false, ONE_FAILURE_OPENS).await;
    blocking.wait_on_summary().await.abort();
    blocking.rig.mock.until("the call cancelled", |stats| stats.cancelled == 1).await;
    blocking.rig.mock.summariser(Summariser::Forget);
    blocking.verdict().await.expect("compacted");

    assert_eq!(background.rig.mock.stats().cancelled, 0);
    background.fail_held_call().await;
    background.agent.send().await.refused("breaker_open");
}

#[tokio::test]
async fn a_finished_summary_is_not_applied_to_a_request_under_the_threshold() {
    let mut case =
        Case::start(true, "[[clients]]\nuser_agent = 'patient'\ncompaction.threshold = 0.95").await;
    let mut rewound = case.agent.clone();
    case.agent.round("", "large.log", &prose(1, 300));
    case.wait_on_summary().await.await.unwrap().ok();
    case.rig.mock.summariser(Summariser::Forget);
    settle().await;

    // The same history, for a client whose threshold is higher.
    rewound = rewound.header("user-agent", "patient");
    rewound.round("", "small.log", "Short.");
    rewound.send().await.expect("forwarded");
    case.verdict().await.expect("compacted");
    assert_eq!(case.calls(), 1);
}
