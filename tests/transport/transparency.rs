//! What must not change on the way through.

use http::Request;
use http_body_util::BodyExt;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::support::{wire::*, *};

#[tokio::test]
async fn a_request_keeps_its_query_body_and_end_to_end_headers_and_gains_none() {
    let (upstream, addr) = Recorder::listen().await;
    let proxy = TransportRig::to(addr).await;
    for path in [CHAT, "/v1/files/a%2Fb"] {
        let request = Request::post(format!("{path}?b=%20&a=1&a"))
            .header("authorization", "Bearer k")
            .header("x-twice", "1")
            .header("x-twice", "2")
            .header("connection", "keep-alive, X-Hop, upgrade")
            .header("upgrade", "h2c")
            .header("x-hop", "1")
            .header("keep-alive", "timeout=5")
            .header("proxy-authorization", "Basic eA==");
        assert_eq!(whole(send(proxy.addr, request, HELLO).await).await.body(), "ok");

        let seen = upstream.only();
        assert_eq!(seen.uri().to_string(), format!("{path}?b=%20&a=1&a"));
        assert_eq!(seen.body(), HELLO);
        let mut headers: Vec<_> = seen
            .headers()
            .iter()
            .map(|(name, value)| format!("{name}: {}", value.to_str().unwrap()))
            .collect();
        headers.sort_by_key(|line| line.split(':').next().map(str::to_owned));
        let (length, host) = (format!("content-length: {}", HELLO.len()), format!("host: {addr}"));
        assert_eq!(headers, ["authorization: Bearer k", &length, &host, "x-twice: 1", "x-twice: 2"]);
    }
}

#[tokio::test]
async fn a_redirect_is_relayed_with_its_own_headers_and_no_others() {
    let upstream = Wire::listen().await;
    let proxy = TransportRig::to(upstream.addr).await;
    let answer = "HTTP/1.1 307 Temporary Redirect\r\nlocation: /moved\r\nkeep-alive: timeout=5\r\ncontent-length: 0\r\n\r\n";
    let (response, _) = tokio::join!(get(proxy.addr, "/v1/models"), upstream.answer(answer));
    assert_eq!(response.status(), 307);
    assert_eq!(response.headers()["location"], "/moved");
    assert_eq!(response.headers().keys_len(), 2, "{response:?}");
    assert!(!upstream.has_caller().await);
}

#[tokio::test]
async fn each_byte_of_a_stream_arrives_before_the_next_is_sent_and_trailers_follow() {
    let upstream = Wire::listen().await;
    let proxy = TransportRig::to(upstream.addr).await;
    let head = STREAM_HEAD.replace("\r\n\r\n", "\r\ntrailer: x-sum\r\n\r\n");
    let request = send(proxy.addr, Request::post(CHAT).header("te", "trailers"), HELLO);
    let (response, mut stream) = tokio::join!(request, upstream.answer(&head));
    let mut body = response.into_body();
    for byte in "data: {\"text\":\"你好\"}\n\n".bytes() {
        write(&mut stream, chunk([byte])).await;
        assert_eq!(*next_data(&mut body).await, [byte]);
    }
    write(&mut stream, "0\r\nx-sum: 7\r\n\r\n").await;
    assert_eq!(soon(body.collect()).await.unwrap().trailers().unwrap()["x-sum"], "7");
}

#[tokio::test]
async fn a_burst_of_events_arrives_whole_and_in_order() {
    let upstream = Wire::listen().await;
    let proxy = TransportRig::to(upstream.addr).await;
    let events: Vec<_> = (0..5000).map(|number| format!("data: {number}\n\n")).collect();
    let chunks = String::from_utf8(events.iter().flat_map(chunk).collect()).unwrap();
    let answer = format!("{STREAM_HEAD}{chunks}0\r\n\r\n");
    let (response, _) = tokio::join!(proxy.chat(), upstream.answer(&answer));
    assert_eq!(response.body(), &events.concat());
}

#[tokio::test]
async fn a_client_that_leaves_cancels_the_upstream_request() {
    let upstream = Wire::listen().await;
    let proxy = TransportRig::to(upstream.addr).await;
    for answered in ["", STREAM_HEAD] {
        let mut client = open(proxy.addr, chat_head(HELLO.len()) + HELLO).await;
        let mut stream = upstream.answer(answered).await;
        if !answered.is_empty() {
            read_message(&mut client).await;
        }
        drop(client);
        assert_closed(&mut stream).await;
    }
    until(async || proxy.metric("buffered_bytes").await + proxy.metric("client_connections").await == 0.0)
        .await;
}

