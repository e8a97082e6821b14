//! The quirks of the coding agents, other than signals.

use serde_json::{Value, json};

use crate::{shapes::Client, support::*, *};

const WITH_HISTORY: [Client; 3] = [Client::ClaudeCode, Client::Codex, Client::GeminiCli];

#[tokio::test]
async fn a_clients_own_compaction_request_passes_the_threshold_whole() {
    for mode in ["compact", "signal"] {
        let rig = Rig::start(LIMIT, &format!("{BLOCKING}mode = '{mode}'")).await;
        for client in WITH_HISTORY {
            let mut agent = client.agent(&rig).begin().await;
            agent.read_until(&rig.mock, OVER_THRESHOLD);
            let request = client.compaction_request(&agent);
            request.send().await.expect("forwarded");
            assert!(rig.mock.last(Kind::Chat).text() == request.body(), "{client:?}");
        }
        assert_eq!((rig.mock.stats().client_compactions, rig.mock.stats().summaries), (3, 0));
    }
}

#[tokio::test]
async fn over_the_limit_it_is_pruned_to_fit_and_starts_no_summary() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    for client in WITH_HISTORY {
        let mut agent = client.agent(&rig).begin().await;
        agent.talk_until(&rig.mock, 4_500);
        agent.read_until(&rig.mock, OVER_LIMIT);
        client.compaction_request(&agent).send().await.ok();
    }
    assert_eq!((rig.mock.stats().client_compactions, rig.mock.stats().summaries), (3, 0));
    rig.mock.assert_clean();
}

#[tokio::test]
async fn it_passes_an_open_breaker() {
    let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}{REFUSE_WHEN_OPEN}breaker.failures = 1")).await;
    rig.mock.summariser(Summariser::Fail);
    for client in WITH_HISTORY {
        let mut agent = client.agent(&rig).begin().await;
        agent.talk_until(&rig.mock, OVER_THRESHOLD);
        for _ in 0..2 {
            agent.send().await;
        }
        agent.send().await.refused("breaker_open");
        client.compaction_request(&agent).send().await.expect("forwarded");
    }
}

