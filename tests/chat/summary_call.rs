//! The one request that the proxy makes in its own words.

use serde_json::json;

use crate::{support::*, *};

#[tokio::test]
async fn it_is_streamed_to_the_same_model_as_the_caller_with_no_tools_or_sampling() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    for api in Api::ALL {
        let (field, sampling) = match api {
            Api::Gemini => ("generationConfig", json!({"temperature": 0.5})),
            Api::Ollama => ("options", json!({"temperature": 0.5})),
            Api::Converse => ("inferenceConfig", json!({"temperature": 0.5})),
            _ => ("temperature", json!(0.5)),
        };
        let agent = rig.agent(api).field(field, sampling).header("anthropic-version", "2023-06-01");
        let mut agent = agent.header("openai-project", "p1").header("x-gateway-route", "blue").begin().await;
        agent.path = Some(format!("{}?team=blue", agent.path()));
        agent.talk_until(&rig.mock, OVER_THRESHOLD);
        agent.round("", "newest.rs", "Outside the prefix.");
        agent.send().await.expect("compacted");

        let (call, sent) = (rig.mock.last(Kind::Summary), rig.mock.last(Kind::Chat));
        for name in [
            "authorization",
            "x-api-key",
            "x-goog-api-key",
            "anthropic-version",
            "openai-project",
            "x-gateway-route",
        ] {
            assert_eq!(call.header(name), sent.header(name), "{api:?} {name}");
        }
        let body = call.json();
        assert!(
            call.path.contains("team=blue")
                && (body["model"] == agent.model || call.path.contains(&agent.model)),
            "{}",
            call.path
        );
        assert!(body["stream"] == true || call.path.contains("stream"), "{api:?}");
        assert!(
            body["tools"].is_null()
                && body["toolConfig"].is_null()
                && !call.text().contains("\"temperature\""),
            "{api:?}"
        );
        assert!(!call.text().contains("Outside the prefix."), "{api:?}");
        assert_eq!(sent.header("x-plimsoll-purpose"), "");
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn it_goes_to_the_configured_model_wherever_the_api_names_one() {
    let rig = Rig::roomy(LIMIT, BLOCKING).await;
    for api in Api::ALL {
        let mut agent = rig.running(api).await;
        agent.talk_until(&rig.mock, OVER_LIMIT);
        agent.send().await.expect("compacted");
        let call = rig.mock.last(Kind::Summary);
        assert!(call.json()["model"] == "summariser" || call.path.contains("/summariser"), "{}", call.path);
    }
}

#[tokio::test]
async fn it_works_for_a_client_that_compresses_both_ways() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    rig.mock.set(|settings| settings.compress = Some(mock::Encoding::Gzip));
    let mut agent = rig.running(Api::Responses).await.header("accept-encoding", "gzip");
    agent.talk_until(&rig.mock, OVER_LIMIT);
    agent.request().compressed(mock::Encoding::Zstd).send().await.expect("compacted");
    assert!(rig.mock.last(Kind::Chat).text().contains("SUMMARY-"));
    rig.mock.assert_clean();
}

/// A history of over three windows, which eight calls can read. Each round has a numbered mark, and one
/// round alone is over the limit.
async fn vast(rig: &Rig, api: Api) -> Agent {
    let mut agent = rig.running(api).await;
    for n in 0..40 {
        let half = fixed::words(&agent, if n == 30 { 5_000 } else { 200 }) as u64;
        agent.round(&format!("{} mark-{n}. {}", prose(n, half), prose(n + 100, half)), "a.rs", "ok");
    }
    agent
}

#[tokio::test]
async fn a_span_too_large_for_the_summariser_is_read_whole_in_pieces() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    for api in [Api::Chat, Api::Anthropic, Api::Ollama] {
        let before = rig.mock.seen(Kind::Summary).len();
        vast(&rig, api).await.send().await.expect("compacted");
        let calls = &rig.mock.seen(Kind::Summary)[before..];
        let sent = rig.mock.last(Kind::Chat);
        let read = |text: &str| calls.iter().chain([&sent]).any(|request| request.text().contains(text));
        assert!((4..=8).contains(&calls.len()));
        assert_eq!((0..40).find(|n| !read(&format!("mark-{n}."))), None, "{api:?} left a round unread");
        assert_eq!(
            (1..=calls.len()).find(|n| !read(&format!("SUMMARY-{}:", before + n))),
            None,
            "{api:?} lost a piece"
        );
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_failed_call_ends_its_attempt_and_is_not_retried() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    rig.mock.summariser(Summariser::Fail);
    vast(&rig, Api::Chat).await.send().await.expect("compacted");
    let mut bodies: Vec<_> = rig.mock.seen(Kind::Summary).into_iter().map(|call| call.body).collect();
    let calls = bodies.len();
    bodies.sort();
    bodies.dedup();
    assert!(calls >= 1 && bodies.len() == calls);
}

