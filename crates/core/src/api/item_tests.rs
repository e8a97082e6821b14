//! Reading and editing single items. The shapes are those of the SDKs' request types.

use serde_json::{Value, json};

use super::{Api::*, *};

fn blocks(blocks: Value) -> Value {
    Value::from_iter([("role", "user".into()), ("content", blocks)])
}

fn gemini_result(result: Value) -> Value {
    json!({"parts": [Value::from_iter([("functionResponse", result)])]})
}

#[test]
fn a_stub_takes_the_shape_of_its_result() {
    let items = |text: &str| {
        let state = json!({"type": "browser_state", "tabs": []});
        [
            (
                Anthropic,
                blocks(json!([{"type": "tool_result", "content": [{"type": "text", "text": text}, state]}])),
            ),
            (Anthropic, blocks(json!([{"type": "mcp_tool_result", "content": text}]))),
            (
                Responses,
                json!({"type": "multi_agent_call_output", "output": [{"type": "output_text", "text": text}]}),
            ),
            (Responses, json!({"type": "agent_message", "content": [{"type": "input_text", "text": text}]})),
            (Responses, json!({"type": "program_output", "result": text})),
            (Responses, json!({"type": "apply_patch_call_output", "output": text})),
            (Gemini, gemini_result(json!({"response": {"error": text}}))),
            (Gemini, gemini_result(json!({"response": {"output": text, "url": "https://example.com"}}))),
        ]
    };
    for ((api, mut item), (_, expected)) in items("long").into_iter().zip(items("stub")) {
        assert_eq!(api.dialect().set_result(&mut item, 0, "stub"), Some(()));
        assert_eq!(item, expected);
    }
}

#[test]
fn a_result_with_no_place_for_text_stays() {
    for (api, item) in [
        (
            Anthropic,
            blocks(json!([{"type": "tool_result", "content": [{"type": "browser_state", "tabs": []}]}])),
        ),
        (Anthropic, blocks(json!([{"type": "web_search_tool_result", "content": []}]))),
        (Responses, json!({"type": "computer_call_output", "output": {"type": "computer_screenshot"}})),
        (Responses, json!({"type": "clock_call_output", "output": "2027-01-01T00:00:00Z"})),
        (Responses, json!({"type": "tool_search_output", "tools": []})),
        (Converse, json!({"role": "assistant", "content": [{"toolResult": {"content": [{"json": {}}]}}]})),
    ] {
        let mut edited = item.clone();
        assert_eq!(api.dialect().set_result(&mut edited, 0, "stub"), None, "{item}");
        assert_eq!(edited, item);
    }
}

#[test]
fn server_side_blocks_are_paired_by_id() {
    use OtherKind::*;
    for (api, block, kind) in [
        (Anthropic, json!({"type": "server_tool_use", "id": "a"}), ServerCall("a")),
        (Anthropic, json!({"type": "mcp_tool_use", "id": "a"}), ServerCall("a")),
        (Anthropic, json!({"type": "web_fetch_tool_result", "tool_use_id": "a"}), ServerResult("a")),
        (Anthropic, json!({"type": "search_result"}), Unknown),
        (Responses, json!({"type": "program", "id": "x", "call_id": "a"}), ServerCall("a")),
        (Responses, json!({"type": "program_output", "id": "y", "call_id": "a"}), ServerResult("a")),
        (Responses, json!({"type": "mcp_call", "id": "x"}), Unknown),
        (Responses, json!({"type": "agent_message"}), AgentReport),
        (Gemini, json!({"executableCode": {"code": "1"}}), ServerCall("")),
        (Gemini, json!({"tool_response": {"id": "a"}}), ServerResult("a")),
    ] {
        assert_eq!(api.dialect().classify(&block), kind, "{block}");
    }
}

#[test]
fn a_failed_result_is_known_by_its_apis_flag() {
    for failed in [false, true] {
        let word = |bad, good| if failed { bad } else { good };
        for (api, item) in [
            (Anthropic, blocks(json!([{"type": "tool_result", "is_error": failed}]))),
            (Converse, blocks(json!([{"toolResult": {"status": word("error", "success")}}]))),
            (Gemini, gemini_result(json!({"response": {word("error", "output"): "text"}}))),
            (Responses, json!({"type": "apply_patch_call_output", "status": word("failed", "completed")})),
            (
                Responses,
                json!({"type": "shell_call_output", "output": [{"outcome": {"exit_code": u8::from(failed)}}]}),
            ),
        ] {
            let parts = api.dialect().read(&item).parts;
            assert!(matches!(&parts[0], Part::Result(result) if result.is_error == failed), "{item}");
        }
    }
}

#[test]
fn a_speaker_has_a_name_and_a_tool_has_none() {
    assert_eq!(Chat.dialect().read(&json!({"role": "user", "name": "planner"})).name, Some("planner"));
    assert_eq!(Chat.dialect().read(&json!({"role": "tool", "name": "grep"})).name, None);
    assert_eq!(Responses.dialect().read(&json!({"type": "agent_message", "author": "/a"})).name, Some("/a"));
}

fn first_media<'a>(parts: &[Part<'a>]) -> Option<&'a Value> {
    parts.iter().find_map(|part| match part {
        Part::Media(media) => Some(media.block),
        Part::Result(result) => first_media(&result.content),
        _ => None,
    })
}

#[test]
fn media_gives_way_to_a_marker_in_a_message_or_a_result() {
    let file = json!({"inlineData": {"mimeType": "image/png", "data": "AA", "displayName": "a"}});
    let output = |block: Value| json!({"type": "function_call_output", "output": Value::from([block])});
    for (api, item, expected) in [
        (Chat, blocks(json!([{"type": "image_url"}])), blocks(json!([{"type": "text", "text": "gone"}]))),
        (
            Anthropic,
            blocks(json!([{"type": "tool_result", "content": [{"type": "image", "cache_control": {}}]}])),
            blocks(
                json!([{"type": "tool_result", "content": [{"type": "text", "text": "gone", "cache_control": {}}]}]),
            ),
        ),
        (
            Responses,
            output(json!({"type": "input_image"})),
            output(json!({"type": "input_text", "text": "gone"})),
        ),
        (
            Converse,
            blocks(json!([{"toolResult": {"content": [{"image": {}}]}}])),
            blocks(json!([{"toolResult": {"content": [{"text": "gone"}]}}])),
        ),
        (
            Ollama,
            json!({"content": "See.", "images": ["AA", "BB"]}),
            json!({"content": "See.\ngone", "images": ["BB"]}),
        ),
        (Gemini, json!({"parts": [file]}), json!({"parts": [{"text": "gone"}]})),
        (
            Gemini,
            gemini_result(json!({"response": {}, "parts": [file]})),
            gemini_result(json!({"response": {"removed": "gone"}, "parts": []})),
        ),
        (
            Gemini,
            gemini_result(json!({"response": {"shot": {"$ref": "a"}}, "parts": [file]})),
            gemini_result(json!({"response": {"shot": "gone"}, "parts": []})),
        ),
    ] {
        let (block, mut edited) = (first_media(&api.dialect().read(&item).parts).unwrap(), item.clone());
        assert_eq!(api.dialect().replace_media(&mut edited, block, "gone"), Some(()), "{item}");
        assert_eq!(edited, expected);
    }
}
