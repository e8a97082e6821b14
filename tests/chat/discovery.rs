//! Where a limit comes from when none is configured.

use rustix::process::Signal;
use serde_json::json;

use crate::{
    support::{
        mock::{Health, Server},
        *,
    },
    *,
};

const MODEL: &str = "house-model:7b";

async fn serving(server: Server, config: &str) -> Rig {
    let models = vec!["another-model".into(), MODEL.into(), "gpt-5".into()];
    Rig::with(Settings { discovery: Some(server), models, ..Settings::window(LIMIT) }, config).await
}

async fn greeted(agent: Agent) -> Response {
    let mut agent = agent;
    agent.user("Hello.");
    agent.send().await.expect("forwarded")
}

/// A request does not wait long for discovery, so on a busy machine the first may go without.
async fn discovered(agent: &Agent) {
    let near = |limit: &u64| (LIMIT - 1..=LIMIT).contains(limit);
    eventually("the discovered window", async || greeted(agent.clone()).await.limit().filter(near)).await;
}

#[tokio::test]
async fn each_servers_window_is_discovered_once_and_kept_to() {
    let cases = [
        (Server::LlamaCpp, Api::Chat),
        (Server::LlamaCpp, Api::Anthropic),
        (Server::Vllm, Api::Chat),
        (Server::OpenRouter, Api::Chat),
        (Server::Ollama, Api::Ollama),
        (Server::Ollama, Api::Chat),
        (Server::Anthropic, Api::Anthropic),
        (Server::Gemini, Api::Gemini),
    ];
    for (server, api) in cases {
        let rig = serving(server, "").await;
        let agent = rig.agent(api).model(if api == Api::Gemini { "another-model" } else { MODEL });
        discovered(&agent).await;
        let asked = rig.mock.stats().others;
        let mut agent = agent.begin().await;
        for n in 0..16 {
            agent.read("a.rs", &prose(n, 900)).await.ok();
        }
        rig.mock.assert_clean();
        assert!(rig.mock.stats().others - asked <= 4, "{server:?} is asked again and again");
    }
}

#[tokio::test]
async fn discovery_carries_the_callers_key() {
    let rig = serving(Server::Anthropic, "").await;
    discovered(&rig.agent(Api::Anthropic).model(MODEL).key("the-key")).await;
    let asked = rig.mock.seen(Kind::Other);
    assert!(
        asked
            .iter()
            .filter(|seen| seen.path.starts_with("/v1/models"))
            .all(|seen| seen.header("x-api-key") == "the-key")
    );
}

#[tokio::test]
async fn configuration_beats_discovery_which_beats_the_catalogue() {
    let configured = serving(Server::Vllm, &rig::limit(5_000)).await;
    assert_eq!(greeted(configured.agent(Api::Chat)).await.limit(), Some(5_000));
    let unconfigured = serving(Server::Vllm, "").await;
    discovered(&unconfigured.agent(Api::Chat).model("gpt-5")).await;
}

#[tokio::test]
async fn requests_go_on_while_discovery_fails_or_hangs() {
    for health in [Health::Failing, Health::Hanging] {
        let rig = serving(Server::Vllm, "").await;
        rig.mock.set(|settings| settings.discovery_health = health);
        for _ in 0..20 {
            assert_eq!(greeted(rig.agent(Api::Chat).model(MODEL)).await.limit(), None);
        }
        assert!((1..10).contains(&rig.mock.stats().others), "{:?}", rig.mock.stats());
    }
}

#[tokio::test]
async fn the_catalogue_knows_exact_and_dated_names_but_no_guesses_or_deployments() {
    let rig = Rig::with(Settings::default(), "").await;
    let limit = async |agent| greeted(agent).await.limit();
    assert_eq!(limit(rig.agent(Api::Chat).model("gpt-5")).await, Some(272_000));
    assert_eq!(limit(rig.agent(Api::Anthropic).model("claude-haiku-4-5-20251001")).await, Some(200_000));
    assert_eq!(limit(rig.agent(Api::Chat).model("gpt-5-homemade")).await, None);
    assert_eq!(limit(rig.agent(Api::Chat).model("gpt-oss-120b")).await, None);
    let path = Some("/openai/deployments/gpt-5/chat/completions?api-version=2026-01-01".into());
    assert_eq!(limit(Agent { path, ..rig.agent(Api::Chat) }).await, None);
}

