//! Making a client compact itself, and never in a loop.

use serde_json::json;

use crate::{
    shapes::{Client, Reaction},
    support::*,
    *,
};

const SIGNAL: &str = "mode = 'signal'\ncompaction.background = false\n";

#[track_caller]
fn assert_signalled(client: Client, response: &Response) {
    assert_eq!(
        (client.reaction(response), response.action()),
        (Reaction::Compacts, "signalled"),
        "{client:?}: {response:?}"
    );
}

/// Works as the client would: it compacts when told to, and `refill` then runs. Gives the signals and the last answer.
async fn until_it_stops(client: Client, agent: &mut Agent, refill: impl Fn(&mut Agent)) -> (u32, Response) {
    let mut signals = 0;
    for n in 0..150 {
        let response = agent.send().await;
        match client.reaction(&response) {
            Reaction::GoesOn => agent.round(&prose(n, 250), "notes.md", "ok"),
            Reaction::Compacts => {
                signals += 1;
                client.compact(agent, 0).await;
                refill(agent);
            }
            Reaction::Stops => return (signals, response.says("Plimsoll")),
            Reaction::Misbehaves => panic!("{client:?} cannot take {response:?}"),
        }
    }
    panic!("{client:?} never stopped, after {signals} signals");
}

#[tokio::test]
async fn over_the_threshold_each_client_gets_the_answer_that_makes_it_compact() {
    let rig = Rig::start(LIMIT, SIGNAL).await;
    for client in Client::SIGNALLED {
        let mut agent = client.agent(&rig).begin().await;
        agent.read_until(&rig.mock, OVER_THRESHOLD);
        let chats = rig.mock.stats().chats;
        let signal = agent.send().await;
        assert_signalled(client, &signal);
        assert_eq!(rig.mock.stats().chats, chats);
        if client == Client::Codex {
            let events = signal.events();
            let kinds: Vec<_> = events.iter().map(|event| &event["type"]).collect();
            assert_eq!(kinds, ["response.created", "response.completed"]);
            assert_eq!(events[1]["response"]["output"], json!([]));
            assert!(
                events[1]["response"]["usage"]["total_tokens"].as_u64().unwrap() > 258_400,
                "under Codex's own window"
            );
        } else if agent.api == Api::Anthropic {
            let numbers = format!("prompt is too long: {} tokens > {THRESHOLD} maximum", signal.tokens());
            signal.says(&numbers);
        }

        client.compact(&mut agent, 0).await;
        agent.read("a.rs", "Short.").await.expect("forwarded");
    }
    assert_eq!(rig.mock.stats().summaries, 0);
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_client_that_cannot_be_signalled_is_compacted() {
    let rig = Rig::start(LIMIT, SIGNAL).await;
    for agent in
        [Client::GeminiCli.agent(&rig), rig.agent(Api::Responses).streaming(true), rig.agent(Api::Anthropic)]
    {
        let mut agent = agent.begin().await;
        agent.talk_until(&rig.mock, OVER_THRESHOLD);
        agent.finish().await.expect("compacted");
    }
}

/// Claude Code after a signal, having kept its last round with its thinking.
async fn compacted_with_thinking() -> (Rig, Agent) {
    let rig = Rig::start(LIMIT, SIGNAL).await;
    let mut agent = Client::ClaudeCode.agent(&rig).begin().await;
    agent.read_until(&rig.mock, 5_000);
    agent.read("a.rs", &prose(1, 1_200)).await.expect("forwarded");
    assert_signalled(Client::ClaudeCode, &agent.send().await);
    Client::ClaudeCode.compact(&mut agent, 2).await;
    (rig, agent)
}

#[tokio::test]
async fn thinking_that_a_client_keeps_through_its_own_compaction_is_stripped() {
    let (rig, mut agent) = compacted_with_thinking().await;
    assert!(agent.body().contains("THOUGHT-"));
    for _ in 0..3 {
        agent.read("b.rs", "Short.").await.ok();
    }
    assert_eq!(rig.mock.last(Kind::Chat).text().matches("THOUGHT-").count(), 2);
    rig.mock.assert_clean();
}

#[tokio::test]
async fn it_stays_stripped_in_a_compaction_request_that_leaves_out_the_newest_round() {
    let (rig, mut agent) = compacted_with_thinking().await;
    let older = Client::ClaudeCode.compaction_request(&agent);
    agent.push(json!({"role": "system", "content": "A reminder that follows each compaction."}));
    agent.send().await.ok();

    assert!(older.body().contains("THOUGHT-"));
    older.send().await.ok();
    rig.mock.assert_clean();
}

#[tokio::test]
async fn one_turn_gets_three_signals_and_then_a_final_error() {
    let rig = Rig::start(LIMIT, &format!("{SIGNAL}{REFUSE_PAST_CAP}")).await;
    for client in Client::SIGNALLED {
        let mut agent = client.agent(&rig).begin().await;
        let (signals, last) = until_it_stops(client, &mut agent, |_| {}).await;
        assert_eq!((signals, last.reason()), (3, "turn_limit"), "{client:?}");
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_client_whose_compaction_frees_nothing_is_not_signalled_again() {
    let rig = Rig::start(LIMIT, &format!("{SIGNAL}{REFUSE_PAST_CAP}")).await;
    for client in Client::SIGNALLED {
        let mut agent = client.agent(&rig).begin().await;
        let (signals, _) =
            until_it_stops(client, &mut agent, |agent| agent.user(&prose(1, 6_100 * 1_000 / ratio(agent))))
                .await;
        assert!((1..=3).contains(&signals), "{client:?} got {signals} signals");
    }
}

/// The mock's tokens for a thousand of o200k's.
fn ratio(agent: &Agent) -> u64 {
    if agent.api == Api::Anthropic { 1_530 } else { 1_000 }
}

#[tokio::test]
async fn after_a_failed_signal_the_proxy_prunes_instead() {
    let rig = Rig::start(LIMIT, SIGNAL).await;
    let client = Client::OpenCode(Api::Chat);
    let mut agent = client.agent(&rig).begin().await;
    agent.read_until(&rig.mock, OVER_THRESHOLD);
    assert_signalled(client, &agent.send().await);
    let everything = agent.history.len() - 1;
    client.compact(&mut agent, everything).await;
    assert!(agent.send().await.expect("compacted").tokens() < THRESHOLD);
}

#[tokio::test]
async fn a_fixed_prompt_larger_than_the_window_gets_a_final_error_at_once() {
    for config in [SIGNAL, ""] {
        let rig = Rig::start(LIMIT, config).await;
        for client in Client::SIGNALLED.into_iter().chain([Client::GeminiCli]) {
            let mut agent = Agent { system: prose(1, 2 * LIMIT), ..client.agent(&rig) };
            agent.user("Hello.");
            assert_eq!(until_it_stops(client, &mut agent, |_| {}).await.0, 0, "{client:?}");
        }
        assert_eq!(rig.mock.stats().chats, 0);
    }
}

#[tokio::test]
async fn an_open_breaker_gives_one_signal_and_the_next_history_inherits_it() {
    let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}{REFUSE_WHEN_OPEN}")).await;
    rig.mock.summariser(Summariser::Fail);
    for client in Client::SIGNALLED.into_iter().chain([Client::GeminiCli]) {
        let calls = rig.mock.stats().summaries;
        let mut agent = client.agent(&rig).begin().await;
        let (signals, last) = until_it_stops(client, &mut agent, |_| {}).await;
        assert_eq!(
            (signals, last.reason()),
            (u32::from(client != Client::GeminiCli), "breaker_open"),
            "{client:?}"
        );
        assert_eq!(rig.mock.stats().summaries, calls + 3, "{client:?}");
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn past_the_cap_in_compact_mode_each_client_gets_its_final_error() {
    let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}{REFUSE_PAST_CAP}compaction.max_per_turn = 1")).await;
    for client in Client::SIGNALLED.into_iter().chain([Client::GeminiCli]) {
        let mut agent = client.agent(&rig).begin().await;
        let (signals, last) = until_it_stops(client, &mut agent, |_| {}).await;
        assert_eq!((signals, last.reason()), (0, "turn_limit"), "{client:?}");
    }
}

#[tokio::test]
async fn a_body_past_sixteen_mebibytes_is_handed_back_to_a_client_that_can_compact() {
    let rig = Rig::start(LIMIT, "").await;
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png(900, 900, 1 << 20)}});
    let look = |agent: &mut Agent, n: u32| {
        agent.push(json!({"role": "assistant", "content": [{"type": "tool_use", "id": format!("s{n}"), "name": "screenshot", "input": {}}]}));
        agent.push(json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": format!("s{n}"), "content": [image]}]}));
    };
    let mut agent = Client::ClaudeCode.agent(&rig).begin().await;
    (0..11).for_each(|n| look(&mut agent, n));
    agent.send().await.expect("compacted");
    (11..13).for_each(|n| look(&mut agent, n));
    assert!(agent.body().len() > 16 << 20);

    Agent { headers: rig.agent(Api::Anthropic).headers, ..agent.clone() }.send().await.ok();
    assert_signalled(Client::ClaudeCode, &agent.send().await);
    Client::ClaudeCode.compact(&mut agent, 0).await;
    agent.send().await.expect("forwarded");
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_subscription_login_is_pruned_and_then_summarised_mechanically() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    let mut claude = Client::ClaudeCode.agent(&rig);
    claude.headers.retain(|(name, _)| name != "x-api-key");
    let claude = claude
        .header("authorization", "Bearer sk-ant-oat01-made-up")
        .header("anthropic-beta", "oauth-2025-04-20");
    let codex = Client::Codex
        .agent(&rig)
        .key("eyJhbGciOiJub25lIn0.e30.made-up")
        .header("chatgpt-account-id", "account-1");
    for agent in [claude, codex] {
        let mut agent = agent.begin().await;
        agent.read_until(&rig.mock, OVER_THRESHOLD);
        let pruned = agent.send().await.expect("compacted").tokens();
        agent.talk_until(&rig.mock, agent.size(&rig.mock) + OVER_LIMIT - pruned);
        assert!(agent.send().await.expect("compacted").tokens() < THRESHOLD);
    }
    assert_eq!(rig.mock.stats().summaries, 0);
}

#[tokio::test]
async fn a_title_or_a_subagent_of_the_same_session_is_not_taken_for_the_answer_to_a_signal() {
    let rig = Rig::start(LIMIT, &format!("{SIGNAL}{REFUSE_PAST_CAP}compaction.max_per_turn = 1")).await;
    let client = Client::ClaudeCode;
    let session = client.agent(&rig);
    let mut agent = session.clone().begin().await;
    agent.talk_until(&rig.mock, OVER_THRESHOLD);
    let signal = agent.send().await;
    assert_signalled(client, &signal);

    let mut title = session.clone().field("tools", serde_json::Value::Null);
    title.user("Give this work a title.");
    title.send().await.expect("forwarded");
    let mut subagent = session.header("x-claude-code-agent-id", "explorer").begin().await;
    subagent.talk_until(&rig.mock, OVER_THRESHOLD);
    assert_signalled(client, &subagent.send().await);

    client.compact(&mut agent, 0).await;
    let next = agent.send().await.expect("forwarded");
    assert_eq!(next.header("x-plimsoll-conversation"), signal.header("x-plimsoll-conversation"));
    assert_eq!(until_it_stops(client, &mut agent, |_| {}).await.0, 0, "the turn's one signal is spent");
}

#[tokio::test]
async fn a_new_prompt_after_a_final_error_may_be_signalled_again() {
    let rig = Rig::start(LIMIT, &format!("{SIGNAL}{REFUSE_PAST_CAP}compaction.max_per_turn = 1")).await;
    for client in Client::SIGNALLED {
        let mut agent = client.agent(&rig).begin().await;
        assert_eq!(until_it_stops(client, &mut agent, |_| {}).await.0, 1);
        agent.user("Please go on.");
        assert_signalled(client, &agent.send().await);
    }
}

#[tokio::test]
async fn a_client_that_ignores_a_signal_and_resends_is_not_signalled_for_ever() {
    let rig = Rig::start(LIMIT, SIGNAL).await;
    for client in Client::SIGNALLED {
        let mut agent = client.agent(&rig).begin().await;
        agent.read_until(&rig.mock, OVER_THRESHOLD);
        assert_signalled(client, &agent.send().await);
        agent.send().await.expect("compacted");
    }
}

#[tokio::test]
async fn signals_that_fail_in_three_turns_open_the_breaker() {
    let rig = Rig::start(LIMIT, &format!("{SIGNAL}{REFUSE_PAST_CAP}{REFUSE_WHEN_OPEN}")).await;
    let client = Client::OpenCode(Api::Chat);
    let mut agent = client.agent(&rig).begin().await;
    agent.talk_until(&rig.mock, OVER_THRESHOLD);
    for turn in 0..3 {
        assert_signalled(client, &agent.send().await);
        let everything = agent.history.len() - 1;
        client.compact(&mut agent, everything).await;
        if turn < 2 {
            agent.finish().await.expect("forwarded");
            agent.user("The next prompt.");
        }
    }
    let (signals, last) =
        until_it_stops(client, &mut agent, |agent| agent.talk_until(&rig.mock, OVER_THRESHOLD)).await;
    assert!(signals <= 1);
    last.refused("breaker_open");
}

#[tokio::test]
async fn a_provider_that_always_overflows_starts_no_loop() {
    for config in [SIGNAL, ""] {
        let rig = Rig::start(LIMIT, config).await;
        for client in Client::SIGNALLED {
            rig.mock.set(|settings| settings.window = LIMIT);
            let agent = Agent { system: prose(1, 2_000), ..client.agent(&rig).key(&format!("{client:?}")) };
            let mut agent = agent.begin().await;
            agent.read_until(&rig.mock, 5_000);
            // The real window is smaller than the fixed prompt, so no compaction by either side can help.
            rig.mock.set(|settings| settings.window = 1_500);
            let mut reactions = Vec::new();
            while reactions.len() < 8 && reactions.last() != Some(&Reaction::Stops) {
                reactions.push(client.reaction(&agent.send().await));
                agent.history.clear();
                agent.user(&format!("The client's summary number {}.", reactions.len()));
            }
            assert_eq!(reactions.last(), Some(&Reaction::Stops), "{client:?} {config}: {reactions:?}");
        }
    }
}

#[tokio::test]
async fn a_client_that_compacts_unasked_keeps_its_turns_cap() {
    let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}{REFUSE_PAST_CAP}compaction.max_per_turn = 1")).await;
    let mut agent = Client::Codex.agent(&rig).begin().await;
    agent.talk_until(&rig.mock, OVER_THRESHOLD);
    agent.send().await.expect("compacted");
    Client::Codex.compact(&mut agent, 0).await;
    let (signals, last) = until_it_stops(Client::Codex, &mut agent, |_| {}).await;
    assert_eq!((signals, last.reason(), rig.mock.stats().summaries), (0, "turn_limit", 1));
}

