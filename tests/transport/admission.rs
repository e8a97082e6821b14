//! Who gets room under `limits.max_buffered`.

use http::Request;
use tokio::io::AsyncWriteExt;

use crate::support::{wire::*, *};
use crate::{LIMIT, OVER_THRESHOLD};

const LIMITS: &str = "limits = {max_body = '16MiB', max_buffered = '16MiB'}";
const CLOSING_OK: &str = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

#[tokio::test]
async fn a_burst_goes_in_two_waves_with_or_without_lengths_and_a_small_request_passes_it() {
    let upstream = Wire::listen().await;
    let proxy = TransportRig::with(upstream.addr, LIMITS).await;
    let body = HELLO.to_owned() + &" ".repeat(525_000);
    let chunked = chat_head(0).replace("content-length: 0", "transfer-encoding: chunked");
    let requests = [
        (chat_head(body.len()) + &body).into_bytes(),
        [chunked.into_bytes(), chunk(&body), chunk("")].concat(),
    ];
    for request in requests {
        let mut clients = Vec::new();
        for _ in 0..40 {
            let (mut client, request) = (open(proxy.addr, "").await, request.clone());
            clients.push(tokio::spawn(async move {
                client.write_all(&request).await.unwrap();
                read_message(&mut client).await
            }));
        }
        let mut wave = Vec::new();
        for _ in 0..20 {
            wave.push(upstream.answer("").await);
        }
        until(async || proxy.metric("buffer_waiters").await >= 10.0).await;
        assert!(proxy.metric("buffered_bytes").await <= f64::from(16 << 20));

        let small = tokio::spawn(send(proxy.addr, Request::post(CHAT), HELLO));
        loop {
            let (mut stream, _) = soon(upstream.listener.accept()).await.unwrap();
            if read_message(&mut stream).await.ends_with(HELLO) {
                break write(&mut stream, CLOSING_OK).await;
            }
            wave.push(stream);
        }
        assert_eq!(small.await.unwrap().status(), 200);

        for stream in &mut wave {
            write(stream, CLOSING_OK).await;
        }
        let mut second = Vec::new();
        for _ in wave.len()..40 {
            second.push(upstream.answer("").await);
        }
        for stream in &mut second {
            write(stream, CLOSING_OK).await;
        }
        for client in clients {
            assert!(client.await.unwrap().starts_with("HTTP/1.1 200"));
        }
    }
}

#[tokio::test]
async fn an_upload_that_pauses_gives_back_the_room_that_it_has_not_filled_and_can_go_on() {
    let (_, addr) = Recorder::listen().await;
    let proxy = TransportRig::with(addr, &format!("timeouts.upload = '1h'\n{LIMITS}")).await;
    let mut paused = open(proxy.addr, chat_head(12 << 20) + &"x".repeat(1 << 20)).await;
    until(async || proxy.metric("buffered_bytes").await == f64::from(1 << 20)).await;
    assert_eq!(send(proxy.addr, Request::post(CHAT), vec![b'x'; 8 << 20]).await.status(), 200);
    write(&mut paused, vec![b'x'; 11 << 20]).await;
    assert!(read_message(&mut paused).await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn a_background_summary_holds_up_no_request() {
    let rig = Rig::roomy(LIMIT, "limits = {max_body = '1MiB', max_buffered = '1MiB'}").await;
    let mut agent = rig.running(Api::Chat).await;
    rig.mock.summariser(Summariser::Hang);
    agent.talk_until(&rig.mock, OVER_THRESHOLD);
    let mut padded = agent.request();
    padded.body = (agent.body() + &" ".repeat(700_000)).into();
    for _ in 0..3 {
        padded.clone().send().await.expect("forwarded");
    }
    rig.mock.until("the summary call", |stats| stats.summaries == 1).await;
    assert_eq!(rig.mock.stats().summaries_answered, 0);
}
