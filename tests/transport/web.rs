//! Requests from web pages.

use http::Request;

use crate::support::{wire::*, *};

const ALLOWED: &str = "allowed_hosts = ['proxy.test']\nallowed_origins = ['https://page.test']";

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_and_told_which_key_to_set() {
    let (upstream, addr) = Recorder::listen().await;
    let proxy = TransportRig::to(addr).await;
    let hosts = ["page.test", "localhost.page.test:7575", "127.0.0.1.page.test", "page.test@localhost"];
    let origins =
        ["null", "https://page.test", "HTTP://page.test", "http://192.0.2.1", "http://localhost.page.test"];
    for (name, values) in [("host", &hosts[..]), ("origin", &origins)] {
        for value in values {
            for request in [Request::post(CHAT), Request::get("/api/tags"), Request::options(CHAT)] {
                let response = whole(send(proxy.addr, request.header(name, *value), HELLO).await).await;
                assert_refused(&response, 403, &format!("forbidden_{name}"));
                assert!(response.text().contains(&format!("allowed_{name}s")));
                assert!(!response.headers().contains_key("access-control-allow-origin"));
            }
        }
    }
    assert!(upstream.take().is_empty());
}

#[tokio::test]
async fn local_and_listed_hosts_and_origins_pass_and_the_response_gains_no_cors_header() {
    let (_, addr) = Recorder::listen().await;
    let proxy = TransportRig::with(addr, ALLOWED).await;
    let hosts = ["LocalHost:1", "[::1]:7575", "192.0.2.1", "host.docker.internal:80", "Proxy.test.:8"];
    let origins = ["https://page.test", "http://localhost:3000", "http://[::1]", "vscode-webview://a1"];
    for (name, values) in [("host", &hosts[..]), ("origin", &origins)] {
        for value in values {
            let response = send(proxy.addr, Request::post(CHAT).header(name, *value), HELLO).await;
            assert_eq!(response.status(), 200, "{value}");
            assert!(!response.headers().contains_key("access-control-allow-origin"));
        }
    }
}

#[tokio::test]
async fn an_allowed_page_can_read_our_refusals() {
    let (_, addr) = Recorder::listen().await;
    let proxy = TransportRig::with(addr, &format!("{ALLOWED}\nrate_limit.requests_per_minute = 1")).await;
    proxy.chat().await;
    let from_page = async |request: http::request::Builder| {
        let response =
            whole(send(proxy.addr, request.header("origin", "https://page.test"), HELLO).await).await;
        assert_eq!(response.header("access-control-allow-origin"), "https://page.test");
        response
    };
    let limited = from_page(Request::post(CHAT)).await;
    assert_refused(&limited, 429, "rate_limited");
    assert!(limited.header("access-control-expose-headers").contains("retry-after"));

    assert_refused(&from_page(Request::post("/../a")).await, 404, "unknown_route");
    let preflight = Request::options("/../a")
        .header("access-control-request-method", "POST")
        .header("access-control-request-headers", "authorization");
    let passed = from_page(preflight).await;
    assert_eq!((passed.status(), passed.header("access-control-allow-headers")), (204, "authorization"));
}

#[test]
fn an_entry_that_could_never_match_is_an_error() {
    for (key, entry) in
        [("allowed_hosts", "a.test:1"), ("allowed_origins", "a.test"), ("allowed_origins", "https://a.test/")]
    {
        let error = plimsoll::config::Config::from_toml(&format!("{key} = ['{entry}']")).unwrap_err();
        assert!(error.to_string().contains(key), "{error}");
    }
}
