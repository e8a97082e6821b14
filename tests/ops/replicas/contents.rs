//! What the store holds, for how long, and who learns its password.

use std::{fs, net::TcpListener};

use super::{
    pair::*,
    valkey::{PASSWORD, Valkey},
};
use crate::support::*;

async fn store_up(proxy: &Proxy) -> f64 {
    // The first request is accepted only after the first try to join.
    Request::get(format!("{}/v1/models", proxy.url)).send().await;
    proxy.metric("plimsoll_store_up", &[]).await
}

#[tokio::test]
async fn every_key_has_our_prefix_and_expires() {
    let pair = Pair::start(&format!("{BLOCKING}state.idle = '1h'")).await;
    pair.long_conversation().await.send().await.expect("compacted");
    pair.hold_attempt(&pair.long_conversation().await).await;
    for sort in ["secret", "v2:record:*", "v2:index:*", "attempt:*"] {
        assert!(!pair.store.keys(&format!("plimsoll:{sort}")).is_empty(), "no {sort}");
    }
    for key in pair.store.keys("*") {
        let seconds: i64 = pair.store.ask(&["TTL", &key]);
        assert!(key.starts_with("plimsoll:") && (0..=3_600).contains(&seconds), "{key} has {seconds} s");
    }
}

#[tokio::test]
async fn it_holds_the_users_words_and_the_summary_but_no_credential_or_tool_output() {
    let pair = Pair::start(BLOCKING).await;
    let mut agent = pair.rig.agent(Api::Anthropic).key("a-credential").header("x-session-id", "a-session");
    agent.user("Never touch vendor/.");
    agent.read("src/first.rs", "Some tool output.").await.ok();
    agent.talk_until(pair.mock(), OVER_THRESHOLD);
    agent.send().await.expect("compacted");

    let held = format!("{:?}", pair.store.records());
    for text in ["Never touch vendor/.", "SUMMARY-1", "src/first.rs"] {
        assert!(held.contains(text), "no {text:?} in {held}");
    }
    for text in ["a-credential", "a-session", "Some tool output.", &agent.system] {
        assert!(!held.contains(text), "{text:?} in {held}");
    }
}

#[tokio::test]
async fn records_of_an_unknown_version_or_shape_are_ignored_and_then_replaced() {
    let pair = Pair::start(BLOCKING).await;
    let changes: [fn(&str) -> String; 2] =
        [|json| json.replacen(r#""version":2"#, r#""version":999"#, 1), |_| "not JSON".into()];
    for change in changes {
        let mut agent = pair.long_conversation().await;
        agent.talk_until(pair.mock(), LIMIT + 500);
        agent.send().await.expect("compacted");
        let calls = pair.summaries();
        for (key, field, json) in pair.store.records() {
            pair.store.ask::<()>(&["HSET", &key, &field, &change(&json)]);
        }

        let newcomer = pair.newcomer().await;
        at(&newcomer, &agent).send().await.expect("compacted");
        assert_eq!(newcomer.metric("plimsoll_store_outages_total", &[]).await, 0.0);
        at(&pair.newcomer().await, &agent).send().await.expect("reapplied");
        assert_eq!(pair.summaries(), calls + 1);
    }
}

#[tokio::test]
async fn a_password_is_never_shown_whether_it_is_right_or_wrong() {
    let (mut store, mock) = (Valkey::running().await, Mock::start(Settings::default()).await);
    let mut proxies = Vec::new();
    for (password, up) in [(PASSWORD.to_owned(), 1.0), (format!("{PASSWORD}-mistyped"), 0.0)] {
        let config =
            format!("log.level = 'trace'\n{PATIENT}state.url = 'redis://:{password}@{}'", store.address);
        let proxy = Proxy::start(&mock.url(), &config).await;
        Agent::new(Api::Chat, &proxy.url).begin().await;
        assert_eq!(store_up(&proxy).await, up);
        proxies.push(proxy);
    }
    assert!(proxies[1].log().contains("authentication failed"), "{}", proxies[1].log());
    store.kill().await;
    for proxy in &proxies {
        eventually("the outage", async || proxy.log().contains("is not answering").then_some(())).await;
        let shown = proxy.log() + &proxy.admin("/metrics").await.text();
        assert!(!shown.contains(PASSWORD), "{shown}");
    }

    for (url, is_valid) in [(store.url(), true), (store.url().replace("redis:", "ftp:"), false)] {
        let output = plimsoll().arg("check").env("PLIMSOLL_STATE__URL", url).output().unwrap();
        assert_eq!(output.status.success(), is_valid, "{output:?}");
        assert!(!format!("{output:?}").contains(PASSWORD), "{output:?}");
    }
}

#[tokio::test]
async fn over_tls_the_store_is_joined_only_if_its_certificate_is_trusted() {
    let (mut store, mock) = (Valkey::stopped(), Mock::start(Settings::default()).await);
    let host = store.address.ip();
    let identity = rcgen::generate_simple_self_signed([host.to_string()]).unwrap();
    let certificate = store.folder.path().join("cert.pem");
    fs::write(&certificate, identity.cert.pem()).unwrap();
    fs::write(store.folder.path().join("key.pem"), identity.signing_key.serialize_pem()).unwrap();
    let port = TcpListener::bind((host, 0)).unwrap().local_addr().unwrap().port();
    let tls =
        format!("--tls-port {port} --tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no");
    store.start(&tls.split(' ').collect::<Vec<_>>()).await;

    let config = format!("{PATIENT}state.url = 'rediss://:{PASSWORD}@{host}:{port}'");
    let roots = [("SSL_CERT_FILE", certificate.to_str().unwrap())];
    assert_eq!(store_up(&Proxy::start_with(&mock.url(), &config, &roots).await).await, 1.0);
    assert_eq!(store_up(&Proxy::start(&mock.url(), &config).await).await, 0.0);
}