#[tokio::test]
async fn notes_that_never_stop_are_ended_at_twice_the_asked_length_and_marked() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    rig.mock.summariser(Summariser::Ramble);
    let mut agent = rig.agent(Api::Chat).begin().await;
    agent.talk_until(&rig.mock, OVER_THRESHOLD);
    agent.send().await.expect("compacted");

    let sent = rig.mock.last(Kind::Chat);
    let (_, notes) = sent.text().split_once("SUMMARY-").unwrap();
    let (notes, _) = notes.split_once("\\n[... the notes ran on").unwrap();
    assert_eq!(notes.split(' ').count() as u64, LIMIT / 10);
    rig.mock.assert_clean();
}

#[tokio::test]
async fn on_ollama_it_keeps_the_requests_window() {
    let rig = Rig::with(Settings::window(2_048), BLOCKING).await;
    let mut agent = rig.agent(Api::Ollama).field("options", json!({"num_ctx": LIMIT})).begin().await;
    agent.talk_until(&rig.mock, OVER_LIMIT);
    agent.send().await.expect("compacted");
    assert_eq!(rig.mock.last(Kind::Summary).json()["options"]["num_ctx"], LIMIT);
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_summariser_that_overflows_without_numbers_gets_smaller_pieces_next_time() {
    let config = format!("compaction.model = 'smaller'\n{BLOCKING}{}", rig::limit(32_000));
    let rig = Rig::with(Settings { summary_window: Some(16_000), ..Settings::window(32_000) }, &config).await;
    let mut agent = rig.running(Api::Responses).await;
    agent.talk_until(&rig.mock, 27_000);
    agent.send().await.expect("forwarded");
    agent.send().await.expect("compacted");
}

#[tokio::test]
async fn it_keeps_the_requests_switches_and_adds_no_system_message() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    let mut messages = Vec::new();
    for n in 0..20 {
        messages.push(json!({"role": "user", "content": format!("Question {n}?")}));
        messages.push(json!({"role": "assistant", "content": prose(n, 450)}));
    }
    messages.push(json!({"role": "user", "content": "Go on."}));
    let switch = json!({"enable_thinking": false});
    let body = json!({"model": "gpt-5", "messages": messages, "chat_template_kwargs": switch});
    let agent = rig.agent(Api::Chat);
    Request::post(format!("{}{}", agent.base, agent.path()), body.to_string())
        .send()
        .await
        .expect("compacted");

    let call = rig.mock.last(Kind::Summary).json();
    assert_eq!(call["chat_template_kwargs"], switch);
    assert_eq!(
        call["messages"].as_array().unwrap().iter().map(|message| &message["role"]).collect::<Vec<_>>(),
        ["user"]
    );
    rig.mock.assert_clean();
}

#[tokio::test]
async fn an_apology_is_a_failed_attempt() {
    let rig = Rig::start(LIMIT, BLOCKING).await;
    rig.mock.set(|settings| settings.summary_text = Some("I'm sorry, but I can't help with that.".into()));
    let mut agent = rig.agent(Api::Anthropic).begin().await;
    agent.talk_until(&rig.mock, OVER_THRESHOLD);
    agent.send().await.expect("forwarded");
    assert_eq!(rig.mock.seen(Kind::Summary).len(), 1);
}

#[tokio::test]
async fn on_ollama_it_and_the_probe_keep_the_runner_options() {
    let model = "llama3.2:latest";
    let settings = Settings {
        discovery: Some(mock::Server::Ollama),
        models: vec![model.into()],
        ..Settings::window(LIMIT)
    };
    let rig = Rig::with(settings, BLOCKING).await;
    let mut agent = rig.agent(Api::Ollama).model(model).field("options", json!({"num_gpu": 9})).begin().await;
    agent.talk_until(&rig.mock, OVER_LIMIT);
    agent.send().await.expect("compacted");
    let load = rig.mock.seen(Kind::Other).into_iter().find(|seen| seen.path == "/api/generate").unwrap();
    for call in [load, rig.mock.last(Kind::Summary)] {
        assert_eq!(call.json()["options"]["num_gpu"], 9, "{}", call.path);
    }
}

#[tokio::test]
async fn speakers_keep_their_names_for_the_summariser_and_in_the_summary() {
    let rig = Rig::roomy(LIMIT, BLOCKING).await;
    let mut agent = rig.running(Api::Chat).await;
    agent.push(json!({"role": "assistant", "name": "planner", "content": "I would use a queue."}));
    agent.push(json!({"role": "user", "name": "reviewer", "content": "No queues."}));
    agent.talk_until(&rig.mock, OVER_LIMIT);
    agent.send().await.expect("compacted");

    let names = |kind, name: &str, words: &str| {
        let tagged = regex::Regex::new(&format!(r"{name}[^<>]*>(\\n)?{words}")).unwrap();
        assert!(tagged.is_match(rig.mock.last(kind).text()), "{kind:?} does not name {name}");
    };
    names(Kind::Summary, "planner", "I would use a queue");
    names(Kind::Summary, "reviewer", "No queues");
    names(Kind::Chat, "reviewer", "No queues");
}
