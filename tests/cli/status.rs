//! `status`, `reset`, and who may call them.

use http::Request;
use serde_json::{Value, json};

use crate::support::{wire::*, *};

async fn command(proxy: &TransportRig, args: &[&str]) -> (bool, String) {
    let mut command = plimsoll();
    command.args(args).args(["--admin-listen", &proxy.admin.to_string()]);
    let output = tokio::process::Command::from(command).output().await.unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

async fn first_row(proxy: &TransportRig) -> Value {
    serde_json::from_str::<Value>(&command(proxy, &["status", "--json"]).await.1).unwrap()["conversations"][0]
        .take()
}

#[tokio::test]
async fn status_shows_an_open_breaker_and_reset_closes_it() {
    // This upstream's `ok` is no summary, so every attempt fails.
    let (_, addr) = Recorder::listen().await;
    let proxy = TransportRig::with(
        addr,
        "breaker = {failures = 1, when_open = 'refuse'}\ncompaction = {strategy = 'summarize', threshold = 0.5}\n[[models]]\nmatch = '*'\nmax_input_tokens = 8000",
    ).await;
    assert_eq!(command(&proxy, &["status"]).await, (true, "No conversations yet.\n".to_owned()));
    let mut messages = vec![json!({"role": "user", "content": "begin"})];
    until(async || {
        let answer = json!({"role": "assistant", "content": "word ".repeat(400)});
        messages.extend([answer, json!({"role": "user", "content": "more"})]);
        let body = json!({"model": "m", "messages": messages}).to_string();
        let response = whole(send(proxy.addr, Request::post(CHAT), body).await).await;
        response.headers().get("x-plimsoll-reason").is_some_and(|reason| reason == "breaker_open")
    })
    .await;

    let row = first_row(&proxy).await;
    assert_eq!((&row["breaker"], &row["failures"], &row["limit"]), (&json!("open"), &json!(1), &json!(8000)));
    let id = row["id"].as_str().unwrap();
    for args in [&["status"][..], &["status", id]] {
        let (_, table) = command(&proxy, args).await;
        assert!(table.contains(id) && table.contains("open for"), "{table}");
    }
    let (succeeded, said) = command(&proxy, &["reset", id]).await;
    assert!(succeeded && said.contains("was open"), "{said}");
    assert_eq!(first_row(&proxy).await["breaker"], "closed");

    let (succeeded, said) = command(&proxy, &["reset", "abc"]).await;
    assert!(!succeeded && said.contains("No conversation"), "{said}");
}

#[tokio::test]
async fn a_models_name_cannot_drive_the_terminal() {
    let (_, addr) = Recorder::listen().await;
    let proxy = TransportRig::to(addr).await;
    let model = "a\x1b[2J\u{9b}\u{202e}\nb";
    let body = json!({"model": model, "messages": [{"role": "user", "content": "hi"}]});
    whole(send(proxy.addr, Request::post(CHAT), body.to_string()).await).await;
    until(async || first_row(&proxy).await["model"] == model).await;
    for (args, lines) in [(&["status"][..], 2), (&["status", "--json"], 1)] {
        let (_, output) = command(&proxy, args).await;
        assert!(output.chars().all(|letter| matches!(letter, ' '..='~' | '\n')), "{output:?}");
        assert_eq!(output.lines().count(), lines);
    }
}

#[tokio::test]
async fn a_web_page_or_a_relay_gets_metrics_but_no_conversations() {
    let (_, addr) = Recorder::listen().await;
    let proxy = TransportRig::to(addr).await;
    let signs = [
        ("host", "rebound.test:7576"),
        ("host", "127.0.0.1.rebound.test"),
        ("origin", "https://page.test"),
        ("sec-fetch-site", "cross-site"),
        ("x-forwarded-for", "192.0.2.1"),
    ];
    for (name, value) in signs {
        let requests = [
            (Request::get("/conversations"), 403),
            (Request::post("/conversations/1/reset"), 403),
            (Request::get("/metrics"), 200),
        ];
        for (request, status) in requests {
            assert_eq!(send(proxy.admin, request.header(name, value), "").await.status(), status, "{name}");
        }
    }
    assert_eq!(
        send(proxy.admin, Request::get("/conversations").header("host", "localhost:1"), "").await.status(),
        200
    );
}
