//! `plimsoll count`, run as a user runs it.

use std::{fs, process::Output};

use serde_json::{Value, json};

use crate::support::plimsoll;

fn run(arguments: &[&str], input: impl AsRef<[u8]>, config: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let (input_file, config_file) = (folder.path().join("input"), folder.path().join("plimsoll.toml"));
    fs::write(&input_file, input).unwrap();
    fs::write(&config_file, config).unwrap();
    let mut command = plimsoll();
    command.arg("count").args(arguments).arg("--config").arg(config_file);
    command.stdin(fs::File::open(input_file).unwrap()).output().unwrap()
}

fn lines(requests: &[String], config: &str) -> Vec<Value> {
    let output = run(&["--jsonl"], requests.join("\r\n\r\n"), config);
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

fn hello(model: &str) -> Value {
    json!({"model": model, "messages": [{"role": "user", "content": "héllo"}]})
}

#[test]
fn each_line_gets_a_count_or_an_error_in_order() {
    let line = |path: &str, request| json!({"path": path, "request": request}).to_string();
    let answers = lines(
        &[
            line("/v1/chat/completions?x=1", hello("gpt-4o")),
            "{".to_owned(),
            line("/v1/embeddings", hello("gpt-4o")),
            line(
                "/v1beta/models/gemini-2.5-pro:countTokens",
                json!({"generateContentRequest": {"contents": []}}),
            ),
        ],
        "",
    );
    assert_eq!((&answers[0]["input_tokens"], &answers[0]["limit"]), (&json!(9), &json!(128_000)));
    assert!(answers[1]["error"].as_str().unwrap().contains("not valid JSON"));
    assert!(answers[2]["error"].as_str().unwrap().contains("not the path of a chat API"));
    assert_eq!((&answers[3]["model"], answers.len()), (&json!("gemini-2.5-pro"), 4));
}

#[test]
fn with_no_path_the_api_is_told_from_the_body() {
    let cases = [
        (hello("gpt-4o"), "openai-chat"),
        (hello("claude-opus-5"), "anthropic"),
        (json!({"model": "claude-opus-5", "messages": [{"role": "system", "content": "a"}]}), "openai-chat"),
        (json!({"model": "local", "system": "a", "messages": []}), "anthropic"),
        (json!({"input": "a"}), "openai-responses"),
        (json!({"contents": {"parts": {"text": "a"}}}), "gemini"),
        (json!({"messages": [], "options": {"num_ctx": 512}}), "ollama"),
        (json!({"messages": [{"role": "user", "content": [{"text": "a"}]}]}), "bedrock-converse"),
    ];
    let answers = lines(&cases.each_ref().map(|(request, _)| request.to_string()), "");
    assert_eq!(answers.iter().map(|answer| &answer["api"]).collect::<Vec<_>>(), cases.map(|(_, api)| api));
}

#[test]
fn a_configured_model_has_its_limit_and_tokenizer() {
    let config = "[[models]]\nmatch = 'local*'\nmax_input_tokens = 8\ntokenizer = 'o200k_base'";
    let answer = &lines(&[hello("local-1").to_string()], config)[0];
    assert_eq!([&answer["low"], &answer["limit"], &answer["fits"]], [&json!(9), &json!(8), &json!(false)]);
}

#[test]
fn a_file_with_a_byte_order_mark_counts_as_a_clean_one() {
    let saved = format!("\u{feff}\r\n{:#}\r\n", hello("gpt-4o"));
    let utf16: Vec<_> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in [saved.into_bytes(), utf16] {
        let answer: Value = serde_json::from_slice(&run(&["--json"], input, "").stdout).unwrap();
        assert_eq!(answer["input_tokens"], 9);
    }
}

#[test]
fn input_that_is_no_request_fails_with_its_cause() {
    let cases: [(&[u8], &str); 4] =
        [(b"", "empty"), (b"{\"a\": \"\xe9\"}", "UTF-8"), (b"{}\n{}", "--jsonl"), (b"{}", "no `messages`")];
    for (input, cause) in cases {
        let output = run(&[], input, "");
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
}

#[test]
fn the_parts_add_up_and_the_largest_item_is_shown_as_plain_text() {
    let image = json!({"type": "image", "source": {"type": "url"}});
    let output = json!([{"type": "text", "text": "\u{1b}[2J error\n".repeat(200)}, image]);
    let request = json!({"model": "claude-opus-5", "system": "Be brief.", "tools": [{"name": "run", "input_schema": {}}], "messages": [
        {"role": "user", "content": "Build it."},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "First make."}, {"type": "tool_use", "id": "1", "name": "run", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": output}]},
    ]})
    .to_string();
    let report: Value = serde_json::from_slice(&run(&["--json"], &request, "").stdout).unwrap();
    let parts = || report["parts"].as_object().unwrap().values().map(|tokens| tokens.as_u64().unwrap());
    assert!(parts().all(|tokens| tokens > 0) && report["input_tokens"] == parts().sum::<u64>(), "{report}");
    let shown = String::from_utf8(run(&[], &request, "").stdout).unwrap();
    assert!(shown.contains("of 1,000,000 (from the built-in catalogue): fits"), "{shown}");
    assert!(shown.contains("Largest items\n[2] tool result") && !shown.contains('\u{1b}'), "{shown}");
}
