//! Snapshots of what the proxy itself writes to providers and clients, on every API.
//!
//! After an intended change, run the tests with `INSTA_UPDATE=always` and review the diff.

mod page;

use serde_json::json;

use self::page::Page;
use crate::{
    shapes::Client,
    support::{fixed::*, *},
    *,
};

const OVER: usize = OVER_LIMIT as usize;
const CLIENTS: [Client; 8] = [
    Client::ClaudeCode,
    Client::Codex,
    Client::OpenCode(Api::Anthropic),
    Client::OpenCode(Api::Chat),
    Client::OpenCode(Api::Responses),
    Client::OpenCode(Api::Gemini),
    Client::OpenCode(Api::Converse),
    Client::GeminiCli,
];

async fn start(config: &str) -> Rig {
    let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}{config}")).await;
    rig.mock.set(|settings| {
        settings.lenient_signatures = true;
        settings.summary_text = Some("The model's notes.".into());
    });
    rig
}

/// A running conversation: the proxy has forwarded its opening.
async fn begin(agent: Agent) -> Agent {
    let agent = opening(agent);
    agent.send().await.expect("forwarded");
    agent
}

#[tokio::test]
async fn prune() {
    let (rig, mut page) = (start("").await, Page::default());
    for api in Api::ALL {
        let mut agent = begin(rig.agent(api)).await;
        long_read(&mut agent, "river", OVER);
        page.heading(api);
        let response = agent.send().await.expect("compacted");
        page.request(&rig.mock.last(Kind::Chat));
        page.head(&response);
    }
    rig.mock.assert_clean();
    insta::assert_snapshot!(page.0);
}

#[tokio::test]
async fn summary() {
    let rig = start("").await;
    let (mut calls, mut rewrites) = (Page::default(), Page::default());
    for api in Api::ALL {
        let mut agent = begin(rig.agent(api)).await;
        long_talk(&mut agent, "river", OVER);
        agent.send().await.expect("compacted");
        calls.heading(api);
        calls.request(&rig.mock.last(Kind::Summary));

        // The next request shows both the summary and what happens to later rounds.
        round(&mut agent, "later", "", "ok");
        let response = agent.send().await.expect("reapplied");
        rewrites.heading(api);
        rewrites.request(&rig.mock.last(Kind::Chat));
        rewrites.head(&response);
    }
    rig.mock.assert_clean();
    insta::assert_snapshot!("summary_call", calls.0);
    insta::assert_snapshot!("summary", rewrites.0);
}

#[tokio::test]
async fn mechanical_summary() {
    let (rig, mut page) = (start("compaction.strategy = 'mechanical'").await, Page::default());
    for api in Api::ALL {
        let mut agent = begin(rig.agent(api)).await;
        let source = format!("fn parse_header() {{}}\n{}", filler("garden", 500));
        round(&mut agent, "parser", "The bug may be in the parser.", &source);
        round(&mut agent, "tests", "", "test parse_empty ... FAILED\nExit code: 101");
        long_talk(&mut agent, "river", OVER);
        page.heading(api);
        let response = agent.send().await.expect("compacted");
        page.request(&rig.mock.last(Kind::Chat));
        page.head(&response);
    }
    rig.mock.assert_clean();
    insta::assert_snapshot!(page.0);
}

#[tokio::test]
async fn clip() {
    let (rig, mut page) = (start("").await, Page::default());
    for api in Api::ALL {
        let mut agent = begin(rig.agent(api)).await;
        round(&mut agent, "river", "", &format!("The start. {} The end.", filler("river", OVER)));
        page.heading(api);
        let response = agent.send().await.expect("compacted");
        page.request(&rig.mock.last(Kind::Chat));
        page.head(&response);
    }
    rig.mock.assert_clean();
    insta::assert_snapshot!(page.0);
}

#[tokio::test]
async fn output_cap() {
    let settings = Settings { lenient_signatures: true, ..Settings::window(LIMIT) };
    let rig = Rig::with(settings, &format!("[[models]]\nmatch = '*'\ncontext_window = {LIMIT}")).await;
    let thinking = json!({"type": "enabled", "budget_tokens": 7_800});
    let mut page = Page::default();
    for api in Api::ALL {
        let agent = rig.agent(api);
        let agent = opening(match api {
            Api::Chat => agent.field("max_completion_tokens", json!(7_950)),
            Api::Responses => agent.field("max_output_tokens", json!(7_950)),
            Api::Anthropic => agent
                .model("claude-sonnet-4-0")
                .field("max_tokens", json!(7_950))
                .field("thinking", thinking.clone()),
            Api::Gemini => agent.field("generationConfig", json!({"maxOutputTokens": 7_950})),
            Api::Ollama => agent.field("options", json!({"num_predict": 7_950})),
            Api::Converse => agent
                .model("us.anthropic.claude-sonnet-4-0-v1")
                .field("inferenceConfig", json!({"maxTokens": 7_950}))
                .field("additionalModelRequestFields", json!({"thinking": thinking})),
        });
        page.heading(api);
        let response = agent.send().await.ok();
        page.request(&rig.mock.last(Kind::Chat));
        page.head(&response);
    }
    insta::assert_snapshot!(page.0);
}

