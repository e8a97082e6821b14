//! Bodies and credentials that look like something else.

use http::{HeaderMap, Request};
use plimsoll_core::clients::is_subscription;

use crate::support::{wire::*, *};

#[tokio::test]
async fn a_body_with_a_byte_order_mark_is_counted_and_goes_on_as_it_came() {
    let (upstream, addr) = Recorder::listen().await;
    let proxy = TransportRig::to(addr).await;
    let tokens = proxy.chat().await.tokens();
    upstream.only();
    let marked = format!("\u{feff}{HELLO}");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for plain in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), marked.clone().into_bytes()] {
        for (encoding, body) in [("zstd", zstd::encode_all(&*plain, 1).unwrap()), ("identity", plain)] {
            let request = Request::post(CHAT).header("content-encoding", encoding);
            assert_eq!(whole(send(proxy.addr, request, body.clone()).await).await.tokens(), tokens);
            assert_eq!(upstream.only().body(), &body);
        }
    }
}

#[tokio::test]
async fn a_body_that_does_not_parse_is_charged_as_a_request() {
    let (upstream, addr) = Recorder::listen().await;
    let proxy = TransportRig::with(addr, "rate_limit.requests_per_minute = 1").await;
    assert_eq!(send(proxy.addr, Request::post(CHAT), "{").await.status(), 200);
    assert_refused(&proxy.chat().await, 429, "rate_limited");
    let again = whole(send(proxy.addr, Request::post(CHAT), "{").await).await;
    assert_refused(&again, 429, "rate_limited");
    assert!(again.headers().contains_key("retry-after"));
    upstream.only();
}

#[tokio::test]
async fn observe_relays_what_is_too_complex_wherever_the_mode_is_set() {
    let (upstream, addr) = Recorder::listen().await;
    let deep = format!(r#"{{"a":{}{},{}"#, "[".repeat(130), "]".repeat(130), &HELLO[1..]);
    let many = HELLO.replace('[', &format!("[{}", "{},".repeat(250_000)));
    for config in ["mode = 'observe'", "[[models]]\nmatch = 'm'\nmode = 'observe'"] {
        let proxy = TransportRig::with(addr, config).await;
        for body in [&deep, &many] {
            assert_eq!(send(proxy.addr, Request::post(CHAT), body.clone()).await.status(), 200, "{config}");
            assert!(upstream.only().body() == body);
        }
    }
}

#[test]
fn an_anthropic_access_token_is_a_subscription_only_when_claude_code_presents_it() {
    for (name, value, expected) in [
        ("user-agent", "Anthropic/Python 0.99.0", false),
        ("anthropic-beta", "oauth-2025-04-20", false),
        ("user-agent", "claude-cli/2.1.0 (external, cli)", true),
        ("anthropic-beta", "oauth-2025-04-20,claude-code-20250219", true),
    ] {
        let with = |key: &str| {
            let pairs = [("authorization", key), (name, value)];
            is_subscription(&HeaderMap::from_iter(
                pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())),
            ))
        };
        assert_eq!(
            (with("Bearer sk-ant-oat01-0"), with("Bearer sk-ant-api03-0")),
            (expected, false),
            "{value}"
        );
    }
}
