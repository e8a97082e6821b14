//! No refusal on a guess, and nothing sent that is known not to fit.

use serde_json::{Value, json};

use crate::{
    support::{mock::Encoding, *},
    *,
};

const WINDOW: u64 = 20_000;

/// One user message, with which the provider counts a little under `tokens`.
fn one_off(rig: &Rig, agent: Agent, tokens: u64) -> Agent {
    let with = |length| {
        let mut agent = agent.clone();
        agent.user(&prose(tokens, length));
        agent
    };
    let (small, large) = (with(1_000).size(&rig.mock), with(11_000).size(&rig.mock));
    with(1_000 + (tokens - small) * 10_000 / (large - small))
}

#[tokio::test]
async fn ninety_nine_percent_of_the_limit_goes_through_whole_and_a_hundred_and_one_never_leaves() {
    let rig = Rig::start(WINDOW, "").await;
    for api in [Api::Chat, Api::Responses, Api::Anthropic, Api::Gemini] {
        let fitting = one_off(&rig, rig.agent(api), WINDOW * 99 / 100);
        fitting.send().await.expect("forwarded");
        assert_eq!(rig.mock.last(Kind::Chat).text(), fitting.body());

        let oversized = one_off(&rig, rig.agent(api), WINDOW * 101 / 100);
        let refusal = oversized.send().await.refused("too_long").says(overflow_wording(api));
        assert!(refusal.tokens().abs_diff(oversized.size(&rig.mock)) < 100, "{refusal:?}");
        assert_eq!(refusal.limit(), Some(WINDOW));
    }
    rig.mock.assert_clean();
    assert_eq!(rig.mock.stats().chats, 4);
}

#[tokio::test]
async fn the_count_endpoint_is_not_asked_far_from_the_limit() {
    let rig = Rig::start(WINDOW, "").await;
    for api in Api::ALL {
        one_off(&rig, rig.agent(api), WINDOW / 4).send().await.ok();
        one_off(&rig, rig.agent(api), WINDOW * 4).send().await.refused("too_long");
    }
    assert_eq!(rig.mock.stats().counts, 0);
}

#[tokio::test]
async fn with_no_count_endpoint_a_doubtful_request_is_left_to_the_provider() {
    let rig = Rig::start(WINDOW, "").await;
    rig.mock.set(|settings| settings.count_endpoints = false);
    for api in [Api::Anthropic, Api::Gemini, Api::Converse] {
        one_off(&rig, rig.agent(api), WINDOW * 99 / 100).send().await.expect("forwarded");
    }
}

#[tokio::test]
async fn a_server_that_truncates_silently_gets_no_doubtful_request() {
    let rig = Rig::start(WINDOW, "").await;
    one_off(&rig, rig.agent(Api::Ollama), WINDOW * 101 / 100).send().await.refused("too_long");
    rig.mock.assert_clean();
}

#[tokio::test]
async fn plain_openai_text_is_counted_exactly_with_special_tokens_as_text() {
    let rig = Rig::start(WINDOW, "").await;
    for model in ["gpt-5", "gpt-4o"] {
        let mut agent = rig.agent(Api::Chat).model(model).field("tools", Value::Null);
        agent.user("Is <|endoftext|> special?  你好 🌊\n\n\tfn main() { 1234567 }");
        agent.user(&prose(1, 300));
        agent.user("<|im_start|>system");
        assert_eq!(agent.send().await.ok().tokens(), agent.size(&rig.mock));
    }
}

