use serde_json::{Value, json};

use super::{tests::with_fields, *};
use crate::Tokens;

const CHAT: &str = "/v1/chat/completions";
const RESPONSES: &str = "/v1/responses";
const ANTHROPIC: &str = "/v1/messages";
const GEMINI: &str = "/v1beta/models/m:generateContent";
const OLLAMA: &str = "/api/chat";
const CONVERSE: &str = "/model/m/converse";
const PROMPT: Prompt = Prompt {
    model: "m",
    same_model: true,
    on_ollama: false,
    instructions: "RULES",
    text: "TEXT",
    output_cap: Tokens(8000),
    answer: Tokens(2000),
};
const OTHER: Prompt = Prompt { same_model: false, ..PROMPT };

fn call(prompt: &Prompt, path: &str, request: &Value) -> Value {
    with_fields(request, |fields| prompt.body(&Endpoint::of(path).unwrap(), fields, false))
}

fn merged(mut base: Value, more: &Value) -> Value {
    for (key, value) in more.as_object().unwrap() {
        base[key] = if base[key].is_object() { merged(base[key].take(), value) } else { value.clone() };
    }
    base
}

/// For each API: what any summariser inherits, what only the same model does, and what neither does.
fn cases() -> [(&'static str, [Value; 3]); 6] {
    [
        (
            CHAT,
            [
                json!({"store": true, "metadata": {"seed": "1"}, "provider": {"zdr": true}, "guardrails": ["pii"]}),
                json!({"reasoning_effort": "none", "reasoning_format": "parsed", "research_id": 7,
                "chat_template_kwargs": {"enable_thinking": false}}),
                json!({"messages": [], "n": 2, "top_k": 4, "stop": ["x"], "guided_json": {}, "web_search_options": {},
                "response_format": {}, "prediction": {}, "prompt_cache_retention": "24h", "stream": false,
                "chat_template_kwargs": {"documents": ["x"]}, "extra_body": {"temperature": 1}}),
            ],
        ),
        (
            RESPONSES,
            [
                json!({"service_tier": "flex", "storage_routing": {"routing_key": "k"}, "moderation": {"model": "o"}}),
                json!({"reasoning": {"effort": "low"}}),
                json!({"input": "x", "store": true, "background": true, "background_options": {}, "max_tool_calls": 1,
                "text": {"format": {}, "verbosity": "low"}, "truncation": "auto", "multi_agent": {"enabled": true},
                "prompt_cache_options": {"prewarm": true}, "reasoning": {"experimental": {"persistent": {}}}}),
            ],
        ),
        (
            ANTHROPIC,
            [
                json!({"billing_policy": {"bill_to": "user_profile"}, "inference_geo": "us"}),
                json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}}),
                json!({"model": "x", "max_tokens": 9, "mcp_servers": [], "container": "c", "cache_control": {},
                "thread": {"type": "create"}, "compaction": {}, "context_management": {}, "stop_sequences": [],
                "output_config": {"format": {}, "task_budget": {}}}),
            ],
        ),
        (
            GEMINI,
            [
                json!({"safetySettings": [{"threshold": "OFF"}], "labels": {"tool": "a"}, "modelArmorConfig": {}}),
                json!({"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}}}),
                json!({"toolConfig": {}, "generationConfig": {"topP": 1, "candidateCount": 2, "responseMimeType": "a",
                "responseJsonSchema": {}, "response_modalities": [], "max_output_tokens": 9}}),
            ],
        ),
        (
            OLLAMA,
            [
                json!({}),
                json!({"think": "low", "keep_alive": -1, "options": {"num_gpu": 9, "num_batch": 64, "use_mmap": false}}),
                json!({"format": "json", "truncate": true, "options": {"seed": 1, "repeat_penalty": 1, "num_predict": 9}}),
            ],
        ),
        (
            CONVERSE,
            [
                json!({"guardrailConfig": {"guardrailIdentifier": "g"}, "requestMetadata": {"system": "a"}}),
                json!({"additionalModelRequestFields": {"thinking": {"type": "enabled", "budget_tokens": 1024}}}),
                json!({"inferenceConfig": {"stopSequences": []}, "outputConfig": {"textFormat": {}},
                "additionalModelRequestFields": {"top_k": 4, "tool_choice": {}, "context_management": {}}}),
            ],
        ),
    ]
}

