//! The HTTP client. Each request has its own connection, so dropping a request is a disconnect.

use std::net::SocketAddr;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, Method, Uri, request::Builder};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, client::conn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};

use super::{Response, mock::Encoding, patiently, wire::CHAT};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A request to a URL, which can be cloned and sent again.
#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub fn get(url: impl Into<String>) -> Self {
        Self { method: Method::GET, url: url.into(), headers: HeaderMap::new(), body: Bytes::new() }
    }

    pub fn post(url: impl Into<String>, body: impl Into<Bytes>) -> Self {
        Self { method: Method::POST, body: body.into(), ..Self::get(url) }
            .header("content-type", "application/json")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(HeaderName::try_from(name).unwrap(), value.parse().unwrap());
        self
    }

    pub fn compressed(self, encoding: Encoding) -> Self {
        Self { body: encoding.encode(&self.body).into(), ..self }.header("content-encoding", encoding.name())
    }

    /// Sends the request, and returns when the response's head has arrived.
    pub async fn open(self) -> Result<http::Response<Incoming>> {
        let url: Uri = self.url.parse()?;
        let address = url.authority().unwrap().as_str().parse()?;
        let mut head =
            http::Request::builder().method(self.method).uri(url.path_and_query().unwrap().clone());
        *head.headers_mut().unwrap() = self.headers;
        try_send(address, head, self.body).await
    }

    /// Returns an error if the connection fails, where `send` would fail the test.
    pub async fn try_send(self) -> Result<Response> {
        try_whole(self.open().await?).await
    }

    pub async fn send(self) -> Response {
        self.try_send().await.expect("a whole response")
    }
}

/// Sends a request with any target and headers to this address, and returns when the response's head has arrived.
pub async fn send(to: SocketAddr, head: Builder, body: impl Into<Bytes>) -> http::Response<Incoming> {
    try_send(to, head, body.into()).await.unwrap()
}

async fn try_send(to: SocketAddr, head: Builder, body: Bytes) -> Result<http::Response<Incoming>> {
    let stream = TcpStream::connect(to).await?;
    stream.set_nodelay(true)?;
    let (mut sender, connection) = conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let mut request = head.body(Full::new(body))?;
    request.headers_mut().entry("host").or_insert(to.to_string().parse()?);
    Ok(patiently("a response", sender.send_request(request)).await?)
}

/// Posts a chat request over HTTP/2, on a plain or TLS connection.
pub async fn send_http2(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    body: &str,
) -> http::Response<Incoming> {
    let handshake = conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    let request =
        http::Request::post(format!("http://localhost{CHAT}")).body(Full::new(Bytes::from(body.to_owned())));
    patiently("a response", sender.send_request(request.unwrap())).await.unwrap()
}

pub async fn get(to: SocketAddr, path: &str) -> Response {
    whole(send(to, http::Request::get(path), "").await).await
}

/// Reads a response to its end.
pub async fn whole(response: http::Response<Incoming>) -> Response {
    try_whole(response).await.unwrap()
}

async fn try_whole(response: http::Response<Incoming>) -> Result<Response> {
    let (head, body) = response.into_parts();
    let raw = patiently("the end of a response", body.collect()).await?.to_bytes();
    Ok(Response {
        status: head.status.as_u16(),
        body: Encoding::decode(&head.headers, &raw),
        headers: head.headers,
        raw,
    })
}

pub async fn next_data(body: &mut Incoming) -> Bytes {
    patiently("more of a response", body.frame()).await.unwrap().unwrap().into_data().unwrap()
}
