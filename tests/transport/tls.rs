//! TLS and HTTP/2 on both sides, and outbound proxies.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response, Version};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::support::{wire::*, *};

/// A certificate for 127.0.0.1, also saved as `cert.pem` and `key.pem`.
struct Identity {
    directory: TempDir,
    acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl Identity {
    fn new(protocol: &str) -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let directory = TempDir::new().unwrap();
        std::fs::write(directory.path().join("cert.pem"), made.cert.pem()).unwrap();
        std::fs::write(directory.path().join("key.pem"), made.signing_key.serialize_pem()).unwrap();

        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key)
            .unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(made.cert.der().clone()).unwrap();
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        (server.alpn_protocols, client.alpn_protocols) = (vec![protocol.into()], vec![protocol.into()]);
        Self { directory, acceptor: Arc::new(server).into(), connector: Arc::new(client).into() }
    }
}

fn trusting(addr: SocketAddr) -> String {
    format!("upstream = 'https://{addr}'\nca_file = 'cert.pem'")
}

async fn accept(upstream: &Wire, acceptor: &TlsAcceptor) -> TlsStream<TcpStream> {
    acceptor.accept(soon(upstream.listener.accept()).await.unwrap().0).await.unwrap()
}

#[tokio::test]
async fn an_upstream_under_ca_file_is_reached_in_the_protocol_that_it_offers_on_one_connection() {
    for (protocol, version) in [("h2", Version::HTTP_2), ("http/1.1", Version::HTTP_11)] {
        let (Identity { directory, acceptor, .. }, wire) = (Identity::new(protocol), Wire::listen().await);
        let proxy = TransportRig::start(directory, &trusting(wire.addr), &[]).await;
        let upstream = Recorder::default();
        let serving = upstream.clone();
        tokio::spawn(async move { serving.serve(accept(&wire, &acceptor).await).await });
        for _ in 0..3 {
            assert_eq!(proxy.chat().await.body(), "ok");
            let seen = upstream.only();
            assert_eq!(
                (seen.version(), seen.uri().path(), &seen.body()[..]),
                (version, CHAT, HELLO.as_bytes())
            );
        }
    }
}

#[tokio::test]
async fn an_upstream_with_an_unknown_certificate_gets_no_request() {
    let (Identity { directory, acceptor, .. }, wire) = (Identity::new("h2"), Wire::listen().await);
    let proxy = TransportRig::start(directory, &format!("upstream = 'https://{}'", wire.addr), &[]).await;
    let handshake = async { acceptor.accept(wire.listener.accept().await.unwrap().0).await };
    let (response, handshake) = tokio::join!(proxy.chat(), handshake);
    assert!(handshake.is_err());
    assert_refused(&response, 502, "upstream_failed");
    assert!(str::from_utf8(response.body()).unwrap().contains("certificate"), "{response:?}");
}

#[tokio::test]
async fn a_handshake_that_never_ends_meets_the_connect_timeout() {
    let wire = Wire::listen().await;
    let config = format!("{}\ntimeouts.connect = '300ms'", trusting(wire.addr));
    let proxy = TransportRig::start(Identity::new("h2").directory, &config, &[]).await;
    assert_refused(&proxy.chat().await, 504, "upstream_timeout");
}

#[tokio::test]
async fn only_a_request_that_an_http2_upstream_refused_unread_is_sent_again() {
    for (reason, status) in [(h2::Reason::REFUSED_STREAM, 200), (h2::Reason::INTERNAL_ERROR, 502)] {
        let (Identity { directory, acceptor, .. }, wire) = (Identity::new("h2"), Wire::listen().await);
        let proxy = TransportRig::start(directory, &trusting(wire.addr), &[]).await;
        let second = Recorder::default();
        let serving = second.clone();
        tokio::spawn(async move {
            let mut first = h2::server::handshake(accept(&wire, &acceptor).await).await.unwrap();
            tokio::spawn(async move {
                let (_request, mut respond) = first.accept().await.unwrap().unwrap();
                respond
                    .send_response(Response::new(()), false)
                    .unwrap()
                    .send_data(Bytes::from("ok"), true)
                    .unwrap();
                while let Some(Ok((_request, mut respond))) = first.accept().await {
                    respond.send_reset(reason);
                }
            });
            serving.serve(accept(&wire, &acceptor).await).await;
        });
        assert_eq!(proxy.chat().await.body(), "ok");
        assert_eq!(proxy.chat().await.status(), status);
        assert_eq!(
            second.take().iter().filter(|seen| seen.body() == HELLO).count(),
            usize::from(status == 200)
        );
    }
}

