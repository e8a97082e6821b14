//! Each family's counting rules, on whole requests.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE},
};
use plimsoll_core::{
    api::{Api, Platform, json::list},
    count::{Counter, Tokenizer},
};
use serde_json::{Value, json};

const CLAUDE: &str = "claude-sonnet-4-6";

/// In plain numbers, which the tests add and compare.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Estimate {
    tokens: u64,
    low: u64,
    high: u64,
}

fn count_with(counter: &Counter, api: Api, request: &Value) -> Estimate {
    let read = request.as_object().unwrap().iter().filter(|(name, _)| counter.reads_field(name));
    let fields: Vec<_> = read.map(|(name, value)| counter.field(name, value)).collect();
    let history = list(&request[api.format().history_field]);
    let items: Vec<_> = history.iter().map(|item| counter.item(item, &api.dialect().read(item))).collect();
    let count = counter.total(&fields.iter().collect::<Vec<_>>(), &items.iter().collect::<Vec<_>>());
    assert!(count.low <= count.tokens && count.tokens <= count.high, "{count:?}");
    Estimate { tokens: count.tokens.0, low: count.low.0, high: count.high.0 }
}

fn count(api: Api, model: &str, request: Value) -> Estimate {
    count_with(&Counter::new(api, model, None), api, &request)
}

fn o200k(text: &str) -> u64 {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len() as u64
}

fn says(role: &str, content: impl Into<Value>) -> Value {
    json!({"role": role, "content": content.into()})
}

fn chat_call(id: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": "read", "arguments": r#"{"path": "a.rs"}"#}})
}

fn chat_result(id: &str, output: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": output})
}

fn claude_tool(name: &str, deferred: bool) -> Value {
    json!({"name": name, "description": "Looks a word up. ".repeat(50), "input_schema": {"type": "object"}, "defer_loading": deferred})
}

#[test]
fn a_plain_openai_request_is_exact() {
    let (system, user) = ("Answer briefly.", "What does <|endoftext|> mean?");
    let text = o200k(system) + o200k(user);
    for (model, tokens) in [("gpt-4o", text + 11), ("gpt-5.4", text + 10)] {
        let exact = Estimate { tokens, low: tokens, high: tokens };
        assert_eq!(
            count(Api::Chat, model, json!({"messages": [says("system", system), says("user", user)]})),
            exact
        );
        assert_eq!(count(Api::Responses, model, json!({"instructions": system, "input": user})), exact);
    }
}