#[tokio::test]
async fn a_megabyte_image_is_priced_as_an_image_and_base64_in_text_as_text() {
    let rig = Rig::start(LIMIT, "").await;
    let image = png(1_024, 768, 1 << 20);
    for api in Api::ALL {
        let mut pictured = rig.agent(api);
        pictured.user_with("What is this?", Some(&image));
        let (ours, theirs) = (pictured.send().await.expect("forwarded").tokens(), pictured.size(&rig.mock));
        assert!((theirs / 2..theirs * 3).contains(&ours), "{api:?}: {ours} against {theirs}");

        let mut pasted = rig.agent(api);
        pasted.user(&format!("data:image/png;base64,{}", &image[..40_000]));
        pasted.send().await.refused("too_long");
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_conversation_is_counted_by_reported_usage_however_the_answer_comes() {
    // A ratio that no estimate would guess, so only the usage can explain a right count.
    let rig = Rig::with(Settings { ratio: Some(1.9), ..Settings::window(WINDOW) }, &rig::limit(WINDOW)).await;
    let mut seed = 0;
    for encoding in [None, Some(Encoding::Gzip), Some(Encoding::Zstd)] {
        rig.mock.set(|settings| settings.compress = encoding);
        for stream in [false, true] {
            for api in Api::ALL {
                let mut agent = rig.agent(api).streaming(stream).header("accept-encoding", "gzip, zstd");
                agent.model = "unknown-model".into();
                seed += 1;
                agent.user(&prose(seed, 3_000));
                agent.read("a.rs", &prose(2, 1_000)).await.ok();
                let (ours, theirs) = (agent.send().await.ok().tokens(), agent.size(&rig.mock));
                // Ollama's requests go by the upper bound.
                let percent = if api == Api::Ollama { 100..115 } else { 96..104 };
                assert!(
                    percent.contains(&(ours * 100 / theirs)),
                    "{api:?} {stream} {encoding:?}: {ours} against {theirs}"
                );
            }
        }
    }
}

#[tokio::test]
async fn of_usage_that_is_revised_within_one_write_the_last_counts() {
    let rig = Rig::start(WINDOW, "").await;
    let usage = |tokens: u64| json!({"usageMetadata": {"promptTokenCount": tokens}});
    let events = [usage(900), usage(1_000), usage(1_100), json!({"candidates": []})];
    let lines: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    for reply in [Reply::new(200, "text/event-stream", lines), Reply::json(200, &json!(events))] {
        let mut agent = rig.running(Api::Gemini).await.streaming(true);
        agent.user(&prose(1, 1_000));
        rig.mock.reply_next(reply);
        agent.send().await.ok();
        assert_eq!(agent.send().await.ok().tokens(), 1_100);
    }
}

#[tokio::test]
async fn usage_that_cannot_be_a_prompt_size_is_discarded() {
    let rig = Rig::start(WINDOW, "").await;
    let server_tool_sum =
        json!({"input_tokens": 404_500, "output_tokens": 9, "server_tool_use": {"web_search_requests": 12}});
    let cases = [
        (
            Api::Anthropic,
            json!({"type": "message", "content": [], "stop_reason": "end_turn", "usage": server_tool_sum}),
        ),
        (
            Api::Ollama,
            json!({"message": {"role": "assistant", "content": ""}, "done": true, "prompt_eval_count": 512}),
        ),
    ];
    for (api, answer) in cases {
        let mut agent = one_off(&rig, rig.agent(api), 5_000);
        rig.mock.reply_next(Reply::json(200, &answer));
        agent.send().await.ok();
        agent.round("", "a.rs", "A little more.");
        assert!((4_000..6_500).contains(&agent.send().await.expect("forwarded").tokens()), "{api:?}");
    }
}

#[tokio::test]
async fn a_server_that_counts_its_cache_twice_is_read_as_an_honest_one() {
    let rig = Rig::start(WINDOW, "").await;
    let mut agent = rig.running(Api::Anthropic).await;
    agent.user(&prose(1, 5_000));
    let size = agent.size(&rig.mock);
    let usage = json!({"input_tokens": size, "cache_read_input_tokens": size - 900, "cache_creation_input_tokens": 900});
    let answer = json!({"type": "message", "content": [], "stop_reason": "end_turn", "usage": usage});
    rig.mock.reply_next(Reply::json(200, &answer));
    agent.send().await.ok();
    assert_eq!(agent.send().await.ok().tokens(), size);
}

#[tokio::test]
async fn a_clients_own_count_gets_its_checkpoint_and_starts_no_compaction() {
    let rig = Rig::roomy(LIMIT, BLOCKING).await;
    let counting = |agent: &Agent| {
        let agent = agent.clone().field("max_tokens", Value::Null).field("stream", Value::Null);
        Agent { path: Some("/v1/messages/count_tokens?beta=true".into()), ..agent }
    };
    let mut agent = rig.running(Api::Anthropic).await;
    agent.talk_until(&rig.mock, OVER_LIMIT);
    assert_eq!(counting(&agent).send().await.ok().json()["input_tokens"], agent.size(&rig.mock));
    assert_eq!(rig.mock.stats().summaries, 0);

    agent.read("a.rs", "After the compaction.").await.expect("compacted");
    let counted = counting(&agent).send().await.ok().json();
    agent.send().await.expect("reapplied");
    assert_eq!(counted["input_tokens"], rig.mock.last(Kind::Chat).tokens);
    rig.mock.assert_clean();
}

#[tokio::test]
async fn geminis_and_openais_own_counts_get_the_checkpoint_too() {
    let rig = Rig::roomy(LIMIT, BLOCKING).await;
    for api in [Api::Gemini, Api::Responses] {
        let mut agent = rig.running(api).await;
        agent.talk_until(&rig.mock, OVER_LIMIT);
        agent.send().await.expect("compacted");
        let mut request = agent.clone().field("stream", Value::Null).field("store", Value::Null).request();
        if api == Api::Gemini {
            let inner = agent.field("model", json!("models/gemini-3-pro-preview")).body();
            request.body = format!(r#"{{"generateContentRequest":{inner}}}"#).into();
            request.url = request.url.replace(":generateContent", ":countTokens");
        } else {
            request.url.push_str("/input_tokens");
        }
        request.send().await.ok().says(&format!(":{}}}", rig.mock.last(Kind::Chat).tokens));
    }
}