#[tokio::test]
async fn requests_past_an_http2_upstreams_stream_limit_get_another_connection() {
    let (Identity { directory, acceptor, .. }, wire) = (Identity::new("h2"), Wire::listen().await);
    let proxy = TransportRig::start(directory, &trusting(wire.addr), &[]).await;
    tokio::spawn(async move {
        loop {
            let stream = accept(&wire, &acceptor).await;
            tokio::spawn(async move {
                let handshake =
                    h2::server::Builder::new().max_concurrent_streams(2).handshake::<_, Bytes>(stream);
                let (mut connection, mut endless) = (handshake.await.unwrap(), Vec::new());
                while let Some(Ok((request, mut respond))) = connection.accept().await {
                    endless.push((request, respond.send_response(Response::new(()), false)));
                }
            });
        }
    });
    let mut open = Vec::new();
    for _ in 0..5 {
        open.push(send(proxy.addr, Request::post(CHAT), HELLO).await);
    }
    assert!(open.iter().all(|response| response.status() == 200));
}

#[tokio::test]
async fn https_proxy_is_tunnelled_through_unless_no_proxy_names_the_host() {
    for no_proxy in ["", "127.0.0.1"] {
        let Identity { directory, acceptor, .. } = Identity::new("h2");
        let (direct, outbound) = (Wire::listen().await, Wire::listen().await);
        let url = format!("http://user:word@{}", outbound.addr);
        let proxy = TransportRig::start(
            directory,
            &trusting(direct.addr),
            &[("HTTPS_PROXY", &url), ("NO_PROXY", no_proxy)],
        )
        .await;
        let upstream = async {
            let stream = if no_proxy.is_empty() {
                let (mut stream, _) = soon(outbound.listener.accept()).await.unwrap();
                let asked = read_message(&mut stream).await;
                assert!(asked.starts_with(&format!("CONNECT {} ", direct.addr)), "{asked}");
                assert!(asked.contains("Basic dXNlcjp3b3Jk"), "{asked}");
                write(&mut stream, "HTTP/1.1 200 OK\r\n\r\n").await;
                acceptor.accept(stream).await.unwrap()
            } else {
                accept(&direct, &acceptor).await
            };
            tokio::spawn(Recorder::default().serve(stream));
        };
        assert_eq!(tokio::join!(proxy.chat(), upstream).0.body(), "ok");
    }
}

#[tokio::test]
async fn the_listener_serves_tls_and_takes_up_a_renewed_certificate() {
    let (_, addr) = Recorder::listen().await;
    let (first, renewed) = (Identity::new("h2"), Identity::new("h2"));
    let config =
        format!("upstream = 'http://{addr}'\ntls = {{cert_file = 'cert.pem', key_file = 'key.pem'}}");
    let proxy = TransportRig::start(first.directory, &config, &[]).await;
    let connect = async |connector: &TlsConnector| {
        connector.connect(proxy.addr.ip().into(), TcpStream::connect(proxy.addr).await.unwrap()).await
    };
    let stream = connect(&first.connector).await.unwrap();
    assert_eq!(stream.get_ref().1.alpn_protocol(), Some(&b"h2"[..]));
    assert_eq!(whole(send_http2(stream, HELLO).await).await.body(), "ok");

    assert!(connect(&renewed.connector).await.is_err());
    for name in ["cert.pem", "key.pem"] {
        std::fs::copy(renewed.directory.path().join(name), proxy.file(name)).unwrap();
    }
    until(async || connect(&renewed.connector).await.is_ok()).await;
}
