//! The mock provider alone: every other test leans on its checks, so each is shown to fail.

use serde_json::{Value, json};

use crate::support::{mock::*, *};

async fn direct(api: Api) -> (Mock, Agent) {
    let mock = Mock::start(Settings::window(4_000)).await;
    let agent = Agent::new(api, &mock.url()).begin().await;
    (mock, agent)
}

/// The agent's request after an edit to its history.
fn edited(agent: &Agent, edit: impl FnOnce(&mut Vec<Value>)) -> Agent {
    let mut items = agent.history.iter().map(|item| serde_json::from_str(item).unwrap()).collect();
    edit(&mut items);
    Agent { history: items.iter().map(|item| item.to_string().into()).collect(), ..agent.clone() }
}

async fn assert_invalid(mock: &Mock, agent: &Agent, wording: &str) {
    let before = mock.stats().violations.len();
    assert_eq!(agent.send().await.says(wording).status, 400);
    assert_eq!(mock.stats().violations.len(), before + 1);
}

#[tokio::test]
async fn a_well_formed_conversation_passes_on_every_api_streamed_or_not() {
    for api in Api::ALL {
        let (mock, mut agent) = direct(api).await;
        for stream in [true, false] {
            agent.stream = stream;
            agent.read("a.rs", "one").await.ok();
            agent.user("Steering.");
            agent.round("Thinking aloud.", "b.rs", "two");
            agent.finish().await.ok();
            agent.user_with("Look at this.", Some(&png(64, 64, 100)));
        }
        agent.send().await.ok();
        mock.assert_clean();
        assert_eq!(mock.stats().prefix_breaks, 0, "{api:?}");
    }
}

#[tokio::test]
async fn half_a_round_is_invalid_on_every_api() {
    for api in Api::ALL {
        let (mock, agent) = direct(api).await;
        let mut unanswered = edited(&agent, |items| drop(items.pop()));
        unanswered.user("Go on.");
        assert_invalid(
            &mock,
            &unanswered,
            if api == Api::Responses { "No tool output" } else { "has no result" },
        )
        .await;

        let mut orphaned = edited(&agent, |items| items.truncate(1));
        orphaned.answered("No call here.");
        orphaned.history.extend(agent.history.last().cloned());
        assert_invalid(
            &mock,
            &orphaned,
            if api == Api::Responses { "No tool call" } else { "no corresponding call" },
        )
        .await;
    }
}

#[tokio::test]
async fn only_a_running_call_may_be_answered_again_later() {
    let (mock, agent) = direct(Api::Anthropic).await;
    let answered_twice = |status: &str| {
        edited(&agent, |items| {
            let result = items[2].clone();
            items[2]["content"][0]["status"] = json!(status);
            items.extend([json!({"role": "assistant", "content": "Waiting."}), result]);
        })
    };
    answered_twice("running").send().await.ok();
    assert_invalid(&mock, &answered_twice("done"), "no corresponding call").await;
}

#[tokio::test]
async fn roles_that_do_not_alternate_from_a_user_are_invalid_on_gemini_and_converse() {
    for api in [Api::Gemini, Api::Converse] {
        let (mock, agent) = direct(api).await;
        assert_invalid(&mock, &edited(&agent, |items| items.insert(0, items[0].clone())), "must alternate")
            .await;
        assert_invalid(&mock, &edited(&agent, |items| drop(items.remove(0))), "must start with a user").await;
        assert_invalid(&mock, &edited(&agent, |items| items.truncate(2)), "must end with a user").await;
    }
}

#[tokio::test]
async fn anthropic_system_messages_stand_as_a_group_between_a_user_and_an_assistant() {
    let (mock, agent) = direct(Api::Anthropic).await;
    let say = |role: &str| json!({"role": role, "content": "Text."});
    let history =
        |roles: &[&str]| edited(&agent, |items| *items = roles.iter().map(|role| say(role)).collect());
    history(&["user", "system", "system", "assistant", "user", "system"]).send().await.ok();
    assert_invalid(&mock, &history(&["system", "user"]), "must follow a user").await;
    assert_invalid(&mock, &history(&["user", "assistant", "system"]), "must follow a user").await;
    assert_invalid(&mock, &history(&["user", "system", "system", "user"]), "precede an assistant").await;
    assert_invalid(&mock, &history(&["user", "assistant"]), "prefill").await;
}

