//! Prune, summarise, clip; and the checkpoint that freezes the result.

use serde_json::json;

use crate::{support::*, *};

#[tokio::test]
async fn long_old_results_are_pruned_to_stubs_with_no_model_call() {
    let rig = Rig::start(LIMIT, "").await;
    for api in Api::ALL {
        let mut agent = rig.running(api).await;
        let mut actions = Vec::new();
        for n in 0..8 {
            let response = agent
                .read(&format!("file_{n}.rs"), &format!("{} ends-{n} {}", prose(n, 450), prose(n + 9, 450)))
                .await;
            actions.push(response.ok().action().to_owned());
        }
        let sent = rig.mock.last(Kind::Chat);
        assert!(actions.contains(&"compacted".into()) && sent.tokens < THRESHOLD, "{api:?}: {actions:?}");
        assert!(
            (0..7).all(|n| sent.text().contains(&format!("file_{n}.rs")))
                && sent.text().contains("A small project.")
        );
        assert!(!sent.text().contains("ends-0") && sent.text().contains("ends-6"), "{api:?}");
        assert!(sent.text().to_lowercase().contains("plimsoll"), "{api:?} has no marker");
    }
    assert_eq!(rig.mock.stats().summaries, 0);
    rig.mock.assert_clean();
}

#[tokio::test]
async fn media_in_old_results_are_pruned_too_and_calls_stay_whole() {
    let rig = Rig::start(LIMIT, "compaction.strategy = 'prune'").await;
    let mut agent = rig.running(Api::Anthropic).await;
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png(800, 800, 3_000)}});
    for n in 0..8 {
        let input = json!({"path": format!("written_{n}.rs"), "text": prose(n, 300)});
        agent.push(json!({"role": "assistant", "content": [{"type": "tool_use", "id": format!("w{n}"), "name": "write", "input": input}]}));
        agent.push(json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": format!("w{n}"), "content": [image]}]}));
    }
    agent.send().await.expect("compacted");
    let sent = rig.mock.last(Kind::Chat);
    assert!(sent.tokens < THRESHOLD && sent.text().contains("written_0.rs"));
    assert!(sent.text().matches("image/png\",\"data").count() <= 1);
    assert!((0..8).all(|n| sent.text().contains(&json!(prose(n, 300)).to_string())));
    rig.mock.assert_clean();
}

#[tokio::test]
async fn every_api_on_every_host_is_summarised_and_then_extends_its_cached_prefix() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    for stream in [false, true] {
        for agent in shapes::on_every_host(&rig, stream) {
            let mut agent = agent.begin().await;
            agent.talk_until(&rig.mock, OVER_LIMIT);
            agent.read("a.rs", "One.").await.expect("compacted");
            let (before, sent) = (rig.mock.stats(), rig.mock.last(Kind::Chat));
            assert!(
                sent.tokens <= TARGET
                    && sent.text().contains("SUMMARY-")
                    && !sent.text().contains("THOUGHT-"),
                "{}",
                sent.path
            );

            agent.read("b.rs", "Two.").await.expect("reapplied");
            agent.finish().await.expect("reapplied");
            agent.user("A new turn.");
            agent.finish().await.expect("reapplied");
            let after = rig.mock.stats();
            assert_eq!(
                (after.prefix_breaks, after.summaries),
                (before.prefix_breaks, before.summaries),
                "{}",
                sent.path
            );
            rig.mock.assert_clean();
        }
    }
}

#[tokio::test]
async fn a_resent_request_goes_upstream_as_the_same_bytes() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    for api in Api::ALL {
        let mut agent = rig.running(api).await;
        agent.talk_until(&rig.mock, OVER_LIMIT);
        agent.send().await.expect("compacted");
        let first = rig.mock.last(Kind::Chat);
        agent.send().await.expect("reapplied");
        assert_eq!(rig.mock.last(Kind::Chat).text(), first.text());
    }
}

#[tokio::test]
async fn each_strategy_skips_its_step() {
    let summarising = Rig::roomy(LIMIT, "compaction.strategy = 'summarize'").await;
    let mut agent = summarising.running(Api::Chat).await;
    agent.read_until(&summarising.mock, OVER_LIMIT);
    agent.send().await.expect("compacted");
    assert!(summarising.mock.last(Kind::Chat).text().contains("SUMMARY-1"));

    let pruning = Rig::roomy(LIMIT, "compaction.strategy = 'prune'").await;
    let mut agent = pruning.running(Api::Chat).await;
    agent.read_until(&pruning.mock, OVER_LIMIT);
    agent.send().await.expect("compacted");
    agent.talk_until(&pruning.mock, 2 * OVER_LIMIT);
    agent.send().await.refused("too_long");
    assert_eq!(pruning.mock.stats().summaries, 0);
}

