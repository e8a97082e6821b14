//! Each row of the breaker's table, for attempts that block and for those in the background. The rows
//! that need a cooldown to pass are in the core's simulator, and the default ending is in `mechanical`.

use crate::{support::*, *};

/// A conversation that is over the threshold, fits, and can be shrunk only by a summary.
pub struct Case {
    pub rig: Rig,
    pub agent: Agent,
    background: bool,
}

impl Case {
    /// An open breaker refuses, which shows its state.
    pub async fn start(background: bool, config: &str) -> Self {
        Self::with(background, &format!("{REFUSE_WHEN_OPEN}{config}")).await
    }

    async fn with(background: bool, config: &str) -> Self {
        let rig = Rig::roomy(LIMIT, &format!("compaction.background = {background}\n{config}")).await;
        let mut agent = rig.running(Api::Chat).await;
        agent.talk_until(&rig.mock, OVER_THRESHOLD);
        Self { rig, agent, background }
    }

    pub fn calls(&self) -> u64 {
        self.rig.mock.stats().summaries
    }

    /// Lets exactly one attempt start, and end in this way.
    async fn attempt(&self, outcome: Summariser) {
        let (mock, calls) = (&self.rig.mock, self.calls() + 1);
        if self.background {
            // A request starts nothing until the proxy has finished with the attempt before, so it is resent.
            mock.summariser(Summariser::Hang);
            eventually("an attempt", async || {
                self.agent.send().await.ok();
                (self.calls() == calls).then_some(())
            })
            .await;
            mock.summariser(outcome);
            mock.until("the summary's answer", |stats| stats.summaries_answered == calls).await;
        } else {
            mock.summariser(outcome);
            self.agent.send().await;
        }
        assert_eq!(self.calls(), calls);
    }

    /// The first answer that shows how the last attempt ended.
    pub async fn verdict(&self) -> Response {
        let decided =
            async || Some(self.agent.send().await).filter(|response| response.action() != "forwarded");
        eventually("the end of an attempt", decided).await
    }

    async fn open(&self) -> Response {
        for _ in 0..3 {
            self.attempt(Summariser::Fail).await;
        }
        self.verdict().await.refused("breaker_open")
    }

    /// After a compaction, grows the history until what is sent is over the threshold again.
    fn regrow(&mut self, compacted: &Response) {
        let size = self.agent.size(&self.rig.mock) + OVER_THRESHOLD - compacted.tokens();
        self.agent.talk_until(&self.rig.mock, size);
    }
}

macro_rules! blocking_and_background {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn blocking() {
                super::$test(false).await;
            }

            #[tokio::test]
            async fn background() {
                super::$test(true).await;
            }
        }
    )*};
}

blocking_and_background!(
    the_third_failure_opens_it_and_nothing_more_goes_upstream,
    a_success_resets_the_count,
    while_open_a_small_request_is_forwarded_and_resets_nothing,
    while_open_pruning_and_checkpoints_still_work,
    every_kind_of_bad_summary_is_a_failure,
    a_summary_that_times_out_is_a_failure,
);

async fn the_third_failure_opens_it_and_nothing_more_goes_upstream(background: bool) {
    let case = Case::start(background, "").await;
    case.open().await;
    let before = case.rig.mock.stats();
    let refusal = case.agent.send().await.refused("breaker_open");
    let after = case.rig.mock.stats();
    assert_eq!((after.summaries, after.chats), (3, before.chats));

    assert_eq!(refusal.json()["error"]["code"], "context_length_exceeded");
    let guidance = refusal.text().replace(',', "");
    for fact in [&refusal.tokens().to_string(), &LIMIT.to_string(), "config", "500"] {
        assert!(guidance.contains(fact), "no {fact:?} in {guidance}");
    }
    let wait = regex::Regex::new(r"\b([45] ?m|(2\d\d|300) ?s)").unwrap();
    assert!(wait.is_match(&guidance), "no time to the next attempt in {guidance}");
}

async fn a_success_resets_the_count(background: bool) {
    let mut case = Case::start(background, "").await;
    for outcome in [Summariser::Fail, Summariser::Fail, Summariser::Forget] {
        case.attempt(outcome).await;
    }
    case.regrow(&case.verdict().await.ok());
    case.open().await;
    assert_eq!(case.calls(), 6);
}