#[tokio::test]
async fn anthropic_refuses_blank_text_late_results_sampling_and_a_fifth_cache_mark() {
    let (mock, agent) = direct(Api::Anthropic).await;
    let before_result =
        |block: Value| edited(&agent, |items| items[2]["content"].as_array_mut().unwrap().insert(0, block));
    assert_invalid(&mock, &before_result(json!({"type": "text", "text": " "})), "non-empty").await;
    assert_invalid(&mock, &before_result(json!({"type": "text", "text": "First."})), "must come before")
        .await;
    assert_invalid(&mock, &agent.clone().field("temperature", json!(0)), "sampling").await;

    let marked = json!({"type": "text", "text": "Text.", "cache_control": {"type": "ephemeral"}});
    let marks =
        |n| edited(&agent, |items| *items = vec![json!({"role": "user", "content": vec![&marked; n]})]);
    marks(3).send().await.ok();
    assert_invalid(&mock, &marks(4), "Found 5").await;
}

#[tokio::test]
async fn a_reasoning_item_and_its_call_are_invalid_apart() {
    let (mock, agent) = direct(Api::Responses).await;
    assert_invalid(&mock, &edited(&agent, |items| drop(items.remove(1))), "required 'reasoning' item").await;
    assert_invalid(&mock, &edited(&agent, |items| items.truncate(2)), "required following item").await;
}

#[tokio::test]
async fn a_gemini_call_needs_its_signature_in_the_current_turn_only() {
    let (mock, agent) = direct(Api::Gemini).await;
    let mut unsigned = edited(&agent, |items| items[1]["parts"][0]["thoughtSignature"] = Value::Null);
    assert_invalid(&mock, &unsigned, "missing a thought_signature").await;
    unsigned.answered("Done.");
    unsigned.user("A new turn.");
    unsigned.send().await.ok();
}

#[tokio::test]
async fn thinking_is_bound_to_its_history_and_may_only_go_as_an_unbroken_run() {
    const BOUND: &str = "bound to a different conversation";
    for api in [Api::Anthropic, Api::Converse] {
        let (mock, mut agent) = direct(api).await;
        agent.read("a.rs", "one").await.ok();
        agent.read("b.rs", "two").await.ok();
        let without = |agent: &Agent, messages: &[usize]| {
            edited(agent, |items| {
                messages.iter().for_each(|&at| drop(items[at]["content"].as_array_mut().unwrap().remove(0)))
            })
        };
        for removed in [&[1][..], &[5], &[1, 3, 5]] {
            without(&agent, removed).send().await.ok();
        }
        assert_invalid(&mock, &without(&agent, &[3]), BOUND).await;
        assert_invalid(&mock, &Agent { system: "Another.".into(), ..agent.clone() }, BOUND).await;

        let reworded = edited(&agent, |items| items[0]["content"][0]["text"] = json!("Another task."));
        assert_invalid(&mock, &reworded, BOUND).await;
        reworded.model("claude-sonnet-4-5").send().await.ok();

        let mut restored = without(&agent, &[1]);
        restored.read("c.rs", "three").await.ok();
        restored.history[1] = agent.history[1].clone();
        assert_invalid(&mock, &restored, BOUND).await;
    }
}