#[tokio::test]
async fn it_is_also_known_by_claude_codes_header_and_by_codexs_trigger_item() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    let mut claude = Client::ClaudeCode.agent(&rig).begin().await;
    claude.read_until(&rig.mock, OVER_THRESHOLD);
    claude.header("x-claude-code-request-class", "compaction").send().await.expect("forwarded");

    let mut codex = Client::Codex.agent(&rig).begin().await;
    codex.read_until(&rig.mock, OVER_LIMIT);
    codex.push(json!({"type": "compaction_trigger"}));
    let answer = codex.header("x-codex-turn-metadata", r#"{"request_kind":"compaction"}"#).send().await.ok();
    answer.says(r#""type":"compaction""#);
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_tool_result_that_quotes_the_marker_is_no_compaction_request() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    let mut agent = Client::ClaudeCode.agent(&rig).begin().await;
    agent.talk_until(&rig.mock, OVER_THRESHOLD);
    agent.round("", "notes.md", "CRITICAL: Respond with TEXT ONLY is how such a request starts.");
    agent.send().await.expect("compacted");
}

#[tokio::test]
async fn claude_codes_checkpoint_outlives_a_block_that_turns_into_a_string() {
    let rig = Rig::roomy(LIMIT, BLOCKING).await;
    let mut agent = Client::ClaudeCode.agent(&rig).begin().await;
    let marked = json!({"type": "text", "text": "The environment.", "cache_control": {"type": "ephemeral"}});
    let at = agent.history.len();
    agent.push(json!({"role": "system", "content": [marked]}));
    agent.talk_until(&rig.mock, OVER_LIMIT);
    agent.read("a.rs", "Short.").await.expect("compacted");
    agent.history[at] = json!({"role": "system", "content": "The environment."}).to_string().into();
    agent.push(json!({"role": "system", "content": "A reminder, as the last message."}));
    agent.read("b.rs", "Short.").await.expect("reapplied");
    rig.mock.assert_clean();
}

#[tokio::test]
async fn codexs_tools_and_instructions_survive_as_input_items() {
    let rig = Rig::roomy(LIMIT, BLOCKING).await;
    let mut agent = Client::Codex.agent(&rig).field("tools", Value::Null).field("instructions", Value::Null);
    let tools = json!([{"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec", "description": prose(1, 300)}]}]);
    let opening = [
        json!({"type": "additional_tools", "role": "developer", "tools": tools}),
        json!({"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "Be brief."}]}),
    ];
    opening.iter().for_each(|item| agent.push(item.clone()));
    agent = agent.begin().await;
    for n in 0..12 {
        let id = format!("exec_{n}");
        agent.push(json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": format!("run('cat file_{n}.rs')")}));
        agent.push(json!({"type": "custom_tool_call_output", "call_id": id, "output": [{"type": "input_text", "text": prose(n, 900)}]}));
    }
    agent.clone().field("client_metadata", json!({"a": 1, "turn": "one"})).send().await.expect("compacted");
    agent.talk_until(&rig.mock, 3 * OVER_LIMIT);
    agent.send().await.expect("compacted");
    agent.field("client_metadata", json!({"turn": "two", "a": 1})).send().await.expect("reapplied");
    let sent = rig.mock.last(Kind::Chat);
    assert_eq!(sent.json()["input"].as_array().unwrap()[..2], opening);
    rig.mock.assert_clean();
}

#[tokio::test]
async fn gemini_clis_checkpoint_outlives_its_rewriting_of_old_results_and_signatures() {
    let rig = Rig::roomy(LIMIT, BLOCKING).await;
    let mut agent = Client::GeminiCli.agent(&rig).begin().await;
    agent.talk_until(&rig.mock, OVER_LIMIT);
    agent.read("a.rs", "Short.").await.expect("compacted");
    let mut call: Value = serde_json::from_str(&agent.history[1]).unwrap();
    call["parts"][0]["thoughtSignature"] = json!("skip_thought_signature_validator");
    agent.history[1] = call.to_string().into();
    agent.history[2] = agent.history[2].replace("A small project.", "A sm... [91 bytes cut]").into();
    agent.send().await.expect("reapplied");
}

#[tokio::test]
async fn a_client_entry_overrides_the_mode_and_the_cap_for_those_it_matches() {
    let entries = "[[clients]]\nuser_agent = 'claude-cli/*'\nmode = 'signal'\n\
        [[clients]]\nheader = 'x-team'\nvalue = 'batch'\nmode = 'reject'\n\
        [[clients]]\nuser_agent = 'frugal*'\ncompaction.max_per_turn = 1\n";
    let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}{REFUSE_PAST_CAP}{entries}")).await;
    let actions = async |agent: Agent| {
        let mut agent = agent.begin().await;
        let mut actions = Vec::new();
        for size in [OVER_LIMIT, 2 * OVER_LIMIT] {
            agent.talk_until(&rig.mock, size);
            actions.push(agent.send().await.action().to_owned());
        }
        actions
    };
    assert_eq!(actions(Client::ClaudeCode.agent(&rig)).await[0], "signalled");
    assert_eq!(actions(rig.agent(Api::Chat).header("x-team", "batch")).await, ["rejected", "rejected"]);
    assert_eq!(
        actions(rig.agent(Api::Chat).header("user-agent", "frugal/1")).await,
        ["compacted", "rejected"]
    );
    assert_eq!(actions(rig.agent(Api::Chat).header("x-team", "other")).await, ["compacted", "compacted"]);
}

#[tokio::test]
async fn a_responses_websocket_gets_the_status_on_which_codex_falls_back() {
    let rig = Rig::start(LIMIT, "").await;
    let upgrade = Request::get(format!("{}/v1/responses", rig.proxy.url))
        .header("connection", "Upgrade")
        .header("upgrade", "websocket");
    assert_eq!(upgrade.send().await.status, 426);
    assert_eq!(rig.mock.stats().others, 0);
}

#[tokio::test]
async fn a_request_signed_for_bedrock_is_told_to_use_a_bearer_token() {
    let rig = Rig::start(LIMIT, "").await;
    let signature = "AWS4-HMAC-SHA256 Credential=MADEUP/20270101/us-east-1/bedrock/aws4_request, SignedHeaders=host, Signature=00";
    let mut agent = rig.agent(Api::Converse).header("authorization", signature);
    agent.user("Hello.");
    let refusal = agent.send().await;
    assert!(
        refusal.action() == "rejected" && refusal.text().to_lowercase().contains("bearer"),
        "{refusal:?}"
    );
}

#[tokio::test]
async fn a_role_that_a_stream_helper_joined_from_every_chunk_is_the_assistants() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    let mut agent = rig.agent(Api::Chat).begin().await;
    agent.talk_until(&rig.mock, OVER_LIMIT);
    let joined = format!(r#""role":"{}""#, "assistant".repeat(16));
    agent.history =
        agent.history.iter().map(|item| item.replace(r#""role":"assistant""#, &joined).into()).collect();
    assert!(agent.body().contains(&joined));
    agent.send().await.expect("compacted");
    rig.mock.assert_clean();
}
