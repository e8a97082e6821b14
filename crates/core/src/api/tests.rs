use serde_json::{Value, json};

use super::*;
use crate::Tokens;

fn usage(api: Api, events: &[Value]) -> Usage {
    let mut usage = Usage::default();
    for event in events.iter().map(Value::to_string) {
        assert!(event.contains(api.format().usage_marker), "{event}");
        api.dialect().read_usage(event.as_bytes(), &mut usage);
    }
    usage
}

#[test]
fn each_apis_usage_gives_the_whole_prompt_cache_included() {
    let responses = json!({"usage": {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 5}});
    let cases = [
        (
            Api::Chat,
            json!({"usage": {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60}, "completion_tokens": 5}}),
        ),
        (
            Api::Chat,
            json!({"x_groq": {"usage": {"prompt_tokens": 100, "prompt_cache_hit_tokens": 60, "completion_tokens": 5}}}),
        ),
        (Api::Responses, json!({"type": "response.completed", "response": responses})),
        (Api::Responses, responses),
        (
            Api::Anthropic,
            json!({"usage": {"input_tokens": 1, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 39, "output_tokens": 5}}),
        ),
        (
            Api::Gemini,
            json!({"usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 2, "thoughtsTokenCount": 3}}),
        ),
        (
            Api::Converse,
            json!({"usage": {"inputTokens": 1, "cacheReadInputTokens": 60, "cacheWriteInputTokens": 39, "outputTokens": 5}}),
        ),
    ];
    for (api, event) in cases {
        assert_eq!(
            usage(api, &[event]),
            Usage { input: Some(Tokens(100)), cached: Tokens(60), output: Tokens(5) },
            "{api:?}"
        );
    }
}

#[test]
fn usage_in_a_chat_models_own_words_is_not_the_providers() {
    let claim = json!({"usage": {"prompt_tokens": 7}}).to_string();
    let choices = json!([{"message": {"content": claim}, "logprobs": {"content": [{"token": "usage"}]}}]);
    assert_eq!(usage(Api::Chat, &[json!({"choices": choices, "usage": null})]).input, None);
    let answered = json!({"usage": {"prompt_tokens": 100}, "choices": choices});
    assert_eq!(usage(Api::Chat, &[answered]).input, Some(Tokens(100)));
}

#[test]
fn of_many_nested_chat_usages_only_the_last_is_read() {
    let (opening, closing) = (r#"{"usage":"#.repeat(200_000), "}".repeat(200_000));
    let mut usage = Usage::default();
    Api::Chat
        .dialect()
        .read_usage(format!(r#"{opening}{{"prompt_tokens":100}}{closing}"#).as_bytes(), &mut usage);
    assert_eq!(usage.input, Some(Tokens(100)));
}

#[test]
fn a_sum_over_server_tools_is_not_the_prompts_size() {
    let summed = json!({"usage": {"input_tokens": 9000, "output_tokens": 7, "server_tool_use": {"web_search_requests": 2}}});
    let start = json!({"message": {"usage": {"input_tokens": 100, "cache_read_input_tokens": null}}});
    assert_eq!(
        usage(Api::Anthropic, &[start, summed.clone()]),
        Usage { input: Some(Tokens(100)), cached: Tokens(0), output: Tokens(7) }
    );
    assert_eq!(usage(Api::Anthropic, &[summed]).input, None);
    let searched = json!({"output": [{"type": "web_search_call"}], "usage": {"input_tokens": 9000}});
    assert_eq!(usage(Api::Responses, &[searched]).input, None);
}

#[test]
fn a_lowered_output_cap_takes_the_thinking_budget_with_it() {
    let fields = Fields(vec![("thinking".into(), br#"{"type":"enabled","budget_tokens":8000}"#)]);
    let thinking = |output_cap| {
        Api::Anthropic
            .dialect()
            .lower_output_cap(&fields, Tokens(output_cap))
            .get(1)
            .map(|(_, value)| value.clone())
    };
    assert_eq!(thinking(9000), None);
    assert_eq!(thinking(6000), Some(json!({"type": "enabled", "budget_tokens": 3000})));
    assert_eq!(thinking(1000), Some(json!({"type": "disabled"})));
}

#[test]
fn claudes_thinking_is_found_and_stripped_behind_a_chat_gateway() {
    let dialect = Api::Chat.dialect();
    for key in ["reasoning_details", "thinking_blocks"] {
        let mut item = json!({"role": "assistant", "content": "Yes.", key: [{"signature": "abc"}]});
        assert!(matches!(dialect.read(&item).parts[1], Part::Thinking(Thinking { sealed: "abc", .. })));
        dialect.strip_thinking(&mut item);
        assert_eq!(item, json!({"role": "assistant", "content": "Yes."}));
    }
}

#[test]
fn a_summary_streams_from_the_same_place_on_every_platform() {
    for (path, streaming) in [
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/openai/deployments/d/chat/completions", "/openai/deployments/m%3A0/chat/completions"),
        ("/v1beta/models/g:generateContent", "/v1beta/models/m%3A0:streamGenerateContent"),
        (
            "/v1/publishers/anthropic/models/c:rawPredict",
            "/v1/publishers/anthropic/models/m%3A0:streamRawPredict",
        ),
        ("/model/anthropic.c/invoke", "/model/m%3A0/invoke-with-response-stream"),
        ("/base/model/n/converse", "/base/model/m%3A0/converse-stream"),
    ] {
        let endpoint = Endpoint::of(path).unwrap();
        assert_eq!(endpoint.api.dialect().streaming_path(&endpoint, path, "m:0"), streaming);
    }
}
