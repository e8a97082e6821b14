//! A provider whose real window is smaller than the proxy was told.

use serde_json::{Value, json};

use crate::{support::*, *};

const CONFIGURED: u64 = 32_000;
const SENT: u64 = 12_000;

async fn misconfigured() -> Rig {
    Rig::with(Settings::window(LIMIT), &rig::limit(CONFIGURED)).await
}

async fn oversized(rig: &Rig, agent: Agent) -> Agent {
    let mut agent = agent.begin().await;
    agent.read_until(&rig.mock, SENT);
    agent
}

async fn limit_of_a_new_conversation(agent: Agent) -> u64 {
    agent.begin().await.send().await.ok().limit().unwrap()
}

#[tokio::test]
async fn a_long_conversation_sees_no_error_and_overflows_only_while_the_window_is_learned() {
    let rig = misconfigured().await;
    for (stream, compress) in [(false, None), (true, None), (true, Some(mock::Encoding::Gzip))] {
        rig.mock.set(|settings| settings.compress = compress);
        for api in [Api::Chat, Api::Responses, Api::Anthropic, Api::Gemini, Api::Converse] {
            let before = rig.mock.stats().oversized;
            let agent = rig
                .agent(api)
                .key(&format!("{stream}-{compress:?}-{api:?}"))
                .header("accept-encoding", "gzip");
            let mut agent = agent.streaming(stream).begin().await;
            for n in 0..24 {
                agent.read(&format!("file_{n}.rs"), &prose(n, 900)).await.ok();
            }
            let overflows = rig.mock.stats().oversized - before;
            assert!((1..=2).contains(&overflows), "{api:?} overflowed {overflows} times");
        }
    }
    assert_eq!(rig.mock.stats().violations, [""; 0]);
}

#[tokio::test]
async fn an_overflow_that_needs_a_summary_is_mended_too() {
    let rig = misconfigured().await;
    for api in [Api::Chat, Api::Responses, Api::Anthropic, Api::Gemini, Api::Converse] {
        let mut agent = rig.agent(api).key(&format!("{api:?}")).streaming(true).begin().await;
        agent.talk_until(&rig.mock, LIMIT + 300);
        agent.finish().await.expect("compacted");
    }
}

#[tokio::test]
async fn a_stated_limit_reaches_its_tenant_and_model_and_no_further() {
    let rig = misconfigured().await;
    oversized(&rig, rig.agent(Api::Chat)).await.send().await.expect("compacted");
    assert_eq!(limit_of_a_new_conversation(rig.agent(Api::Chat)).await, LIMIT);
    assert_eq!(limit_of_a_new_conversation(rig.agent(Api::Chat).key("another-key")).await, CONFIGURED);
    assert_eq!(limit_of_a_new_conversation(rig.agent(Api::Chat).model("gpt-5-mini")).await, CONFIGURED);
}

#[tokio::test]
async fn an_overflow_with_no_numbers_stays_with_its_conversation() {
    let rig = misconfigured().await;
    let mut agent = oversized(&rig, rig.agent(Api::Responses)).await;
    agent.read("a.rs", "Short.").await.expect("compacted");
    assert!(agent.send().await.ok().limit().unwrap() < SENT + 200);
    assert_eq!(limit_of_a_new_conversation(rig.agent(Api::Responses)).await, CONFIGURED);
}

#[tokio::test]
async fn a_second_overflow_reaches_the_client() {
    let rig = misconfigured().await;
    let agent = oversized(&rig, rig.agent(Api::Responses)).await;
    rig.mock.set(|settings| settings.window = 10);
    assert_eq!(agent.send().await.says("context_length_exceeded").status, 400);
    assert_eq!(rig.mock.stats().chats, 3);
}

#[tokio::test]
async fn a_one_off_prompt_that_overflows_is_sent_once() {
    let rig = misconfigured().await;
    let mut agent = rig.agent(Api::Anthropic);
    agent.user(&prose(1, SENT));
    assert_eq!(agent.send().await.says("prompt is too long").status, 400);
    assert_eq!(rig.mock.stats().chats, 1);
}