#[tokio::test]
async fn one_token_past_the_window_gets_the_native_error() {
    let wordings = [
        (Api::Chat, "Input tokens exceed the configured limit of"),
        (Api::Responses, "context_length_exceeded"),
        (Api::Anthropic, "prompt is too long"),
        (Api::Gemini, "exceeds the maximum number of tokens allowed"),
        (Api::Converse, "Input is too long"),
    ];
    for (api, wording) in wordings {
        let (mock, agent) = direct(api).await;
        let size = agent.size(&mock);
        mock.set(|settings| settings.window = size);
        agent.send().await.ok();
        mock.set(|settings| settings.window -= 1);
        assert_eq!(agent.send().await.says(wording).status, 400);
        let streamed = agent.streaming(true).send().await.says(wording);
        assert_eq!(streamed.status, if api == Api::Responses { 200 } else { 400 });
        assert_eq!(mock.stats().oversized, 2);
    }
}

#[tokio::test]
async fn requested_output_counts_only_where_it_shares_the_window() {
    let (_mock, agent) = direct(Api::Chat).await;
    let greedy = agent.field("max_completion_tokens", json!(4_000));
    greedy.send().await.ok();
    greedy.model("gpt-4o").send().await.says("4000 in the completion");
}

#[tokio::test]
async fn ollama_truncates_with_no_error_and_the_mock_records_it() {
    let (mock, mut agent) = direct(Api::Ollama).await;
    agent.read_until(&mock, 6_000);
    let reported = agent.send().await.ok().json()["prompt_eval_count"].as_u64().unwrap();
    assert!((3_000..=4_000).contains(&reported));
    assert_eq!(mock.stats().oversized, 1);
    agent.field("options", json!({"num_ctx": 8_000})).send().await.ok();
    assert_eq!(mock.stats().oversized, 1);
}

#[tokio::test]
async fn an_edited_history_is_recorded_as_a_broken_prefix() {
    let (mock, agent) = direct(Api::Chat).await;
    agent.send().await.ok();
    edited(&agent, |items| items[2]["content"] = json!("Shorter.")).send().await.ok();
    assert_eq!(mock.stats().prefix_breaks, 1);
}

#[tokio::test]
async fn text_is_counted_by_o200k_and_an_image_by_its_size() {
    let mock = Mock::start(Settings::default()).await;
    let mut agent = Agent::new(Api::Chat, &mock.url()).field("tools", Value::Null);
    agent.user(&prose(7, 1_000));
    let plain = agent.size(&mock);
    assert_eq!(plain, o200k(&agent.system) + 1_000 + 2 * 4 + 2);
    agent.user_with("", Some(&png(320, 320, 50_000)));
    assert_eq!(agent.size(&mock), plain + 4 + 120);
}

#[tokio::test]
async fn a_client_is_led_through_its_files_whatever_becomes_of_its_history() {
    let mock = Mock::start(Settings { files: vec!["/a".into(), "/b".into()], ..Settings::default() }).await;
    let ask = async |text: &str| {
        let mut agent = Agent::new(Api::Anthropic, &mock.url());
        agent.user(text);
        agent.send().await.ok()
    };
    ask("Read the files.").await.says(r#"{"file_path":"/a"}"#);
    ask("Read the files.").await.says(r#"{"file_path":"/a"}"#);
    ask("CRITICAL: Respond with TEXT ONLY").await.says("<summary>");
    ask("After a compaction.").await.says(r#"{"file_path":"/b"}"#);
    ask("After another.").await.says("FINISHED");
    let stats = Request::get(format!("{}/mock/stats", mock.url())).send().await.json();
    assert_eq!(
        (&stats["files_requested"], &stats["client_compactions"], &stats["finished"]),
        (&json!(2), &json!(1), &json!(true))
    );
}

#[tokio::test]
async fn a_hosted_tools_result_is_invalid_without_its_call() {
    let fetched = json!({"type": "web_fetch_tool_result", "tool_use_id": "srvtoolu_1", "content": {}});
    for (api, orphan) in [
        (Api::Anthropic, json!({"role": "assistant", "content": [fetched]})),
        (Api::Responses, json!({"type": "program_output", "call_id": "call_1", "result": "Done."})),
    ] {
        let (mock, mut agent) = direct(api).await;
        agent.push(orphan);
        agent.user("Go on.");
        assert_invalid(&mock, &agent, "no corresponding call before it").await;
    }
}