async fn while_open_a_small_request_is_forwarded_and_resets_nothing(background: bool) {
    let mut case = Case::start(background, "").await;
    case.agent = case.agent.header("x-session-id", "one-session");
    case.open().await;
    for kept in [0, 3] {
        let mut small = case.agent.clone();
        small.history.truncate(kept);
        small.user("Give this work a title.");
        small.send().await.expect("forwarded");
    }
    case.agent.round("", "next.rs", "The conversation goes on.");
    case.agent.send().await.refused("breaker_open");
    assert_eq!(case.calls(), 3);
}

async fn while_open_pruning_and_checkpoints_still_work(background: bool) {
    let mut case = Case::start(background, "").await;
    case.attempt(Summariser::Forget).await;
    let compacted = case.verdict().await.ok();
    let earlier = case.agent.clone();
    // Pruning will leave it between the target and the threshold, so that a summary is still wanted.
    let size = earlier.size(&case.rig.mock) - compacted.tokens();
    case.agent.talk_until(&case.rig.mock, size + OVER_THRESHOLD);
    case.open().await;

    earlier.send().await.expect("reapplied");
    let mut prunable = case.agent.clone();
    prunable.history.truncate(earlier.history.len() + 14);
    prunable.read_until(&case.rig.mock, size + OVER_LIMIT);
    assert!(prunable.send().await.ok().tokens() < THRESHOLD);
    case.rig.mock.assert_clean();
}

async fn every_kind_of_bad_summary_is_a_failure(background: bool) {
    let case = Case::start(background, "").await;
    for outcome in [Summariser::Blank, Summariser::CutOff, Summariser::Huge] {
        case.attempt(outcome).await;
    }
    case.verdict().await.refused("breaker_open");
    assert_eq!(case.calls(), 3);
    case.rig.mock.assert_clean();
}

async fn a_summary_that_times_out_is_a_failure(background: bool) {
    let case = Case::start(background, "compaction.timeout = '200ms'\nbreaker.failures = 1").await;
    case.rig.mock.summariser(Summariser::Hang);
    case.verdict().await.refused("breaker_open");
    case.rig.mock.until("the call given up", |stats| stats.cancelled == stats.summaries).await;
}

#[tokio::test]
async fn after_a_failure_a_request_goes_on_if_it_fits_and_is_refused_if_not() {
    let mut case = Case::start(false, "").await;
    case.rig.mock.summariser(Summariser::Fail);
    case.agent.send().await.expect("forwarded");
    case.agent.talk_until(&case.rig.mock, OVER_LIMIT);
    case.agent.send().await.refused("too_long");
    assert_eq!(case.calls(), 2);
    case.rig.mock.assert_clean();
}

#[tokio::test]
async fn set_to_forward_an_open_breaker_sends_what_still_fits() {
    let mut case = Case::with(false, "breaker.when_open = 'forward'").await;
    case.rig.mock.summariser(Summariser::Fail);
    for _ in 0..5 {
        case.agent.send().await.expect("forwarded");
    }
    case.agent.talk_until(&case.rig.mock, OVER_LIMIT);
    case.agent.send().await.refused("breaker_open");
    assert_eq!(case.calls(), 3);
}

#[tokio::test]
async fn on_every_api_each_bad_summary_counts_and_the_refusal_has_the_native_wording() {
    let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}{REFUSE_WHEN_OPEN}breaker.failures = 4")).await;
    for api in Api::ALL {
        let calls = rig.mock.stats().summaries;
        let mut agent = rig.running(api).await;
        agent.talk_until(&rig.mock, OVER_THRESHOLD);
        for outcome in [Summariser::Blank, Summariser::CutOff, Summariser::Unfinished, Summariser::Fail] {
            rig.mock.summariser(outcome);
            agent.send().await;
        }
        agent.send().await.refused("breaker_open").says(overflow_wording(api));
        assert_eq!(rig.mock.stats().summaries, calls + 4, "{api:?}");
    }
}
