//! An upstream that leads back to the proxy.

use std::net::SocketAddr;

use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;

use crate::support::{wire::*, *};

async fn redirect(proxy: &TransportRig, from: SocketAddr, to: SocketAddr) {
    let config = std::fs::read_to_string(proxy.config_path()).unwrap();
    std::fs::write(proxy.config_path(), config.replace(&from.to_string(), &to.to_string())).unwrap();
    until(async || proxy.metric("config_reloads_total{outcome=\"success\"").await == 1.0).await;
}

async fn assert_loops(proxy: &TransportRig) {
    for response in [proxy.chat().await, get(proxy.addr, "/v1/models").await] {
        assert_eq!((response.status(), response.reason()), (508, "upstream_loop"));
        assert!(response.text().contains("leads back to this proxy"));
    }
}

#[tokio::test]
async fn a_proxy_that_is_its_own_upstream_says_so() {
    let first = Wire::listen().await;
    let proxy = TransportRig::to(first.addr).await;
    redirect(&proxy, first.addr, proxy.addr).await;
    assert_loops(&proxy).await;
}

#[tokio::test]
async fn a_loop_through_a_tunnel_and_another_proxy_is_found() {
    let tunnel = Wire::listen().await;
    let second = TransportRig::to(tunnel.addr).await;
    let first = TransportRig::to(second.addr).await;
    let back = first.addr;
    tokio::spawn(async move {
        while let Ok((mut from, _)) = tunnel.listener.accept().await {
            tokio::spawn(
                async move { copy_bidirectional(&mut from, &mut TcpStream::connect(back).await?).await },
            );
        }
    });
    assert_loops(&first).await;
}

#[tokio::test]
async fn many_copies_of_one_request_through_two_proxies_are_no_loop() {
    let upstream = Wire::listen().await;
    let second = TransportRig::to(upstream.addr).await;
    let first = TransportRig::to(second.addr).await;
    let mut waiting = Vec::new();
    for _ in 0..8 {
        waiting.push((open(first.addr, chat_head(HELLO.len()) + HELLO).await, upstream.answer("").await));
    }
    for (client, stream) in &mut waiting {
        write(stream, OK).await;
        assert!(read_message(client).await.starts_with("HTTP/1.1 200"));
    }
}
