//! An upstream that answers `ok` to every request, over HTTP/1.1 or HTTP/2, and keeps the requests.

use std::{
    convert::Infallible,
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use tokio::io::{AsyncRead, AsyncWrite};

use super::wire::Wire;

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