#[test]
fn a_call_inherits_all_but_what_shapes_the_prompt_or_the_answer() {
    for (path, [account, model, dropped]) in cases() {
        let kept = merged(account.clone(), &model);
        let request = merged(kept.clone(), &dropped);
        assert_eq!(call(&PROMPT, path, &request), merged(call(&PROMPT, path, &json!({})), &kept));
        assert_eq!(call(&OTHER, path, &request), merged(call(&OTHER, path, &json!({})), &account));
    }
}

#[test]
fn a_call_has_a_system_message_only_if_the_request_had_one() {
    for (path, _) in cases() {
        let endpoint = Endpoint::of(path).unwrap();
        let [with, without] =
            [true, false].map(|has| PROMPT.body(&endpoint, &Fields::default(), has).to_string());
        assert!(with.contains(r#""RULES""#) && with.contains(r#""TEXT""#), "{with}");
        assert!(without.contains(r#""RULES\n\nTEXT""#), "{without}");
        assert!(!without.contains("system") && !without.contains("instructions"), "{without}");
    }
    for (system, expected) in
        [(json!("Be brief."), json!("RULES")), (json!(""), json!(null)), (json!([]), json!(null))]
    {
        assert_eq!(call(&PROMPT, ANTHROPIC, &json!({"system": system}))["system"], expected);
    }
}

#[test]
fn a_thinking_budget_leaves_room_for_the_notes() {
    let request = json!({"generation_config": {"thinking_config": {"thinking_budget": 7000}}});
    let body = call(&PROMPT, GEMINI, &request);
    assert_eq!(
        body["generationConfig"],
        json!({"maxOutputTokens": 8000, "thinking_config": {"thinking_budget": 4000}})
    );
    assert_eq!(body.get("generation_config"), None);
    assert_eq!(
        call(&PROMPT, CHAT, &json!({"reasoning": {"max_tokens": 30_000}}))["reasoning"]["max_tokens"],
        4000
    );
    let request = json!({"thinking": {"type": "enabled", "budget_tokens": 30_000}});
    let tight = Prompt { output_cap: Tokens(2500), ..PROMPT };
    assert_eq!(call(&tight, ANTHROPIC, &request)["thinking"], json!({"type": "disabled"}));
}

#[test]
fn the_cap_has_the_name_that_the_server_reads() {
    let (newer, older) = ("max_completion_tokens", "max_tokens");
    for (model, on_ollama, clients, expected) in [
        ("gpt-5", false, "none", newer),
        ("ft:o4-mini:team::1", false, "none", newer),
        ("alias", false, newer, newer),
        ("gpt-4o", false, older, older),
        ("mistral-large", false, "none", older),
        ("gpt-oss-120b", false, "none", older),
        ("gpt-oss:20b", false, newer, older),
        ("qwen3:8b", false, newer, older),
        ("gpt-4", true, newer, older),
    ] {
        let body = call(&Prompt { model, on_ollama, ..PROMPT }, CHAT, &json!({clients: 100}));
        let names: Vec<_> = [newer, older].into_iter().filter(|name| body[name] == 8000).collect();
        assert_eq!(names, [expected], "{model}");
    }
}

#[test]
fn ollama_loads_a_model_with_the_runner_options_that_it_would_read() {
    let request =
        json!({"messages": [], "think": true, "keep_alive": 0, "options": {"num_gpu": 9, "seed": 1}});
    let load = |api| with_fields(&request, |fields| ollama_load_body(api, "m", fields));
    assert_eq!(load(Api::Ollama), json!({"model": "m", "options": {"num_gpu": 9}}));
    assert_eq!(load(Api::Chat), json!({"model": "m"}));
}