#[tokio::test]
async fn count_call() {
    let (rig, mut page) = (start("mode = 'reject'").await, Page::default());
    for api in Api::ALL {
        let mut agent = opening(rig.agent(api));
        // The proxy asks only when the limit lies within its bounds, which are narrow for OpenAI's models.
        let margin = if matches!(api, Api::Chat | Api::Responses) { 220 } else { 600 };
        let missing = LIMIT - margin - agent.size(&rig.mock);
        agent.user(&filler("river", words(&agent, missing as usize)));
        let earlier = rig.mock.seen(Kind::Count).len();
        let response = agent.send().await;
        page.heading(api);
        rig.mock.seen(Kind::Count)[earlier..].iter().for_each(|call| page.request(call));
        page.head(&response);
    }
    insta::assert_snapshot!(page.0);
}

#[tokio::test]
async fn too_long() {
    let (rig, mut page) = (start("").await, Page::default());
    for api in Api::ALL {
        let mut agent = rig.agent(api);
        agent.user(&filler("river", 2 * OVER));
        page.heading(api);
        page.response(&agent.send().await.refused("too_long"));
    }
    insta::assert_snapshot!(page.0);
}

#[tokio::test]
async fn breaker_open() {
    let (rig, mut page) = (start(REFUSE_WHEN_OPEN).await, Page::default());
    rig.mock.summariser(Summariser::Fail);
    for api in Api::ALL {
        let mut agent = begin(rig.agent(api)).await;
        long_talk(&mut agent, "river", OVER);
        page.heading(api);
        // The first failure leaves the breaker closed, and the third opens it.
        page.response(&agent.send().await);
        agent.send().await;
        agent.send().await;
        page.response(&agent.send().await.refused("breaker_open"));
    }
    insta::assert_snapshot!(page.0);
}

/// Spends the turn's one summary, and sends a request that needs a second.
async fn past_the_cap(agent: Agent) -> Response {
    let mut agent = begin(agent).await;
    long_talk(&mut agent, "river", OVER);
    agent.send().await.expect("compacted");
    long_talk(&mut agent, "garden", 2 * OVER);
    agent.send().await.refused("turn_limit")
}

#[tokio::test]
async fn turn_limit() {
    let (rig, mut page) =
        (start(&format!("{REFUSE_PAST_CAP}compaction.max_per_turn = 1")).await, Page::default());
    for api in Api::ALL {
        page.heading(api);
        page.response(&past_the_cap(rig.agent(api)).await);
    }
    insta::assert_snapshot!(page.0);
}

#[tokio::test]
async fn rate_limited() {
    let (rig, mut page) = (start("rate_limit.requests_per_minute = 1").await, Page::default());
    for api in Api::ALL {
        let agent = begin(rig.agent(api).key(&format!("key-of-{api:?}"))).await;
        page.heading(api);
        page.response(&agent.send().await);
    }
    insta::assert_snapshot!(page.0);
}

#[tokio::test]
async fn signal() {
    let (rig, mut page) = (start("mode = 'signal'").await, Page::default());
    for client in CLIENTS.into_iter().filter(|client| *client != Client::GeminiCli) {
        let mut agent = begin(client.agent(&rig).key(&format!("key-of-{client:?}"))).await;
        long_talk(&mut agent, "river", 6_300);
        page.heading(client);
        page.response(&agent.send().await);
    }
    insta::assert_snapshot!(page.0);
}

#[tokio::test]
async fn final_error() {
    let (rig, mut page) =
        (start(&format!("{REFUSE_PAST_CAP}compaction.max_per_turn = 1")).await, Page::default());
    for client in CLIENTS {
        let agent = client.agent(&rig).key(&format!("key-of-{client:?}"));
        page.heading(client);
        page.response(&past_the_cap(agent.clone()).await);

        let mut oversized = Agent { system: filler("river", 25_000), ..agent.key("another-key") };
        oversized.user("Hello.");
        page.response(&oversized.send().await.refused("too_long"));
    }
    insta::assert_snapshot!(page.0);
}