#[tokio::test]
async fn the_newest_result_loses_its_middle_only_when_it_cannot_fit() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    let file =
        |tokens| format!("FIRST-LINE {} 中央 {} LAST-LINE", prose(1, tokens / 2), prose(2, tokens / 2));
    let mut fitting = rig.running(Api::Chat).await;
    fitting.round("", "large.log", &file(OVER_THRESHOLD));
    fitting.send().await.expect("forwarded");

    for api in Api::ALL {
        let mut agent = rig.running(api).await;
        agent.round("", "huge.log", &file(30_000));
        agent.send().await.expect("compacted");
        let sent = rig.mock.last(Kind::Chat);
        assert!(
            sent.text().contains("FIRST-LINE")
                && sent.text().contains("LAST-LINE")
                && !sent.text().contains("中央")
        );
        assert!((TARGET..OVER_THRESHOLD).contains(&sent.tokens), "{api:?}: {}", sent.tokens);
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_step_that_would_free_less_than_a_tenth_of_the_limit_is_not_taken() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    let agent = Agent { system: prose(1, 5_400), ..rig.agent(Api::Chat) }.begin().await;
    let (mut reading, mut talking) = (agent.clone(), agent);
    reading.read_until(&rig.mock, 6_200);
    talking.talk_until(&rig.mock, 6_200);
    reading.send().await.expect("forwarded");
    talking.send().await.expect("forwarded");
    assert_eq!(rig.mock.stats().summaries, 0);
}

#[tokio::test]
async fn a_model_with_more_room_gets_the_whole_history_and_the_smaller_keeps_its_checkpoint() {
    let larger = "[[models]]
match = 'gpt-5.1'
max_input_tokens = 16000";
    let rig = Rig::with(Settings::window(16_000), &format!("{larger}{}", rig::limit(LIMIT))).await;
    let mut agent = rig.running(Api::Chat).await;
    agent.talk_until(&rig.mock, OVER_LIMIT);
    agent.read("a.rs", "One.").await.expect("compacted");
    agent = agent.model("gpt-5.1");
    agent.read("b.rs", "Two.").await.expect("forwarded");
    agent.model("gpt-5").send().await.expect("reapplied");
}

#[tokio::test]
async fn a_later_summary_folds_the_earlier_one_in() {
    let rig = Rig::roomy(LIMIT, BLOCKING).await;
    let mut agent = rig.running(Api::Anthropic).await;
    agent.user("The one rule.");
    for n in 1..=3 {
        agent.talk_until(&rig.mock, n * OVER_LIMIT);
        agent.send().await.expect("compacted");
    }
    let (call, sent) = (rig.mock.last(Kind::Summary), rig.mock.last(Kind::Chat));
    assert!(call.text().contains("SUMMARY-2") && !call.text().contains("SUMMARY-1"));
    assert!(sent.text().contains("SUMMARY-3"));
    assert_eq!(
        (sent.text().matches("SUMMARY-").count(), sent.text().matches("The one rule.").count()),
        (1, 1)
    );
}

#[tokio::test]
async fn a_plain_chat_runs_to_ten_times_a_tiny_window_and_keeps_its_first_rule() {
    let rig = Rig::start(2_048, "").await;
    for api in Api::ALL {
        let mut agent = rig.agent(api).field("tools", json!(null)).field("toolConfig", json!(null));
        agent.user("Always answer in French.");
        for n in 0..100 {
            agent.send().await.ok();
            agent.answered(&prose(n, 170));
            agent.user(&prose(n + 100, 30));
        }
        assert!(rig.mock.last(Kind::Chat).text().contains("Always answer in French."), "{api:?}");
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_gemini_request_in_snake_case_is_compacted_too() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    let mut agent = rig.running(Api::Gemini).await;
    agent.read_until(&rig.mock, OVER_LIMIT);
    let names = [
        ("functionCall", "function_call"),
        ("functionResponse", "function_response"),
        ("thoughtSignature", "thought_signature"),
        ("systemInstruction", "system_instruction"),
    ];
    let body = names.iter().fold(agent.body(), |body, (camel, snake)| body.replace(camel, snake));
    Request { body: body.into(), ..agent.request() }.send().await.expect("compacted");
    assert_eq!(rig.mock.stats().summaries, 0);
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_refused_paste_is_shortened_once_the_user_writes_past_it() {
    let rig = Rig::start(LIMIT, "").await;
    for api in Api::ALL {
        let mut agent = rig.running(api).await;
        agent.finish().await.ok();
        agent.user(&format!("The log starts. {} The log ends.", prose(1, 2 * LIMIT)));
        agent.send().await.refused("too_long");
        agent.user("Never mind the log.");
        agent.read("a.rs", "Short.").await.expect("compacted");
        agent.send().await.expect("reapplied");
        let sent = rig.mock.last(Kind::Chat);
        for kept in ["The log starts.", "removed by Plimsoll", "The log ends.", "Never mind the log."] {
            assert!(sent.text().contains(kept), "{api:?}: {kept}");
        }
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_gemini_continuation_keeps_its_checkpoint() {
    let rig = Rig::start(LIMIT, "").await;
    let mut agent = rig.running(Api::Gemini).await;
    agent.read_until(&rig.mock, OVER_LIMIT);
    agent.send().await.expect("compacted");
    let first = rig.mock.last(Kind::Chat).json();
    agent.field("continuationToken", "more".into()).send().await.expect("reapplied");
    assert_eq!(rig.mock.last(Kind::Chat).json()["contents"], first["contents"]);
}