fn openai(message: &str, code: Value) -> Value {
    json!({"error": {"message": message, "type": "invalid_request_error", "param": null, "code": code}})
}

fn anthropic(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": message}})
}

fn google(code: u16, status: &str, message: &str) -> Value {
    json!({"error": {"code": code, "message": message, "status": status}})
}

/// The server, its API, the status, the body, and whether that states the limit.
#[rustfmt::skip]
fn overflow_errors() -> Vec<(&'static str, Api, u16, Value, bool)> {
    use Api::*;
    let code = || json!("context_length_exceeded");
    let maximum = |rest: &str| format!("This model's maximum context length is 8000 tokens. However, {rest}");
    let requested = maximum("you requested 12100 tokens (12000 in the messages, 100 in the completion). Please reduce the length of the messages or completion.");
    let claude = "prompt is too long: 12000 tokens > 8000 maximum";
    vec![
        ("OpenAI", Chat, 400, openai("Input tokens exceed the configured limit of 8000 tokens. Your messages resulted in 12000 tokens. Please reduce the length of the messages.", code()), true),
        ("older OpenAI", Chat, 400, openai(&maximum("your messages resulted in 12000 tokens. Please reduce the length of the messages."), code()), true),
        ("older OpenAI with output", Chat, 400, openai(&requested, code()), true),
        ("Responses", Responses, 400, openai("Your input exceeds the context window of this model. Please adjust your input and try again.", code()), false),
        ("Anthropic", Anthropic, 400, anthropic("invalid_request_error", claude), true),
        ("older Claude", Anthropic, 400, anthropic("invalid_request_error", "input length and `max_tokens` exceed context limit: 12000 + 1024 > 8000, decrease input length or `max_tokens` and try again"), true),
        ("Claude on Vertex", Anthropic, 413, anthropic("invalid_request_error", "Prompt is too long"), false),
        ("Claude on Bedrock", Converse, 400, json!({"message": "Input is too long for requested model."}), false),
        ("Bedrock quoting Anthropic", Converse, 400, json!({"message": format!("The model returned the following errors: {claude}")}), true),
        ("Nova", Converse, 400, json!({"message": "The model returned the following errors: Input Tokens Exceeded: Number of input tokens exceeds maximum length. Please update the input to try again."}), false),
        ("Gemini", Gemini, 400, google(400, "INVALID_ARGUMENT", "The input token count (12000) exceeds the maximum number of tokens allowed (8000)."), true),
        ("Gemini with no count", Gemini, 400, json!([google(400, "INVALID_ARGUMENT", "The input token count exceeds the maximum number of tokens allowed (8000).")]), true),
        ("OpenRouter", Chat, 400, openai("This endpoint's maximum context length is 8000 tokens. However, you requested about 9100 tokens (9000 of text input, 100 of tool input). Please reduce the length of either one.", json!(400)), true),
        ("OpenRouter quoting its upstream", Chat, 400, json!({"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": anthropic("invalid_request_error", claude).to_string()}}}), true),
        ("vLLM", Chat, 400, openai(&maximum("you requested 100 output tokens and your prompt contains at least 7901 input tokens, for a total of at least 8001 tokens. Please reduce the length of the input prompt."), json!(400)), true),
        ("older vLLM", Chat, 400, openai(&maximum("your request has 12000 input tokens. Please reduce the length of the input messages."), json!(400)), true),
        ("older vLLM with output", Chat, 400, openai("'max_tokens' or 'max_completion_tokens' is too large: 100. This model's maximum context length is 8000 tokens and your request has 12000 input tokens (100 > 8000 - 12000).", json!(400)), true),
        ("llama.cpp", Anthropic, 400, json!({"error": {"code": 400, "message": "request (12000 tokens) exceeds the available context size (8000 tokens), try increasing it", "type": "exceed_context_size_error", "n_prompt_tokens": 12000, "n_ctx": 8000}}), true),
        ("Ollama", Ollama, 400, json!({"error": "the prompt is longer than the context length currently available to the model; shorten the prompt"}), false),
        ("Ollama told not to truncate", Ollama, 400, json!({"error": "the input length exceeds the context length"}), false),
        ("Ollama cloud", Chat, 400, openai("prompt too long; exceeded max context length by 4000 tokens", Value::Null), false),
        ("DeepSeek", Chat, 400, openai(&requested, json!("invalid_request_error")), true),
        ("Mistral", Chat, 400, json!({"object": "error", "message": "Prompt contains 12000 tokens and 0 draft tokens, too large for model with 8000 maximum context length", "type": "invalid_request_invalid_args", "code": "3051"}), true),
        ("xAI", Chat, 400, json!({"code": "invalid-argument", "error": "This model's maximum prompt length is 8000 but the request contains 12000 tokens."}), true),
        ("Alibaba", Chat, 400, openai("<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 8000]", json!("invalid_parameter_error")), true),
        ("Moonshot", Chat, 400, openai("Invalid request: Your request exceeded model token limit: 8000", Value::Null), true),
        ("MiniMax", Anthropic, 400, anthropic("invalid_request_error", "invalid params, context window exceeds limit (2013)"), false),
        ("SGLang", Chat, 400, json!({"object": "error", "message": "The input (12000 tokens) is longer than the model's context length (8000 tokens).", "code": 400}), true),
        ("LiteLLM", Chat, 400, openai("litellm.ContextWindowExceededError: Context Window exceeded for given call. Model=gpt-5, Max Input Tokens=8000, Got=12000", json!("400")), true),
        ("LiteLLM quoting Gemini", Chat, 400, openai(&format!("litellm.BadRequestError: VertexAIException BadRequestError - {:#}", google(400, "INVALID_ARGUMENT", "The input token count (12000) exceeds the maximum number of tokens allowed (8000).")), json!("400")), true),
        ("older llama.cpp", Chat, 500, json!({"error": {"code": 500, "message": "the request exceeds the available context size, try increasing it", "type": "exceed_context_size_error", "n_prompt_tokens": 12000, "n_ctx": 8000}}), true),
        ("a 200 with no output", Chat, 200, json!({"choices": [{"index": 0, "message": {"role": "assistant", "content": ""}, "finish_reason": "model_context_window_exceeded"}]}), false),
        ("Groq", Chat, 400, openai("Please reduce the length of the messages or completion", Value::Null), false),
    ]
}