#[test]
fn a_long_openai_tool_history_has_bounds_within_half_a_percent() {
    let output = "let total = items.iter().sum();\n".repeat(30);
    let round = [json!({"role": "assistant", "tool_calls": [chat_call("1")]}), chat_result("1", &output)];
    let messages: Vec<_> = round.iter().cycle().take(400).collect();
    let count = count(Api::Chat, "gpt-4.1", json!({"messages": messages}));
    let round = 13 + o200k("read") + o200k(".read") + o200k(r#"{"path":"a.rs"}"#) + o200k(&output);
    assert_eq!(count.tokens, 3 + 200 * round);
    assert!((count.high - count.low) * 200 < count.tokens, "{count:?}");
}

#[test]
fn results_of_parallel_chat_calls_cost_their_escapes() {
    let growth = |calls: &[&str]| {
        let [flat, lines] = ["word ", "word\n"].map(|unit| {
            let mut messages = vec![json!({"role": "assistant", "tool_calls": calls.iter().map(|id| chat_call(id)).collect::<Value>()})];
            messages.extend(calls.iter().map(|id| chat_result(id, &unit.repeat(100))));
            count(Api::Chat, "gpt-4o", json!({"messages": messages})).tokens
                - calls.len() as u64 * o200k(&unit.repeat(100))
        });
        lines - flat
    };
    assert_eq!((growth(&["1"]), growth(&["1", "2"])), (0, 184));
}

#[test]
fn openai_reasoning_of_an_earlier_turn_counts_only_where_the_model_keeps_it() {
    let extra = |model, new_turn: bool, context: Value| {
        let [small, large] = [1170, 7170].map(|length| {
            let mut input = vec![
                says("user", "Go."),
                json!({"type": "reasoning", "encrypted_content": "A".repeat(length)}),
            ];
            input.extend(new_turn.then(|| says("user", "Again.")));
            count(Api::Responses, model, json!({"input": input, "reasoning": {"context": context}})).tokens
        });
        large - small
    };
    assert_eq!(extra("gpt-5.4", false, Value::Null), 984);
    assert_eq!(extra("gpt-5.4", true, Value::Null), 0);
    assert_eq!(extra("gpt-5.6", true, Value::Null), 984);
    assert_eq!(extra("gpt-5.6", true, json!("current_turn")), 0);
}

#[test]
fn the_empty_part_of_an_openai_seal_follows_the_date_that_it_carries() {
    let reasoning = |seconds: u64, length: usize| {
        let seal = URL_SAFE.encode([&[0x80][..], &seconds.to_be_bytes()].concat()) + &"A".repeat(length - 12);
        let input = json!([{"type": "reasoning", "encrypted_content": seal}]);
        count(Api::Responses, "gpt-5", json!({"input": input})).tokens
            - count(Api::Responses, "gpt-5", json!({"input": []})).tokens
    };
    let (september_2025, august_2026, january_2027) = (1_757_500_000, 1_787_140_000, 1_799_000_000);
    assert_eq!([reasoning(september_2025, 888), reasoning(september_2025, 1888)], [0, 164]);
    assert_eq!([reasoning(august_2026, 1170), reasoning(august_2026, 2170)], [0, 164]);
    assert_eq!([reasoning(january_2027, 1656), reasoning(u64::MAX, 2656)], [0, 164]);
}

#[test]
fn claudes_tool_preamble_follows_the_model_and_the_choice() {
    let with = |model, choice: &str| {
        let request = json!({"messages": [], "tools": [{"name": "a", "input_schema": {}}], "tool_choice": {"type": choice}});
        count(Api::Anthropic, model, request).tokens
    };
    assert_eq!(with(CLAUDE, "any") - with(CLAUDE, "auto"), 588 - 496);
    assert_eq!(with("claude-sonnet-5", "auto") - with("claude-opus-5", "auto"), 354 - 286);
}

#[test]
fn serial_calls_shorten_claudes_preamble_only_when_the_choice_is_free() {
    let saved = |choice: &str| {
        let [parallel, serial] = [false, true].map(|serial| {
            let choice = json!({"type": choice, "disable_parallel_tool_use": serial});
            let request = json!({"messages": [], "tools": [claude_tool("a", false)], "tool_choice": choice});
            count(Api::Anthropic, CLAUDE, request).tokens
        });
        parallel - serial
    };
    assert_eq!((saved("auto"), saved("tool")), (206, 0));
}

#[test]
fn a_deferred_tool_costs_nothing_until_it_is_loaded() {
    let with = |tools: Value, loaded: &str| {
        let found = json!([{"type": "tool_result", "tool_use_id": "1", "content": [{"type": "tool_reference", "tool_name": loaded}]}]);
        count(Api::Anthropic, CLAUDE, json!({"tools": tools, "messages": [says("user", found)]})).tokens
    };
    let (search, deferred) = (claude_tool("search", false), claude_tool("define", true));
    assert_eq!(with(json!([search, deferred]), "other"), with(json!([search]), "other"));
    let declared = with(json!([search, claude_tool("define", false)]), "other");
    assert!(with(json!([search, deferred]), "define").abs_diff(declared) <= 2);
}

#[test]
fn a_claude_tools_examples_count() {
    let [bare, shown] = [Value::Null, json!([{"word": "harbour ".repeat(50)}])].map(|examples| {
        let tool = json!({"name": "define", "input_schema": {}, "input_examples": examples});
        count(Api::Anthropic, CLAUDE, json!({"messages": [], "tools": [tool]})).tokens
    });
    assert!(shown > bare + 50, "{bare} {shown}");
}

#[test]
fn nothing_before_claudes_own_compaction_counts() {
    let after =
        [says("assistant", json!([{"type": "compaction", "content": "We met."}])), says("user", "Go on.")];
    let whole = [&[says("user", "old words ".repeat(500))], &after[..]].concat();
    assert_eq!(
        count(Api::Anthropic, CLAUDE, json!({"messages": whole})),
        count(Api::Anthropic, CLAUDE, json!({"messages": after}))
    );
}

#[test]
fn a_history_that_the_provider_will_clear_is_never_known_to_be_too_long() {
    let edits = json!({"edits": [{"type": "clear_tool_uses_20250919"}]});
    let request = json!({"context_management": edits, "messages": [says("user", "words ".repeat(5000))]});
    assert!(count(Api::Anthropic, CLAUDE, request).low < 10);
}

#[test]
fn claude_costs_the_same_through_any_api() {
    let (prompt, schema) = (
        "Define the word in one sentence.",
        json!({"type": "object", "properties": {"word": {"type": "string"}}}),
    );
    let native =
        json!({"messages": [says("user", prompt)], "tools": [{"name": "define", "input_schema": schema}]});
    let chat = json!({"messages": [says("user", prompt)], "tools": [{"type": "function", "function": {"name": "define", "parameters": schema}}]});
    let converse = json!({
        "messages": [says("user", json!([{"text": prompt}]))],
        "toolConfig": {"tools": [{"toolSpec": {"name": "define", "inputSchema": {"json": schema}}}]},
    });
    let tokens = count(Api::Anthropic, CLAUDE, native).tokens;
    assert_eq!(count(Api::Chat, "anthropic/claude-sonnet-4.6", chat).tokens, tokens);
    assert_eq!(count(Api::Converse, "us.anthropic.claude-sonnet-4-6", converse).tokens, tokens);
}

#[test]
fn a_gemini_calls_signature_is_priced_as_reasoning_from_gemini_3() {
    let extra = |model| {
        let [bare, signed] = ["", &"A".repeat(1110)].map(|signature| {
            let call = json!({"functionCall": {"name": "read", "args": {}}, "thoughtSignature": signature});
            count(Api::Gemini, model, json!({"contents": [{"role": "model", "parts": [call]}]})).tokens
        });
        signed - bare
    };
    assert_eq!((extra("gemini-2.5-flash"), extra("gemini-3.5-flash")), (0, 185));
}

#[test]
fn a_gemini_signature_is_in_the_lower_bound_only_on_the_developer_api() {
    let signed = |platform, api, length| {
        let signature = "A".repeat(length);
        let request = json!({
            "systemInstruction": {"parts": [{"text": "A few words. ".repeat(10)}]},
            "contents": [{"role": "model", "parts": [{"functionCall": {"name": "read"}, "thought_signature": signature}]}],
            "messages": [{"role": "assistant", "tool_calls": [{"extra_content": {"google": {"thought_signature": signature}}}]}],
        });
        count_with(&Counter::on(platform, api, "gemini-3-pro-preview", None), api, &request)
    };
    let cases = [
        (Platform::Native, Api::Gemini, 480),
        (Platform::Vertex, Api::Gemini, 0),
        (Platform::Native, Api::Chat, 0),
    ];
    for (platform, api, least) in cases {
        let (bare, long) = (signed(platform, api, 110), signed(platform, api, 6110));
        assert_eq!((long.low - bare.low, long.tokens - bare.tokens), (least, 1110), "{platform:?} {api:?}");
    }
}

#[test]
fn gpt_6_counts_text_exactly_and_a_later_generation_does_not() {
    let width = |model| {
        let count = count(Api::Responses, model, json!({"input": "A few words. ".repeat(100)}));
        count.high - count.low
    };
    assert_eq!(width("gpt-6.2-sol"), 0);
    assert!(width("gpt-7") > 50);
}

#[test]
fn gpt_6_adds_ten_tokens_to_each_tool() {
    let tools = |model| {
        let tools = ["a", "b", "c"].map(|name| json!({"type": "function", "name": name}));
        count(Api::Responses, model, json!({"input": "Go.", "tools": tools})).tokens
    };
    assert_eq!(tools("gpt-6-astra") - tools("gpt-5.6"), 30);
}

#[test]
fn a_tools_constraints_count_but_never_raise_the_lower_bound() {
    let [free, bounded] =
        [json!({"type": "integer"}), json!({"type": "integer", "maximum": 9})].map(|size| {
            let tool =
                json!({"type": "function", "name": "cut", "parameters": {"properties": {"size": size}}});
            count(Api::Responses, "gpt-5.4", json!({"input": "Go.", "tools": [tool]}))
        });
    assert_eq!((bounded.tokens - free.tokens, bounded.low), (o200k(" // maximum: 9"), free.low));
}

#[test]
fn what_sampling_enforces_counts_only_in_a_strict_schema_from_gpt_6() {
    let extra = |model, strict: bool| {
        let [bare, narrowed] =
            [json!({"type": "integer"}), json!({"type": "integer", "minimum": 3})].map(|schema| {
                let format = json!({"type": "json_schema", "name": "n", "strict": strict, "schema": schema});
                count(Api::Responses, model, json!({"input": "Go.", "text": {"format": format}})).tokens
            });
        narrowed - bare
    };
    assert_eq!((extra("gpt-5.4", true), extra("gpt-6-sol", false)), (0, 0));
    assert!(extra("gpt-6-sol", true) >= 3);
}

#[test]
fn a_schema_on_chat_costs_a_message_more_when_there_is_no_system_message() {
    let with = |role| {
        let format = json!({"json_schema": {"name": "n", "schema": {"type": "string"}}});
        count(Api::Chat, "gpt-4o", json!({"messages": [says(role, "Go.")], "response_format": format})).tokens
    };
    assert_eq!(with("user") - with("system"), 3);
}

#[test]
fn claude_reads_an_output_schema_with_a_line_for_each_value() {
    let schema = json!({"type": "object", "properties": {"town": {"type": "string"}}, "required": ["town"]});
    let counter = Counter::new(Api::Anthropic, CLAUDE, None);
    let [with, without] = [json!({"format": {"schema": schema}}), json!({})]
        .map(|config| count(Api::Anthropic, CLAUDE, json!({"messages": [], "output_config": config})).tokens);
    let lines = counter.text(&serde_json::to_string_pretty(&schema).unwrap()).0;
    assert!((with - without).abs_diff(81 + lines) <= 3, "{with} {without} {lines}");
}

#[test]
fn vertex_counts_only_the_words_of_an_output_schema() {
    let counter = Counter::on(Platform::Vertex, Api::Gemini, "gemini-2.5-pro", None);
    let schema = json!({"type": "OBJECT", "properties": {"town": {"type": "STRING"}}, "required": ["town"]});
    let request = json!({"contents": [], "generationConfig": {"responseSchema": schema}});
    assert_eq!(count_with(&counter, Api::Gemini, &request).tokens, 4);
}

#[test]
fn gemini_3_reads_a_declaration_without_quotes_or_escapes() {
    let description = "Says \"go\".\nThen stops. ".repeat(40);
    let tools = json!([{"functionDeclarations": [{"name": "run", "description": description}]}]);
    let declared = count(Api::Gemini, "gemini-3.5-flash", json!({"contents": [], "tools": tools})).tokens;
    let text = Counter::new(Api::Gemini, "gemini-3.5-flash", None).text(&description).0;
    assert!((text + 6..text + 16).contains(&declared), "{declared} {text}");
}

#[test]
fn an_open_models_tagged_thinking_is_dropped_in_a_later_turn() {
    let with = |role, text: &str| {
        count(Api::Chat, "qwen3-32b", json!({"messages": [says(role, text), says("user", "And now?")]}))
    };
    let thought = format!("<think>{}</think>Yes.", "Let me see. ".repeat(100));
    let (tagged, plain) = (with("assistant", &thought), with("assistant", "Yes."));
    assert_eq!((tagged.low, tagged.tokens), (plain.low, plain.tokens));
    assert!(tagged.high > plain.high + 300 && with("user", &thought).low > 300);
}

#[test]
fn an_open_models_preambles_follow_its_makers_template() {
    let tools = json!([{"type": "function", "function": {"name": "read"}}]);
    let with = |model, tools: &Value| count(Api::Chat, model, json!({"messages": [], "tools": tools})).tokens;
    assert_eq!(with("llama-3.3-70b", &Value::Null) - with("qwen3-32b", &Value::Null), 25);
    assert!(with("deepseek-v4-flash", &tools) > 250 && with("mistral-small", &tools) < 50);
}

#[test]
fn a_change_of_settings_in_the_history_is_free() {
    let (prompt, update) =
        (says("user", "Go."), json!({"type": "configuration_update", "reasoning": {"effort": "high"}}));
    let with = |input: Value| count(Api::Responses, "gpt-6-astra", json!({"input": input})).tokens;
    assert_eq!(with(json!([update, prompt])), with(json!([prompt])));
}

#[test]
fn the_upper_bound_allows_for_openais_own_tool_instructions_on_responses() {
    let request = json!({"input": "Go.", "tools": [{"type": "function", "name": "read"}]});
    let count = count(Api::Responses, "gpt-4o", request);
    assert!(count.tokens < 40 && count.high > count.tokens + 220, "{count:?}");
}

#[test]
fn counters_that_count_differently_have_different_keys() {
    let qwen = Tokenizer::named("qwen2").unwrap();
    let counters = [
        Counter::new(Api::Gemini, "gemini-2.5-pro", None),
        Counter::on(Platform::Vertex, Api::Gemini, "gemini-2.5-pro", None),
        Counter::new(Api::Chat, "gpt-4o", None),
        Counter::new(Api::Chat, "gpt-4o-mini", None),
        Counter::new(Api::Responses, "gpt-4o", None),
        Counter::new(Api::Chat, "local", None),
        Counter::new(Api::Chat, "local", Some(&qwen)),
    ];
    let keys: std::collections::HashSet<_> = counters.iter().map(Counter::key).collect();
    assert_eq!(keys.len(), counters.len());
}

/// The header of a PNG, and then `filler` bytes that no decoder could read.
fn png(width: u32, height: u32, filler: usize) -> String {
    let header =
        [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &width.to_be_bytes(), &height.to_be_bytes(), &[0; 1200]];
    STANDARD.encode(header.concat()) + &"?".repeat(filler)
}

/// What one content block adds to a message.
fn added(api: Api, model: &str, block: Value) -> Estimate {
    let field = api.format().history_field;
    let [with, without] = [vec![block], vec![]].map(|blocks| {
        count(api, model, json!({field: [{"role": "user", "content": blocks, "parts": blocks}]}))
    });
    Estimate {
        tokens: with.tokens - without.tokens,
        low: with.low.saturating_sub(without.low),
        high: with.high - without.high,
    }
}

#[test]
fn an_image_is_priced_from_its_header_by_the_documented_rule() {
    let openai = |model, (width, height), detail: &str| {
        let url = format!("data:image/png;base64,{}", png(width, height, 1 << 20));
        added(Api::Chat, model, json!({"type": "image_url", "image_url": {"url": url, "detail": detail}}))
            .tokens
    };
    assert_eq!(openai("gpt-4o", (1024, 1024), "high"), 765);
    assert_eq!(openai("gpt-4o", (2048, 4096), "high"), 1105);
    assert_eq!(openai("gpt-4o", (4096, 8192), "low"), 85);
    assert_eq!(openai("gpt-4.1-mini", (1800, 2400), "auto"), (1452.0_f64 * 1.62).round() as u64);
    assert_eq!(openai("gpt-5.5", (3200, 3200), "auto"), 12_000);
    assert_eq!(openai("gpt-5.5", (3200, 3200), "high"), 3000);
    let claude = |model, side| {
        added(Api::Anthropic, model, json!({"type": "image", "source": {"data": png(side, side, 0)}})).tokens
            - 4
    };
    assert_eq!(
        (claude(CLAUDE, 280), claude(CLAUDE, 4000), claude("claude-opus-5", 4000)),
        (100, 39 * 39, 69 * 69)
    );
}

#[test]
fn gemini_2_0_counts_a_large_image_and_each_of_its_crops() {
    let pictures = |model, (width, height)| {
        let file = json!({"inlineData": {"mimeType": "image/png", "data": png(width, height, 0)}});
        added(Api::Gemini, model, file).tokens / 258
    };
    let sizes = [(384, 200), (960, 540), (3000, 2000), (30_000, 20_000)];
    assert_eq!(sizes.map(|size| pictures("gemini-2.0-flash", size)), [1, 7, 13, 13]);
    assert_eq!(pictures("gemini-2.5-flash", (3000, 2000)), 1);
}

#[test]
fn converse_may_read_a_pdf_without_pictures_of_its_pages() {
    let pdf = STANDARD.encode("%PDF-1.4 <</Type /Page>>");
    let block = json!({"document": {"format": "pdf", "source": {"bytes": pdf}}});
    let cost = added(Api::Converse, "us.anthropic.claude-sonnet-4-6", block);
    assert!(cost.tokens < 100 && cost.high > 1500, "{cost:?}");
}

#[test]
fn a_remote_file_may_be_tiny_or_huge() {
    for kind in ["image", "document"] {
        let cost = added(
            Api::Anthropic,
            CLAUDE,
            json!({"type": kind, "source": {"type": "url", "url": "https://a.invalid"}}),
        );
        assert!(cost.low <= 10 && cost.high > 1500, "{kind} {cost:?}");
    }
}

#[test]
fn sound_and_video_are_priced_by_their_length_and_a_pdf_by_its_pages() {
    let gemini = |mime: &str, file: &[u8]| {
        added(
            Api::Gemini,
            "gemini-2.5-pro",
            json!({"inlineData": {"mimeType": mime, "data": STANDARD.encode(file)}}),
        )
        .tokens
    };
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    // Three seconds of 8-bit mono at 8 kHz.
    let format = words(&[16, 0x0001_0001, 8000, 8000, 0x0008_0001]);
    let wav =
        [&b"RIFF"[..], &words(&[24_036]), b"WAVEfmt ", &format, b"data", &words(&[24_000]), &[0; 24_000]];
    assert_eq!(gemini("audio/wav", &wav.concat()), 3 * 32);
    let url = format!("data:audio/wav;base64,{}", STANDARD.encode(wav.concat()));
    assert_eq!(
        added(Api::Responses, "gpt-5.5", json!({"type": "input_audio", "audio_url": url})).tokens,
        3 * 10
    );
    let mp4 = [
        &b"\0\0\0\x08ftyp\0\0\0\x24moov\0\0\0\x1cmvhd"[..],
        &[0; 12],
        &600u32.to_be_bytes(),
        &6000u32.to_be_bytes(),
    ];
    assert_eq!(gemini("video/mp4", &mp4.concat()), 10 * (263 + 32));
    assert_eq!(
        gemini("application/pdf", format!("%PDF-1.4 {}", "<</Type /Page>>".repeat(7)).as_bytes()),
        7 * 258
    );
}