#[tokio::test]
async fn an_upstream_connection_is_used_again_after_a_whole_answer() {
    let upstream = Wire::listen().await;
    let proxy = TransportRig::to(upstream.addr).await;
    let (_, mut stream) = tokio::join!(proxy.chat(), upstream.answer(OK));
    for answer in [&format!("{STREAM_HEAD}2\r\nok\r\n0\r\n\r\n"), OK] {
        let again = async {
            read_message(&mut stream).await;
            write(&mut stream, answer).await;
        };
        assert_eq!(tokio::join!(proxy.chat(), again).0.body(), "ok");
    }
}

#[tokio::test]
async fn a_cleartext_http2_client_reaches_an_http1_upstream() {
    let (upstream, addr) = Recorder::listen().await;
    let proxy = TransportRig::to(addr).await;
    let large = "x".repeat(3 << 20);
    let response = send_http2(TcpStream::connect(proxy.addr).await.unwrap(), &large).await;
    assert_eq!(whole(response).await.body(), "ok");
    assert!(upstream.only().body() == &large);
}

#[tokio::test]
async fn an_upgrade_is_tunnelled_unless_it_is_the_responses_websocket() {
    let upstream = Wire::listen().await;
    let proxy = TransportRig::to(upstream.addr).await;
    let ask = |path| {
        format!("GET {path} HTTP/1.1\r\nhost: localhost\r\nconnection: Upgrade\r\nupgrade: websocket\r\n\r\n")
    };
    assert!(
        read_message(&mut open(proxy.addr, ask("/v1/responses")).await).await.starts_with("HTTP/1.1 426")
    );

    let mut client = open(proxy.addr, ask("/v1/realtime")).await;
    let (mut server, _) = soon(upstream.listener.accept()).await.unwrap();
    let asked = read_message(&mut server).await;
    assert!(asked.starts_with("GET /v1/realtime") && asked.contains("upgrade: websocket"), "{asked}");
    write(
        &mut server,
        "HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\nA",
    )
    .await;
    assert!(read_message(&mut client).await.contains("upgrade: websocket"));
    assert_eq!(soon(client.read_u8()).await.unwrap(), b'A');
    write(&mut client, "B").await;
    assert_eq!(soon(server.read_u8()).await.unwrap(), b'B');
    drop(client);
    assert_closed(&mut server).await;
}

#[tokio::test]
async fn a_request_cannot_choose_a_host_or_leave_its_base_path() {
    let ((upstream, addr), other) = (Recorder::listen().await, Wire::listen().await);
    let config = format!("upstream = 'http://{addr}/a'\n[upstreams.b]\nurl = 'http://{addr}/base/v1'");
    let proxy = TransportRig::start(TempDir::new().unwrap(), &config, &[]).await;

    let request = Request::get(format!("http://{}/x", other.addr)).header("host", other.addr.to_string());
    send(proxy.addr, request, "").await;
    assert_eq!(upstream.only().uri(), "/a/x");
    get(proxy.addr, "/b/v1/models?limit=1").await;
    assert_eq!(upstream.only().uri(), "/base/v1/models?limit=1");
    assert_refused(&get(proxy.addr, "/b/%2e%2e/admin").await, 404, "unknown_route");
    assert!(upstream.take().is_empty() && !other.has_caller().await);
}

#[tokio::test]
async fn a_signed_request_is_refused_in_bedrocks_own_shape() {
    let (upstream, addr) = Recorder::listen().await;
    let proxy = TransportRig::to(addr).await;
    let request = Request::post("/model/m/converse").header("authorization", "AWS4-HMAC-SHA256 Credential=a");
    let response = whole(send(proxy.addr, request, "{}").await).await;
    assert_eq!(response.status(), 400);
    assert_eq!(response.headers()["x-amzn-errortype"], "ValidationException");
    assert_eq!(response.headers()["x-should-retry"], "false");
    assert_eq!(response.headers()["x-plimsoll-action"], "rejected");
    assert!(str::from_utf8(response.body()).unwrap().contains("AWS_BEARER_TOKEN_BEDROCK"));
    assert!(upstream.take().is_empty());
}

#[tokio::test]
async fn the_finest_log_holds_no_key_query_or_message() {
    let upstream = Wire::listen().await;
    let proxy = TransportRig::with(upstream.addr, "log = {level = 'trace', format = 'json'}").await;
    for (path, answer) in [(CHAT, "SECRET garbage\r\n\r\n"), ("/v1/SECRET", "SECRET\r\n\r\n"), (CHAT, OK)] {
        let request = Request::post(format!("{path}?key=SECRET")).header("authorization", "Bearer SECRET");
        tokio::join!(send(proxy.addr, request, HELLO.replace("hello", "SECRET")), upstream.answer(answer));
    }
    get(proxy.addr, "/../SECRET?SECRET").await;
    let log = proxy.log();
    assert!(log.lines().count() >= 3 && !log.contains("SECRET"), "{log}");
    assert!(log.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()), "{log}");
}