#[tokio::test]
async fn each_servers_overflow_error_is_mended_before_the_client_sees_it() {
    let rig = misconfigured().await;
    for (server, api, status, body, states_limit) in overflow_errors() {
        rig.mock.set(|settings| settings.overflow_error = Some((status, body.to_string())));
        let before = rig.mock.stats().oversized;
        let response = oversized(&rig, rig.agent(api).key(server)).await.send().await;
        assert_eq!(
            (response.status, response.action(), rig.mock.stats().oversized),
            (200, "compacted", before + 1),
            "{server}: {response:?}"
        );
        let learned = limit_of_a_new_conversation(rig.agent(api).key(server)).await;
        let expected = if states_limit { LIMIT - 1..=LIMIT } else { CONFIGURED..=CONFIGURED };
        assert!(expected.contains(&learned), "{server} left a limit of {learned}");
    }
}

#[rustfmt::skip]
fn look_alikes() -> Vec<(Api, u16, String)> {
    use Api::*;
    let quota = json!({"error": {"message": "Request too large for gpt-5 in organization org-1 on tokens per min (TPM): Limit 8000, Requested 12000. The input or output tokens must be reduced in order to run successfully.", "type": "tokens", "code": "rate_limit_exceeded"}});
    let errors = [
        (Chat, 429, quota.clone()),
        (Chat, 413, quota),
        (Chat, 429, openai("Rate limit reached for gpt-5 on tokens per min (TPM): Limit 8000, Used 7000, Requested 12000.", json!("rate_limit_exceeded"))),
        (Chat, 429, openai("Your requests have exceeded the token rate limit of your pricing tier.", json!("RateLimitReached"))),
        (Chat, 400, openai("max_tokens is too large: 200000. This model supports at most 8000 completion tokens, whereas you provided 200000.", json!("invalid_value"))),
        (Responses, 400, openai("Invalid 'input[2].output': string too long. Expected a string with maximum length 8000, but got a string with length 12000 instead.", json!("string_above_max_length"))),
        (Gemini, 429, google(429, "RESOURCE_EXHAUSTED", "Quota exceeded for metric: generate_content_input_token_count, limit: 8000")),
        (Gemini, 400, google(400, "INVALID_ARGUMENT", "Request payload size exceeds the limit: 20971520 bytes.")),
        (Gemini, 400, google(400, "INVALID_ARGUMENT", "Unable to submit request because it has a maxOutputTokens value of 200000 but the supported range is from 1 (inclusive) to 8000 (exclusive).")),
        (Anthropic, 413, anthropic("request_too_large", "Request exceeds the maximum allowed number of bytes.")),
        (Anthropic, 400, anthropic("invalid_request_error", "max_tokens: 200000 > 8000, which is the maximum allowed number of output tokens for claude-opus-5-6")),
        (Anthropic, 400, json!({"type": "error", "error": {"type": "invalid_request_error", "message": "The document's text is too long.", "details": {"error_code": "document_text_limit_exceeded"}}})),
        (Converse, 429, json!({"message": "Too many tokens, please wait before trying again."})),
        (Converse, 400, json!({"message": "The maximum tokens you requested exceeds the model limit of 8000. Try again with a maximum tokens value that is lower than 8000."})),
    ];
    errors.into_iter().map(|(api, status, body)| (api, status, body.to_string())).chain([(Chat, 400, String::new()), (Anthropic, 413, String::new())]).collect()
}