#[tokio::test]
async fn a_model_with_no_known_limit_is_counted_forwarded_and_logged_once() {
    let rig = Rig::with(Settings::window(100_000), "").await;
    let mut agent = rig.agent(Api::Chat).model(MODEL).begin().await;
    agent.read_until(&rig.mock, 40_000);
    for _ in 0..3 {
        assert!(agent.send().await.expect("forwarded").tokens() > 30_000);
    }
    let log = rig.proxy.log();
    assert_eq!(log.lines().filter(|line| line.contains("WARN") && line.contains(MODEL)).count(), 1, "{log}");
}

#[tokio::test]
async fn ollamas_window_is_num_ctx_then_the_loaded_models_then_its_default() {
    let rig = serving(Server::Ollama, "").await;
    let loaded = rig.agent(Api::Ollama).model(MODEL);
    discovered(&loaded).await;
    assert_eq!(greeted(loaded.field("options", json!({"num_ctx": 20_000}))).await.limit(), Some(20_000));

    let mut unloaded = rig.agent(Api::Ollama).model("not-loaded");
    assert_eq!(greeted(unloaded.clone()).await.limit(), Some(4_096));
    unloaded.user(&prose(1, 5_000));
    unloaded.send().await.refused("too_long").says("OLLAMA_CONTEXT_LENGTH");
}

#[tokio::test]
async fn ollama_is_asked_again_before_a_refusal() {
    let rig = serving(Server::Ollama, "").await;
    let mut agent = rig.agent(Api::Ollama).model(MODEL);
    discovered(&agent).await;
    rig.mock.set(|settings| settings.window = 4 * LIMIT);
    agent.user(&prose(1, OVER_LIMIT));
    assert_eq!(agent.send().await.expect("forwarded").limit(), Some(4 * LIMIT));
}

#[tokio::test]
async fn each_key_has_the_window_that_it_was_told_also_within_one_tenant() {
    for config in ["", "tenant_header = 'x-team'"] {
        let rig = serving(Server::Vllm, config).await;
        let with_key = |key| rig.agent(Api::Chat).model(MODEL).key(key).header("x-team", "a");
        discovered(&with_key("small")).await;
        rig.mock.set(|settings| settings.window = 4 * LIMIT);
        let limit = eventually("a window", async || greeted(with_key("large")).await.limit()).await;
        assert_eq!(limit, 4 * LIMIT);
        assert_eq!(greeted(with_key("small")).await.limit(), Some(LIMIT));
    }
}

#[tokio::test]
async fn a_denial_is_not_remembered() {
    let rig = serving(Server::Vllm, "").await;
    let agent = rig.agent(Api::Chat).model(MODEL);
    rig.mock.set(|settings| settings.discovery_health = Health::Denying);
    assert_eq!(greeted(agent.clone()).await.limit(), None);
    rig.mock.set(|settings| settings.discovery_health = Health::Up);
    discovered(&agent).await;
    assert!(!rig.proxy.log().contains("no limit is known"));
}

#[tokio::test]
async fn a_reload_forgets_what_was_discovered() {
    let rig = serving(Server::Vllm, "mode = 'compact'").await;
    let agent = rig.agent(Api::Chat).model(MODEL);
    discovered(&agent).await;
    rig.mock.set(|settings| settings.window = 4 * LIMIT);
    rig.proxy.signal(Signal::HUP);
    eventually("the new window", async || {
        greeted(agent.clone()).await.limit().filter(|limit| *limit == 4 * LIMIT)
    })
    .await;
}

#[tokio::test]
async fn a_window_is_found_for_a_routing_suffix_and_under_groqs_path() {
    let models = vec!["maker/model".into(), "maker/other".into()];
    let rig =
        Rig::with(Settings { discovery: Some(Server::OpenRouter), models, ..Settings::window(LIMIT) }, "")
            .await;
    discovered(&rig.agent(Api::Chat).model("maker/model:nitro")).await;
    let path = Some("/openai/v1/chat/completions".into());
    discovered(&Agent { path, ..rig.agent(Api::Chat).model("maker/model") }).await;
}
