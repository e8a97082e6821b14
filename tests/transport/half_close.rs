//! A client that closes its sending side, and still reads.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{wire::*, *};

#[tokio::test]
async fn a_half_closed_client_gets_its_whole_answer() {
    let upstream = Wire::listen().await;
    let proxy = TransportRig::to(upstream.addr).await;
    let chat = chat_head(HELLO.len()) + HELLO;
    for request in [chat.replace(CHAT, "/v1/files"), chat.replace("1.1", "1.0"), chat] {
        let mut client = open(proxy.addr, &request).await;
        client.shutdown().await.unwrap();
        let mut stream = upstream.answer("").await;
        // The proxy has seen the end of the client's stream once it writes ahead.
        let mut answer = vec![0; 3];
        soon(client.read_exact(&mut answer)).await.unwrap();
        write(&mut stream, OK).await;
        soon(client.read_to_end(&mut answer)).await.unwrap();
        let answer = String::from_utf8(answer).unwrap();
        assert!(answer.starts_with("HTTP/1.") && answer[8..].starts_with(" 200 OK\r\n"), "{answer}");
        assert!(answer.ends_with("\r\n\r\nok"), "{answer}");
    }
}

#[tokio::test]
async fn a_client_may_half_close_during_a_stream() {
    let upstream = Wire::listen().await;
    let proxy = TransportRig::to(upstream.addr).await;
    let mut client = open(proxy.addr, chat_head(HELLO.len()) + HELLO).await;
    let mut stream = upstream.answer(STREAM_HEAD).await;
    read_message(&mut client).await;
    client.shutdown().await.unwrap();
    for event in ["one", "two", "three", ""].map(chunk) {
        write(&mut stream, &event).await;
        let mut read = vec![0; event.len()];
        soon(client.read_exact(&mut read)).await.unwrap();
        assert_eq!(read, event);
    }
}

#[tokio::test]
async fn a_body_that_ends_early_is_refused_and_pipelined_requests_are_all_answered() {
    let (_, addr) = Recorder::listen().await;
    let proxy = TransportRig::to(addr).await;
    let chat = chat_head(HELLO.len()) + HELLO;
    let mut client = open(proxy.addr, chat.repeat(2) + &chat_head(100) + "{").await;
    client.shutdown().await.unwrap();
    for status in [200, 200, 400] {
        let answer = read_message(&mut client).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{answer}");
    }
}
