//! Each tenant's quotas. They refill so slowly here that no test can outlast one by accident.

use serde_json::json;

use crate::{
    shapes::{Client, Reaction},
    support::*,
    *,
};

const ONE_REQUEST: &str = "rate_limit.requests_per_minute = 1\n";

fn asking(mut agent: Agent, tokens: u64) -> Agent {
    agent.user(&prose(0, tokens));
    agent
}

/// Asserts a 429 that invites a retry, and gives the seconds to wait.
#[track_caller]
fn limited(response: &Response) -> u64 {
    let seen = (response.status, response.action(), response.reason(), response.header("x-should-retry"));
    assert_eq!(seen, (429, "rejected", "rate_limited", ""), "{response:?}");
    response.header("retry-after").parse().expect("retry-after in seconds")
}

async fn reload(rig: &Rig, config: &str) {
    let reloads = async || rig.proxy.metric("plimsoll_config_reloads_total", &["success"]).await;
    let before = reloads().await;
    std::fs::write(rig.proxy.config_path(), format!("{config}{}", rig::limit(LIMIT))).unwrap();
    eventually("the reload", async || (reloads().await > before).then_some(())).await;
}

#[tokio::test]
async fn past_its_requests_a_tenant_gets_a_429_in_the_shape_of_each_api() {
    let rig = Rig::start(LIMIT, ONE_REQUEST).await;
    for (api, kind_at, kind, message_at) in [
        (Api::Chat, "/error/code", "rate_limit_exceeded", "/error/message"),
        (Api::Responses, "/error/code", "rate_limit_exceeded", "/error/message"),
        (Api::Anthropic, "/error/type", "rate_limit_error", "/error/message"),
        (Api::Gemini, "/error/status", "RESOURCE_EXHAUSTED", "/error/message"),
        (Api::Converse, "/__type", "ThrottlingException", "/message"),
        (Api::Ollama, "/error", "rate limit", "/error"),
    ] {
        let agent = asking(rig.agent(api).key(&format!("key-for-{api:?}")), 20);
        agent.send().await.ok();
        for stream in [false, true] {
            let response = agent.clone().streaming(stream).send().await;
            assert!((1..=60).contains(&limited(&response)), "{response:?}");
            let text = |at| response.json().pointer(at).and_then(|text| Some(text.as_str()?.to_owned()));
            assert!(text(kind_at).is_some_and(|text| text.contains(kind)), "{response:?}");
            assert!(
                text(message_at).is_some_and(|text| text.contains("1 requests a minute")),
                "{response:?}"
            );
        }
    }
    assert_eq!(rig.mock.stats().chats, 6);
    assert_eq!(rig.proxy.metric("plimsoll_refusals_total", &["rate_limited"]).await, 12.0);
}

#[tokio::test]
async fn of_many_requests_at_once_only_the_quota_passes() {
    let rig = Rig::start(LIMIT, ONE_REQUEST).await;
    let agent = asking(rig.agent(Api::Chat), 20);
    let crowd: tokio::task::JoinSet<_> = (0..20).map(|_| agent.request().send()).collect();
    let responses = crowd.join_all().await;
    assert_eq!(responses.iter().filter(|response| response.status == 429).count(), 19);
    assert_eq!(rig.mock.stats().chats, 1);
}

#[tokio::test]
async fn one_tenant_cannot_use_up_the_quota_of_another() {
    let rig = Rig::start(LIMIT, &format!("tenant_header = 'x-user-id'\n{ONE_REQUEST}")).await;
    let agent = |key| asking(rig.agent(Api::Chat).key(key), 20);
    let tenants = [
        agent("shared").header("x-user-id", "first"),
        agent("shared").header("x-user-id", "second"),
        agent("shared"),
        agent("own"),
    ];
    for tenant in tenants {
        tenant.send().await.ok();
        limited(&tenant.send().await);
    }
    limited(&agent("rotated").header("x-user-id", "first").send().await);
}

#[tokio::test]
async fn a_request_refused_for_its_tokens_is_charged_none() {
    let rig = Rig::start(LIMIT, "rate_limit.tokens_per_minute = 5000").await;
    let large = asking(rig.agent(Api::Chat), 4_300);
    large.send().await.ok();
    for _ in 0..3 {
        limited(&large.send().await.says("5000 tokens a minute"));
    }
    asking(rig.agent(Api::Chat), 300).send().await.ok();
}

#[tokio::test]
async fn tokens_are_charged_as_sent_after_compaction() {
    let rig = Rig::start(LIMIT, "rate_limit.tokens_per_minute = 5000").await;
    let mut agent = rig.running(Api::Chat).await;
    agent.read_until(&rig.mock, OVER_LIMIT);
    agent.send().await.expect("compacted");
}

#[tokio::test]
async fn a_request_above_the_whole_quota_gets_a_final_error_and_is_charged_nothing() {
    let rig = Rig::start(LIMIT, &format!("rate_limit.tokens_per_minute = 1000\n{ONE_REQUEST}")).await;
    for client in Client::SIGNALLED.into_iter().chain([Client::GeminiCli]) {
        let response = asking(client.agent(&rig), 2_000).send().await.refused("quota_too_small");
        assert_eq!((client.reaction(&response), response.header("retry-after")), (Reaction::Stops, ""));
        let tokens = format!("{} tokens", response.tokens());
        response.says(&tokens).says("1000 a minute").says("rate_limit.tokens_per_minute");
    }
    asking(rig.agent(Api::Chat), 20).send().await.ok();
    assert_eq!(rig.mock.stats().chats, 1);
}

#[tokio::test]
async fn a_clients_count_calls_are_not_limited() {
    let rig = Rig::start(LIMIT, ONE_REQUEST).await;
    let agent = asking(rig.agent(Api::Anthropic), 20);
    let counting = Agent { path: Some("/v1/messages/count_tokens".into()), ..agent.clone() };
    let counting = counting.field("max_tokens", json!(null)).field("stream", json!(null));
    counting.send().await.ok();
    agent.send().await.ok();
    counting.send().await.ok();
}

#[tokio::test]
async fn a_reload_refills_only_the_quota_that_it_changes() {
    let rig = Rig::start(LIMIT, "").await;
    let agent = asking(rig.agent(Api::Chat), 20);
    reload(&rig, ONE_REQUEST).await;
    agent.send().await.ok();

    reload(&rig, &format!("breaker.failures = 5\nrate_limit.tokens_per_minute = 9000\n{ONE_REQUEST}")).await;
    limited(&agent.send().await);

    reload(&rig, "rate_limit.requests_per_minute = 2").await;
    agent.send().await.ok();
    agent.send().await.ok();
    limited(&agent.send().await);

    reload(&rig, "").await;
    agent.send().await.ok();
}
