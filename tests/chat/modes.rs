//! What each mode does over the threshold and over the limit, and what no mode rewrites.

use serde_json::json;

use crate::{support::*, *};

async fn assert_forwarded_whole(rig: &Rig, agent: &Agent) -> Response {
    let response = agent.send().await;
    assert_eq!(response.action(), "forwarded", "{response:?}");
    assert!(rig.mock.last(Kind::Chat).text() == agent.body(), "{:?} was rewritten", agent.api);
    response
}

#[tokio::test]
async fn reject_forwards_what_fits_and_refuses_the_rest_in_each_apis_envelope() {
    let rig = Rig::start(LIMIT, "mode = 'reject'").await;
    for api in Api::ALL {
        let mut agent = rig.running(api).await.streaming(true);
        agent.read_until(&rig.mock, THRESHOLD + 300);
        assert_forwarded_whole(&rig, &agent).await.ok();
        agent.read_until(&rig.mock, OVER_LIMIT);
        let refusal = agent.send().await.refused("too_long").says(overflow_wording(api));
        let body = refusal.json();
        let (message, native) = match api {
            Api::Chat | Api::Responses => {
                (&body["error"]["message"], body["error"]["type"] == "invalid_request_error")
            }
            Api::Anthropic => (
                &body["error"]["message"],
                body["type"] == "error" && body["error"]["type"] == "invalid_request_error",
            ),
            Api::Gemini => (
                &body["error"]["message"],
                body["error"]["status"] == "INVALID_ARGUMENT" && body["error"]["code"] == 400,
            ),
            Api::Ollama => (&body["error"], true),
            Api::Converse => {
                (&body["message"], refusal.header("x-amzn-errortype").contains("ValidationException"))
            }
        };
        let message = message.as_str().unwrap().replace(',', "");
        assert!(native && refusal.status == 400, "{refusal:?}");
        assert!(
            message.contains(&refusal.tokens().to_string()) && message.contains(&LIMIT.to_string()),
            "{message}"
        );
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn observe_forwards_everything_and_relays_the_providers_error() {
    let rig = Rig::start(LIMIT, "mode = 'observe'").await;
    let mut agent = rig.running(Api::Chat).await;
    agent.read_until(&rig.mock, OVER_THRESHOLD);
    assert_forwarded_whole(&rig, &agent).await.ok();
    agent.read_until(&rig.mock, OVER_LIMIT);
    let relayed = assert_forwarded_whole(&rig, &agent).await;
    assert!(relayed.status == 400 && relayed.tokens() > LIMIT && !relayed.text().contains("Plimsoll"));
    let stats = rig.mock.stats();
    assert_eq!((stats.chats, stats.summaries), (3, 0));
    assert_eq!(rig.proxy.metric("plimsoll_observed_decisions_total", &[r#"decision="compact""#]).await, 2.0);
}

#[tokio::test]
async fn a_model_may_have_a_mode_of_its_own() {
    let rig =
        Rig::start(LIMIT, "[[models]]\nmatch = 'gpt-5-m*'\nmode = 'reject'\nmax_input_tokens = 8000").await;
    let mut agent = rig.running(Api::Chat).await;
    agent.read_until(&rig.mock, OVER_LIMIT);
    agent.clone().model("gpt-5-mini").send().await.refused("too_long");
    agent.send().await.expect("compacted");
}

#[tokio::test]
async fn the_reject_header_takes_a_request_past_the_threshold_whole() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    let mut agent = rig.running(Api::Chat).await.header("x-plimsoll-mode", "reject");
    agent.read_until(&rig.mock, OVER_THRESHOLD);
    assert_forwarded_whole(&rig, &agent).await.ok();
}

#[tokio::test]
async fn a_few_shot_prompt_stays_whole_until_it_shows_itself_a_conversation() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    for api in [Api::Chat, Api::Responses, Api::Gemini] {
        let mut examples = rig.agent(api);
        for n in 0..16 {
            examples.user(&format!("Example {n}."));
            examples.answered(&prose(n, 390));
        }
        let ask = |question: &str| {
            let mut agent = examples.clone();
            agent.user(question);
            agent
        };
        for question in ["A first question.", "A second question.", "A second question."] {
            assert!(assert_forwarded_whole(&rig, &ask(question)).await.ok().tokens() > THRESHOLD);
        }
        let mut conversation = ask("A second question.");
        conversation.answered("An answer.");
        conversation.user("A follow-up.");
        conversation.send().await.expect("compacted");
    }
    assert_eq!(rig.mock.stats().prefix_breaks, 3 * 2);
}

#[tokio::test]
async fn a_request_with_no_assistant_message_is_never_compacted() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    let mut agent = rig.agent(Api::Chat);
    for n in 0..7 {
        agent.user(&prose(n, 1_000));
        assert_forwarded_whole(&rig, &agent).await.ok();
    }
    agent.user(&prose(7, 2_000));
    agent.send().await.refused("too_long");
    assert_eq!(rig.mock.stats().summaries, 0);
}

#[tokio::test]
async fn a_request_that_leans_on_state_at_the_server_is_never_rewritten() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    let cases = [
        (Api::Responses, "previous_response_id", json!("resp_1")),
        (Api::Responses, "conversation", json!("conv_1")),
        (Api::Gemini, "cachedContent", json!("cachedContents/1")),
        (Api::Anthropic, "thread", json!({"type": "continue", "previous_message_id": "msg_1"})),
    ];
    for (api, field, value) in cases {
        let mut agent = rig.agent(api).field(field, value).begin().await;
        agent.read_until(&rig.mock, OVER_THRESHOLD);
        assert_forwarded_whole(&rig, &agent).await.ok();
        agent.read_until(&rig.mock, 2 * LIMIT);
        agent.send().await.refused("too_long");
    }
}

async fn shared_window(config: &str) -> Rig {
    let settings = Settings { output_shares_window: Some(true), ..Settings::window(LIMIT) };
    Rig::with(settings, &format!("{config}\n[[models]]\nmatch = '*'\ncontext_window = {LIMIT}")).await
}

#[tokio::test]
async fn an_output_cap_that_would_overflow_is_lowered_to_the_room_left() {
    let rig = shared_window("").await;
    let cases = [
        (rig.agent(Api::Chat).model("gpt-4o").field("max_tokens", json!(7_000)), "/max_tokens"),
        (rig.agent(Api::Chat).field("max_completion_tokens", json!(7_000)), "/max_completion_tokens"),
        (rig.agent(Api::Responses).field("max_output_tokens", json!(7_000)), "/max_output_tokens"),
        (
            rig.agent(Api::Anthropic).model("claude-sonnet-4-0").field("max_tokens", json!(7_000)),
            "/max_tokens",
        ),
        (
            rig.agent(Api::Converse)
                .model("house-model")
                .field("inferenceConfig", json!({"maxTokens": 7_000})),
            "/inferenceConfig/maxTokens",
        ),
    ];
    for (mut agent, field) in cases {
        agent.user(&prose(1, 2_000));
        let response = agent.send().await.ok();
        let seen = rig.mock.last(Kind::Chat);
        let cap = seen.json().pointer(field).unwrap().as_u64().unwrap();
        assert!((LIMIT - 1_500..=LIMIT).contains(&(seen.tokens + cap)), "{field}: {} + {cap}", seen.tokens);
        let told = response
            .headers
            .iter()
            .any(|(name, value)| name.as_str().starts_with("x-plimsoll-") && *value == cap.to_string());
        assert!(told, "{response:?}");
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn reject_answers_an_overflowing_output_cap_with_all_three_numbers() {
    let rig = shared_window("mode = 'reject'").await;
    let mut agent = rig.agent(Api::Anthropic).model("claude-sonnet-4-0").field("max_tokens", json!(7_000));
    agent.user(&prose(1, 2_000));
    let refusal = agent.send().await.refused("too_long");
    let numbers = format!("exceed context limit: {} + 7000 > 8000", refusal.tokens());
    refusal.says(&numbers);
}

#[tokio::test]
async fn where_output_shares_the_window_its_reserve_lowers_the_threshold() {
    let rig = shared_window(BLOCKING).await;
    // Three quarters of what a reserve of 2,000 leaves is 4,500; of what 100 leaves, 5,925.
    for (output, action) in [(2_500, "compacted"), (100, "forwarded")] {
        let mut agent = rig.agent(Api::Chat).field("max_completion_tokens", json!(output)).begin().await;
        agent.read_until(&rig.mock, 5_200);
        agent.send().await.expect(action);
    }
}

#[tokio::test]
async fn a_lowered_output_cap_stays_above_the_thinking_budget() {
    let rig = shared_window("").await;
    let agent = rig.agent(Api::Anthropic).model("claude-sonnet-4-0").field("max_tokens", json!(7_000));
    let mut agent = agent.field("thinking", json!({"type": "enabled", "budget_tokens": 6_500}));
    agent.user(&prose(1, 2_000));
    agent.send().await.ok();
    rig.mock.assert_clean();
}
