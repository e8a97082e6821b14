//! A proxy process, upstreams to put behind it, and a client.

use std::convert::Infallible;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::request::Builder;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

pub const CHAT: &str = "/v1/chat/completions";
pub const HELLO: &str = r#"{"model":"m","messages":[{"role":"user","content":"hello"}]}"#;
pub const OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";
pub const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
/// Turns a hang into a failure. Nothing is expected to take nearly this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn plimsoll() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
    command.env_clear().stdin(Stdio::null());
    command
}

pub struct Proxy {
    pub addr: SocketAddr,
    pub admin: SocketAddr,
    pub directory: TempDir,
    child: Child,
}

impl Proxy {
    pub fn to(upstream: SocketAddr) -> Self {
        Self::with(upstream, "")
    }

    pub fn with(upstream: SocketAddr, config: &str) -> Self {
        Self::start(TempDir::new().unwrap(), &format!("upstream = 'http://{upstream}'\n{config}"), &[])
    }

    pub fn start(directory: TempDir, config: &str, environment: &[(&str, &str)]) -> Self {
        let file = directory.path().join("plimsoll.toml");
        // One worker has one pool, and a known limit saves asking the upstream for it.
        let workers = if config.contains("workers") { "" } else { "workers = 1" };
        let limit = "[[models]]\nmatch = '*'\nmax_input_tokens = 9000000";
        std::fs::write(&file, format!("{workers}\n{config}\n{limit}")).unwrap();
        let log = directory.path().join("log");
        let mut child = plimsoll()
            .args(["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--config"])
            .arg(file)
            .envs(environment.iter().copied())
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut address = |label: &str| {
            let line = lines.find(|line| line.contains(label));
            let line = line.unwrap_or_else(|| panic!("{}", std::fs::read_to_string(&log).unwrap()));
            line.rsplit('/').next().unwrap().parse().unwrap()
        };
        Self { addr: address("listening on http"), admin: address("admin on http://"), directory, child }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.file("log")).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub async fn exit(&mut self) -> ExitStatus {
        until(async || self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap()
    }

    pub async fn chat(&self) -> Response<Bytes> {
        whole(send(self.addr, Request::post(CHAT), HELLO).await).await
    }

    /// The sum of the series whose line starts with this, after `plimsoll_`.
    pub async fn metric(&self, start: &str) -> f64 {
        let text = get(self.admin, "/metrics").await.into_body();
        let lines = str::from_utf8(&text).unwrap().lines().filter_map(|line| line.strip_prefix("plimsoll_"));
        lines
            .filter(|line| line.starts_with(start))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it hangs")
}

pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

pub async fn send(to: SocketAddr, request: Builder, body: impl Into<Bytes>) -> Response<Incoming> {
    let stream = TokioIo::new(TcpStream::connect(to).await.unwrap());
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.unwrap();
    tokio::spawn(connection);
    let mut request = request.body(Full::new(body.into())).unwrap();
    request.headers_mut().entry("host").or_insert(to.to_string().parse().unwrap());
    soon(sender.send_request(request)).await.unwrap()
}

pub async fn send_http2(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    body: &str,
) -> Response<Incoming> {
    let handshake = hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    let request = Request::post(format!("http://proxy{CHAT}")).body(Full::new(Bytes::from(body.to_owned())));
    soon(sender.send_request(request.unwrap())).await.unwrap()
}

pub async fn whole(response: Response<Incoming>) -> Response<Bytes> {
    let (head, body) = response.into_parts();
    Response::from_parts(head, soon(body.collect()).await.unwrap().to_bytes())
}

pub async fn get(to: SocketAddr, path: &str) -> Response<Bytes> {
    whole(send(to, Request::get(path), "").await).await
}

pub async fn next_data(body: &mut Incoming) -> Bytes {
    soon(body.frame()).await.unwrap().unwrap().into_data().unwrap()
}

#[track_caller]
pub fn assert_refused(response: &Response<Bytes>, status: u16, reason: &str) {
    assert_eq!(response.status(), status, "{response:?}");
    assert_eq!(response.headers()["x-plimsoll-reason"], reason);
    let envelope: serde_json::Value = serde_json::from_slice(response.body()).unwrap();
    assert!(envelope["error"]["message"].as_str().unwrap().contains("Plimsoll"), "{envelope}");
}

/// An upstream that answers every request with `ok`, and keeps it.
#[derive(Clone, Default)]
pub struct Recorder(Arc<Mutex<Vec<Request<Bytes>>>>);

impl Recorder {
    pub async fn listen() -> (Self, SocketAddr) {
        let (recorder, Wire { listener, addr }) = (Self::default(), Wire::listen().await);
        let serving = recorder.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(stream));
            }
        });
        (recorder, addr)
    }

    pub async fn serve(self, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        let service = service_fn(move |request: Request<Incoming>| {
            let seen = self.0.clone();
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect().await.unwrap().to_bytes();
                seen.lock().unwrap().push(Request::from_parts(head, body));
                Ok::<_, Infallible>(Response::new(Full::new(Bytes::from("ok"))))
            }
        });
        let _ =
            auto::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service).await;
    }

    pub fn take(&self) -> Vec<Request<Bytes>> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    #[track_caller]
    pub fn only(&self) -> Request<Bytes> {
        let [request] = self.take().try_into().unwrap();
        request
    }
}

/// An upstream whose every byte the test writes.
pub struct Wire {
    pub listener: TcpListener,
    pub addr: SocketAddr,
}

impl Wire {
    pub async fn listen() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self { addr: listener.local_addr().unwrap(), listener }
    }

    /// Takes a connection and a whole request, and writes these bytes.
    pub async fn answer(&self, bytes: &str) -> TcpStream {
        let (mut stream, _) = soon(self.listener.accept()).await.unwrap();
        stream.set_nodelay(true).unwrap();
        read_message(&mut stream).await;
        write(&mut stream, bytes).await;
        stream
    }

    /// Whether a connection is waiting to be taken.
    pub async fn has_caller(&self) -> bool {
        tokio::time::timeout(Duration::from_millis(200), self.listener.accept()).await.is_ok()
    }
}

/// Reads a head, and the body whose length it gives.
pub async fn read_message(stream: &mut TcpStream) -> String {
    let mut bytes = Vec::new();
    while !bytes.ends_with(b"\r\n\r\n") {
        bytes.push(soon(stream.read_u8()).await.unwrap());
    }
    let head = String::from_utf8(bytes).unwrap();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    soon(stream.read_exact(&mut body)).await.unwrap();
    head + &String::from_utf8_lossy(&body)
}

pub async fn write(stream: &mut TcpStream, bytes: impl AsRef<[u8]>) {
    soon(stream.write_all(bytes.as_ref())).await.unwrap();
}

/// A connection on which these bytes have been sent.
pub async fn open(to: SocketAddr, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut stream = TcpStream::connect(to).await.unwrap();
    write(&mut stream, bytes).await;
    stream
}

pub fn chat_head(length: usize) -> String {
    format!("POST {CHAT} HTTP/1.1\r\nhost: proxy\r\ncontent-length: {length}\r\n\r\n")
}

pub fn chunk(data: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("{:x}\r\n", data.as_ref().len()).as_bytes(), data.as_ref(), b"\r\n"].concat()
}

pub async fn assert_closed(stream: &mut TcpStream) {
    assert!(matches!(soon(stream.read(&mut [0])).await, Ok(0) | Err(_)));
}