#[tokio::test]
async fn in_reject_mode_too_much_output_does_not_make_a_client_compact() {
    let config = format!("mode = 'reject'\n[[models]]\nmatch = '*'\ncontext_window = {LIMIT}");
    let rig = Rig::with(Settings::window(LIMIT), &config).await;
    let client = Client::OpenCode(Api::Chat);
    let mut agent = client.agent(&rig).field("max_tokens", json!(LIMIT));
    agent.user("Begin.");
    assert_eq!(client.reaction(&agent.send().await.says("output cap")), Reaction::Stops);
}

#[tokio::test]
async fn by_default_a_turn_that_has_had_its_signals_goes_on_with_mechanical_summaries() {
    let rig = Rig::start(LIMIT, &format!("{SIGNAL}compaction.max_per_turn = 1")).await;
    for client in Client::SIGNALLED {
        let mut agent = client.agent(&rig).begin().await;
        agent.talk_until(&rig.mock, OVER_THRESHOLD);
        assert_signalled(client, &agent.send().await);
        client.compact(&mut agent, 0).await;
        agent.read("a.rs", "Short.").await.ok();
        agent.talk_until(&rig.mock, OVER_LIMIT);
        agent.finish().await.expect("compacted");
    }
    assert_eq!(rig.mock.stats().summaries, 0);
    rig.mock.assert_clean();
}
