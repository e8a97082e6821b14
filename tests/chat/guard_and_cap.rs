//! What stops compactions that succeed and still get nowhere.

use crate::{support::*, *};

/// Takes rounds until one is refused. Gives the refusal, and how many rounds went through.
async fn until_refused(agent: &mut Agent, mut round: impl FnMut(&mut Agent, u64)) -> (Response, u64) {
    for n in 0..120 {
        round(agent, n);
        let response = agent.send().await;
        if response.status != 200 {
            return (response, n);
        }
    }
    panic!("the turn never ended on {:?}", agent.api);
}

fn talk(agent: &mut Agent, n: u64) {
    agent.round(&prose(n, 400), &format!("notes_{n}.md"), "ok");
}

async fn a_steered_turn_compacts_three_times_and_then_overflows(config: &str) {
    let rig = Rig::roomy(LIMIT, &format!("{REFUSE_PAST_CAP}{config}")).await;
    for api in Api::ALL {
        let calls = rig.mock.stats().summaries;
        let mut agent = rig.running(api).await;
        let (refusal, _) = until_refused(&mut agent, |agent, n| {
            talk(agent, n);
            agent.user(&format!("Also mind point {n}."));
        })
        .await;
        // Bedrock has no count endpoint, so near the limit the provider may be the one to refuse.
        assert!(api == Api::Converse || refusal.reason() == "turn_limit", "{refusal:?}");
        assert_eq!(refusal.says(overflow_wording(api)).status, 400);
        assert_eq!(rig.mock.stats().summaries, calls + 3, "{api:?}");
        assert!(
            api == Api::Ollama || rig.mock.last(Kind::Chat).tokens > LIMIT - 1_000,
            "{api:?} stopped while it still fitted"
        );

        agent.user("Please go on.");
        assert!(agent.send().await.ok().tokens() < THRESHOLD, "text after a refusal starts a turn");
        assert!(api == Api::Converse || rig.mock.stats().oversized == 0);
    }
    assert_eq!(rig.mock.stats().violations, [""; 0]);
}

#[tokio::test]
async fn a_steered_turn_ends_after_three_blocking_summaries() {
    a_steered_turn_compacts_three_times_and_then_overflows(BLOCKING).await;
}

#[tokio::test]
async fn a_steered_turn_ends_after_three_background_summaries() {
    a_steered_turn_compacts_three_times_and_then_overflows("").await;
}

#[tokio::test]
async fn each_new_prompt_has_a_cap_of_its_own() {
    let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}compaction.max_per_turn = 1")).await;
    let mut agent = rig.running(Api::Chat).await;
    for turn in 1..=4 {
        agent.talk_until(&rig.mock, turn * 6_200);
        agent.finish().await.expect("compacted");
        agent.user("Now the next part.");
    }
    assert_eq!(rig.mock.stats().summaries, 4);
}

#[tokio::test]
async fn a_summary_that_leaves_it_over_the_threshold_is_not_repeated_until_a_new_turn() {
    let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}{REFUSE_PAST_CAP}")).await;
    let mut agent = Agent { system: prose(1, 5_700), ..rig.agent(Api::Chat) }.begin().await;
    for n in 0..5 {
        talk(&mut agent, n);
    }
    assert!(agent.send().await.expect("compacted").tokens() >= THRESHOLD);

    let (refusal, _) = until_refused(&mut agent, talk).await;
    assert_eq!(refusal.says("context_length_exceeded").status, 400);
    assert_eq!(rig.mock.stats().summaries, 1);

    agent.user("Try again.");
    agent.send().await.expect("compacted");
    assert_eq!(rig.mock.stats().summaries, 2);
    rig.mock.assert_clean();
}

#[tokio::test]
async fn the_guard_lifts_once_a_summary_would_get_under_the_threshold() {
    let rig = Rig::roomy(LIMIT, BLOCKING).await;
    let mut agent = rig.running(Api::Chat).await;
    agent.talk_until(&rig.mock, 1_700);
    agent.round(&prose(1, THRESHOLD), "plan.md", "ok");
    assert!(agent.send().await.expect("compacted").tokens() >= THRESHOLD);
    agent.send().await.expect("reapplied");
    assert_eq!(rig.mock.stats().summaries, 1);

    talk(&mut agent, 2);
    assert!(agent.send().await.expect("compacted").tokens() <= TARGET);
}

#[tokio::test]
async fn an_agent_that_keeps_rereading_one_huge_file_is_stopped() {
    let rig = Rig::roomy(LIMIT, "").await;
    for (api, tokens) in
        [(Api::Chat, 3_500), (Api::Chat, 12_000), (Api::Anthropic, 4_200), (Api::Gemini, 12_000)]
    {
        let file = prose(1, tokens);
        let mut agent = rig.running(api).await;
        let (refusal, rounds) =
            until_refused(&mut agent, |agent, _| agent.round("", "huge.log", &file)).await;
        refusal.refused("turn_limit").says(overflow_wording(api));
        assert!((3..=12).contains(&rounds), "{api:?} read {tokens} tokens {rounds} times");
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn an_agent_that_reads_many_different_huge_files_is_not() {
    let rig = Rig::roomy(LIMIT, "").await;
    let mut agent = rig.running(Api::Chat).await;
    for n in 0..24 {
        agent.read(&format!("log_{n}.txt"), &prose(n, if n % 2 == 0 { 3_500 } else { 12_000 })).await.ok();
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn past_the_cap_a_new_result_too_large_for_any_summary_is_still_clipped() {
    let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}{REFUSE_PAST_CAP}compaction.max_per_turn = 1")).await;
    let mut agent = rig.running(Api::Chat).await;
    agent.talk_until(&rig.mock, OVER_THRESHOLD);
    agent.read("huge.log", &prose(1, 12_000)).await.expect("compacted");
    agent.send().await.expect("compacted");
    assert_eq!(rig.mock.stats().summaries, 1);
    rig.mock.assert_clean();
}

#[tokio::test]
async fn resending_does_not_lift_the_cap_of_a_turn_that_began_after_a_refusal() {
    let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}{REFUSE_PAST_CAP}compaction.max_per_turn = 1")).await;
    let mut agent = rig.running(Api::Chat).await;
    agent.talk_until(&rig.mock, OVER_THRESHOLD);
    for turn in 1..=2 {
        agent.send().await.expect("compacted");
        agent.talk_until(&rig.mock, agent.size(&rig.mock) + OVER_LIMIT);
        agent.send().await.refused("turn_limit");
        agent.send().await.refused("turn_limit");
        assert_eq!(rig.mock.stats().summaries, turn);
        agent.user("Go on.");
    }
}
