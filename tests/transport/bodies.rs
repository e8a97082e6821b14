//! The limits on request bodies.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use http::Request;
use plimsoll::body::decode::{DecodeError, Decoder, Encoding};

use crate::support::{wire::*, *};

const SMALL_LIMITS: &str = "limits = {max_body = '1MiB', max_buffered = '2MiB'}";

fn compress(encoding: &str, plain: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    match encoding {
        "gzip" => GzEncoder::new(&mut packed, Compression::fast()).write_all(plain).unwrap(),
        "deflate" => ZlibEncoder::new(&mut packed, Compression::fast()).write_all(plain).unwrap(),
        "zstd" => packed = zstd::encode_all(plain, 1).unwrap(),
        // Brotli's one stored block (RFC 7932, section 9.2), and the empty last one.
        _ => packed = [&((plain.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes()[..3], plain, &[3]].concat(),
    }
    packed
}

#[test]
fn each_encoding_decodes_byte_by_byte_and_stops_at_its_limit() {
    let plain = HELLO.repeat(100).into_bytes();
    let encodings = [
        ("gzip", Encoding::Gzip),
        ("deflate", Encoding::Deflate),
        ("zstd", Encoding::Zstd),
        ("br", Encoding::Brotli),
    ];
    for (name, encoding) in encodings {
        let packed = compress(name, &plain);
        let mut decoder = Decoder::new(encoding, plain.len()).unwrap();
        let pushed: Vec<u8> =
            packed.iter().flat_map(|byte| decoder.push(&[*byte]).unwrap().to_vec()).collect();
        assert!(pushed == plain, "{name}");
        assert!(encoding.decode(&packed, plain.len()).unwrap() == plain, "{name}");
        assert_eq!(encoding.decode(&packed, plain.len() - 1), Err(DecodeError::TooLarge), "{name}");
        assert_eq!(encoding.decode(&[0xff; 40], plain.len()), Err(DecodeError::Corrupt), "{name}");
    }
}

#[tokio::test]
async fn a_compressed_body_goes_on_as_it_came() {
    let (upstream, addr) = Recorder::listen().await;
    let proxy = TransportRig::to(addr).await;
    for encoding in ["gzip", "deflate", "zstd", "br", "unheard-of"] {
        let packed = compress(encoding, HELLO.as_bytes());
        send(proxy.addr, Request::post(CHAT).header("content-encoding", encoding), packed.clone()).await;
        let seen = upstream.only();
        assert_eq!(
            (&seen.body()[..], seen.headers()["content-encoding"].to_str().unwrap()),
            (&packed[..], encoding)
        );
    }
}

#[tokio::test]
async fn a_bomb_or_a_corrupt_body_is_refused_and_frees_its_room() {
    let (upstream, addr) = Recorder::listen().await;
    let proxy = TransportRig::to(addr).await;
    let gibibyte = compress("zstd", &vec![b' '; 8 << 20]).repeat(128);
    for (body, status, reason) in [(gibibyte, 413, "body_too_large"), (b"plain".to_vec(), 400, "bad_body")] {
        let response = send(proxy.addr, Request::post(CHAT).header("content-encoding", "zstd"), body).await;
        assert_refused(&whole(response).await, status, reason);
    }
    assert!(upstream.take().is_empty());
    assert_eq!(proxy.metric("buffered_bytes").await, 0.0);
}

#[tokio::test]
async fn max_body_passes_and_one_byte_more_does_not() {
    let (upstream, addr) = Recorder::listen().await;
    let proxy = TransportRig::with(addr, SMALL_LIMITS).await;
    for (length, status) in [(1 << 20, 200), ((1 << 20) + 1, 413)] {
        let plain = vec![b'x'; length];
        for (encoding, body) in [("zstd", compress("zstd", &plain)), ("identity", plain)] {
            let response =
                send(proxy.addr, Request::post(CHAT).header("content-encoding", encoding), body).await;
            assert_eq!(response.status(), status, "{encoding}");
        }
    }
    assert_eq!(upstream.take().len(), 2);
}

#[tokio::test]
async fn a_client_that_writes_all_of_a_huge_body_before_it_reads_sees_the_refusal() {
    let (_, addr) = Recorder::listen().await;
    let proxy = TransportRig::with(addr, SMALL_LIMITS).await;
    let piece = vec![b'x'; 1 << 20];
    let chunked = chat_head(0).replace("content-length: 0", "transfer-encoding: chunked");
    let closing = chat_head(30 << 20).replace("host", "connection: close\r\nhost");
    for (head, piece) in [(chat_head(30 << 20), &piece), (closing, &piece), (chunked, &chunk(&piece))] {
        let mut client = open(proxy.addr, head).await;
        for _ in 0..30 {
            write(&mut client, piece).await;
        }
        let answer = read_message(&mut client).await;
        assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("limits.max_body"), "{answer}");
    }
}

#[tokio::test]
async fn headers_pass_up_to_their_limit() {
    let (_, addr) = Recorder::listen().await;
    let proxy = TransportRig::to(addr).await;
    for (length, status) in [(31 << 10, 200), (60 << 10, 431)] {
        let request = Request::get("/v1/models").header("authorization", "x".repeat(length));
        assert_eq!(send(proxy.addr, request, "").await.status(), status);
    }
}

#[tokio::test]
async fn a_client_that_asks_first_is_refused_without_being_told_to_continue() {
    let (_, addr) = Recorder::listen().await;
    let proxy = TransportRig::to(addr).await;
    for (length, status) in [(120_000_000, "413"), (2, "100")] {
        let mut client =
            open(proxy.addr, chat_head(length).replace("host", "expect: 100-continue\r\nhost")).await;
        assert!(read_message(&mut client).await.starts_with(&format!("HTTP/1.1 {status}")));
    }
}

#[tokio::test]
async fn a_stalled_upload_holds_no_room_for_what_it_only_announced_and_times_out() {
    let (_, addr) = Recorder::listen().await;
    let proxy = TransportRig::with(addr, &format!("timeouts.upload = '1s'\n{SMALL_LIMITS}")).await;
    let mut stalled = Vec::new();
    for _ in 0..5 {
        stalled.push(open(proxy.addr, chat_head(1 << 20) + "{").await);
    }
    assert_eq!(proxy.chat().await.body(), "ok");
    assert!(proxy.metric("buffered_bytes").await <= 5.0);
    for client in &mut stalled {
        assert!(read_message(client).await.starts_with("HTTP/1.1 408"));
    }
}

#[tokio::test]
async fn a_stalled_upload_that_fills_the_buffer_makes_way_for_a_waiting_request() {
    let (_, addr) = Recorder::listen().await;
    let proxy = TransportRig::with(addr, &format!("timeouts.upload = '1h'\n{SMALL_LIMITS}")).await;
    let nearly_all = (1 << 20) - 1;
    let mut stalled = open(proxy.addr, chat_head(1 << 20) + &"x".repeat(nearly_all)).await;
    until(async || proxy.metric("buffered_bytes").await == nearly_all as f64).await;
    assert_eq!(send(proxy.addr, Request::post(CHAT), vec![b'x'; 1 << 20]).await.status(), 200);
    assert!(read_message(&mut stalled).await.starts_with("HTTP/1.1 408"));
}

#[tokio::test]
async fn requests_past_max_buffered_wait_their_turn_and_all_finish() {
    let upstream = Wire::listen().await;
    let proxy = TransportRig::with(upstream.addr, SMALL_LIMITS).await;
    let clients: Vec<_> =
        (0..8).map(|_| tokio::spawn(send(proxy.addr, Request::post(CHAT), vec![b'x'; 900 << 10]))).collect();
    for turn in 0..clients.len() {
        let mut stream = upstream.answer("").await;
        if turn == 0 {
            until(async || proxy.metric("buffer_waiters").await >= 6.0).await;
        }
        assert!(proxy.metric("buffered_bytes").await <= f64::from(2 << 20));
        write(&mut stream, OK.replace("OK\r\n", "OK\r\nconnection: close\r\n")).await;
    }
    for client in clients {
        assert_eq!(client.await.unwrap().status(), 200);
    }
    assert_eq!(proxy.metric("buffered_bytes").await + proxy.metric("buffer_waiters").await, 0.0);
}
