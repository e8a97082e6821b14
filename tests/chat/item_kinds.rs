//! Items that are neither plain talk nor a plain round: subagents' reports, hosted tools, references and
//! sealed arguments.

use serde_json::{Value, json};

use crate::{support::*, *};

const RULE: &str = "Never touch the billing tables.";
const STRATEGIES: [&str; 3] = ["auto", "summarize", "mechanical"];

/// Under each strategy, sends a turn of 26 steps. The provider must accept every request, and `check` gets
/// the step's number and what was sent.
async fn long_turn(api: Api, step: impl Fn(&mut Agent, u64), check: impl Fn(u64, &mock::Seen)) {
    for strategy in STRATEGIES {
        let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}compaction.strategy = '{strategy}'")).await;
        let mut agent = rig.running(api).await;
        agent.user(RULE);
        for n in 0..26 {
            step(&mut agent, n);
            agent.send().await.ok();
            let sent = rig.mock.last(Kind::Chat);
            assert!(sent.text().contains(RULE), "{strategy}, step {n}");
            check(n, &sent);
        }
        assert!(agent.size(&rig.mock) > 2 * LIMIT, "the turn is too short to show anything");
        rig.mock.assert_clean();
    }
}

fn report(n: u64) -> String {
    format!("{} End of report {n}.", prose(n, 700))
}

fn has_newest_report(n: u64, sent: &mock::Seen) {
    assert!(sent.text().contains(json!(report(n)).to_string().trim_matches('"')), "report {n} is not whole");
}

#[tokio::test]
async fn subagents_reports_in_system_messages_are_old_output() {
    let step = |agent: &mut Agent, n| {
        agent.round("", &format!("task_{n}"), "Launched.");
        let text = format!("<task-notification>\n{}\n</task-notification>", report(n));
        agent.push(json!({"role": "system", "content": [{"type": "text", "text": text}]}));
    };
    long_turn(Api::Anthropic, step, has_newest_report).await;
}

#[tokio::test]
async fn agent_messages_are_old_output() {
    let step = |agent: &mut Agent, n| {
        agent.round("", &format!("task_{n}"), "Launched.");
        let content = json!([{"type": "input_text", "text": report(n)}]);
        agent.push(
            json!({"type": "agent_message", "author": "/root/a", "recipient": "/root", "content": content}),
        );
    };
    long_turn(Api::Responses, step, has_newest_report).await;
}

#[tokio::test]
async fn a_program_leaves_with_its_output() {
    let step = |agent: &mut Agent, n| {
        let id = format!("program_{n}");
        agent.push(json!({"type": "program", "call_id": id, "code": prose(100 + n, 300)}));
        agent.round("", &format!("file_{n}.rs"), "ok");
        agent.push(
            json!({"type": "program_output", "call_id": id, "result": report(n), "status": "completed"}),
        );
    };
    long_turn(Api::Responses, step, has_newest_report).await;
}

#[tokio::test]
async fn a_hosted_call_is_never_parted_from_its_result_in_the_next_message() {
    let step = |agent: &mut Agent, n: u64| {
        let page = json!({"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": report(n)}});
        let fetched = json!({
            "type": "web_fetch_tool_result", "tool_use_id": format!("srvtoolu_{}", n / 2),
            "content": {"type": "web_fetch_result", "url": "https://example.com/", "content": page},
        });
        let fetch = json!({"type": "server_tool_use", "id": format!("srvtoolu_{}", n / 2), "name": "web_fetch", "input": {}});
        let start = agent.history.len();
        // The lengths vary, so that cuts fall on both kinds of round.
        agent.round(&prose(n, 100 + n % 3 * 200), &format!("file_{n}.rs"), "ok");
        let mut message: Value = serde_json::from_str(&agent.history[start]).unwrap();
        message["content"]
            .as_array_mut()
            .unwrap()
            .insert(0, if n.is_multiple_of(2) { fetch } else { fetched });
        agent.history[start] = message.to_string().into();
    };
    long_turn(Api::Anthropic, step, |_, _| {}).await;
}

#[tokio::test]
async fn a_sealed_argument_stays_whole_or_leaves_with_its_round() {
    let arguments = |n: u64| json!({"message": format!("gAAAA{}", png(n as u32, 1, 900))}).to_string();
    let step = |agent: &mut Agent, n| {
        let id = format!("call_{n}");
        agent.push(
            json!({"type": "function_call", "call_id": id, "name": "spawn_agent", "arguments": arguments(n)}),
        );
        agent.push(json!({"type": "function_call_output", "call_id": id, "output": prose(n, 300)}));
    };
    let check = |newest, sent: &mock::Seen| {
        let body = sent.json();
        let calls = body["input"].as_array().unwrap().iter().filter(|item| item["name"] == "spawn_agent");
        let calls: Vec<_> = calls.map(|call| call["arguments"].as_str().unwrap()).collect();
        assert_eq!(calls.last(), Some(&arguments(newest).as_str()));
        assert!(calls.iter().all(|call| (0..=newest).any(|n| *call == arguments(n))), "a call was altered");
    };
    long_turn(Api::Responses, step, check).await;
}

#[tokio::test]
async fn beside_an_item_reference_inline_results_are_pruned_and_every_item_stays() {
    let rig = Rig::start(LIMIT, "").await;
    let mut agent = rig.running(Api::Responses).await;
    for n in 0..24 {
        agent.push(json!({"type": "item_reference", "id": format!("rs_{n}")}));
        agent.round("", &format!("file_{n}.rs"), &prose(n, 700));
        agent.send().await.ok();
        assert_eq!(rig.mock.last(Kind::Chat).json()["input"].as_array().unwrap().len(), agent.history.len());
    }
    assert!(agent.size(&rig.mock) > 2 * LIMIT);
    assert_eq!(rig.mock.stats().summaries, 0);
    rig.mock.assert_clean();
}