#[tokio::test]
async fn errors_that_only_look_like_overflow_are_relayed_and_teach_nothing() {
    let rig = Rig::start(CONFIGURED, "").await;
    for (api, status, body) in look_alikes() {
        let agent = oversized(&rig, rig.agent(api)).await;
        rig.mock.reply_next(Reply::new(status, "application/json", body.clone()).header("retry-after", "7"));
        let relayed = agent.send().await;
        assert_eq!(
            (relayed.status, relayed.text(), relayed.header("retry-after")),
            (status, body.clone(), "7")
        );
        assert_eq!(agent.send().await.expect("forwarded").limit(), Some(CONFIGURED), "{body}");
    }
}

#[tokio::test]
async fn a_stated_limit_does_not_reach_another_upstream() {
    let (small, large) =
        (Mock::start(Settings::window(LIMIT)).await, Mock::start(Settings::window(CONFIGURED)).await);
    let config = format!("upstreams.large.url = '{}'{}", large.url(), rig::limit(CONFIGURED));
    let proxy = Proxy::start(&small.url(), &config).await;
    let mut agent = Agent::new(Api::Chat, &proxy.url).begin().await;
    agent.read_until(&small, SENT);
    agent.send().await.expect("compacted");
    assert_eq!(
        limit_of_a_new_conversation(Agent::new(Api::Chat, &format!("{}/large", proxy.url))).await,
        CONFIGURED
    );
}

#[tokio::test]
async fn a_count_far_above_the_estimate_causes_no_error() {
    let rig = Rig::with(Settings { ratio: Some(2.2), ..Settings::window(LIMIT) }, &rig::limit(LIMIT)).await;
    for api in [Api::Chat, Api::Responses, Api::Anthropic, Api::Gemini] {
        let mut agent = rig.agent(api).model("house-model").begin().await;
        agent.talk_until(&rig.mock, 2 * OVER_LIMIT);
        for n in 0..8 {
            agent.read("a.rs", &prose(n, 500)).await.ok();
        }
    }
}
