//! One provider or server, and requests to it.

use std::future::poll_fn;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, UPGRADE};
use http::uri::PathAndQuery;
use http::{HeaderMap, Method, Request, Response, StatusCode, Version};
use http_body_util::{Either, Full};
use hyper::body::Incoming;

use super::connect::Connector;
use super::error::Reporter;
use super::idle_timeout::IdleTimeout;
use super::loops::LoopDetector;
use super::pool::{self, Failure, Link, Outgoing};
use super::{UpstreamBody, UpstreamError, headers, path};
use crate::config::{BaseUrl, Config, Overrides};
use crate::telemetry::Metrics;

pub struct Upstream {
    /// Its name in the configuration, its provider's for a built-in route, or `default`.
    pub name: Arc<str>,
    pub url: BaseUrl,
    pub overrides: Overrides,
    connector: Connector,
    idle: Duration,
    loops: LoopDetector,
    reporter: Arc<Reporter>,
}

/// A request for [`Upstream::send`].
pub fn request<B>(method: Method, target: PathAndQuery, headers: HeaderMap, body: B) -> Request<B> {
    let mut request = Request::new(body);
    *request.method_mut() = method;
    *request.uri_mut() = target.into();
    *request.headers_mut() = headers;
    request
}

impl Upstream {
    pub fn new(
        name: &str,
        url: BaseUrl,
        ca_file: Option<&Path>,
        overrides: Overrides,
        config: &Config,
        metrics: &Metrics,
    ) -> anyhow::Result<Arc<Self>> {
        let name: Arc<str> = name.into();
        let ca_files = config.ca_file.as_deref().into_iter().chain(ca_file);
        Ok(Arc::new(Self {
            connector: Connector::new(&url, ca_files, config.timeouts.connect)?,
            reporter: Arc::new(Reporter::new(name.clone(), &url, metrics)),
            idle: config.timeouts.idle,
            loops: LoopDetector::new().map_err(anyhow::Error::msg)?,
            name,
            url,
            overrides,
        }))
    }

    /// The host's name, without a port.
    pub fn host(&self) -> &str {
        self.url.authority.host()
    }

    /// Where a path that a client would use, such as `/v1/models` or `/props`, is on this upstream.
    pub fn path(&self, path: &str) -> String {
        path::join(&self.url.path, path).concat()
    }

    /// Whether a request with these headers has already been sent to this upstream, and has come back.
    pub fn has_sent(&self, headers: &HeaderMap) -> bool {
        self.loops.has_marked(headers)
    }

    /// Sends a request whose URI is a path on the upstream, and waits for the response's head, from
    /// which hop-by-hop headers are gone. Dropping the future or the body cancels the request.
    pub async fn send(&self, mut request: Request<Bytes>) -> Result<Response<UpstreamBody>, UpstreamError> {
        request.headers_mut().remove(CONTENT_LENGTH);
        let body = request.body().clone();
        self.exchange(request.map(|body| Either::Left(Full::new(body))), &body).await
    }

    /// Like [`Self::send`], for a body that is passed on as it arrives.
    pub async fn stream(&self, request: Request<Incoming>) -> Result<Response<UpstreamBody>, UpstreamError> {
        self.exchange(request.map(Either::Right), &[]).await
    }

    async fn exchange(
        &self,
        mut request: Request<Outgoing>,
        body: &[u8],
    ) -> Result<Response<UpstreamBody>, UpstreamError> {
        let _in_flight = self.loops.track(&mut request, body);
        let mut idle_timeout = IdleTimeout::new(self.idle);
        let (mut response, link) = tokio::select! {
            biased;
            answered = self.deliver(request) => answered?,
            () = poll_fn(|context| idle_timeout.poll(context)) => return Err(self.reporter.stalled(self.idle)),
        };
        let switched = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        let protocol = if switched { headers::upgrade(response.headers()) } else { None };
        headers::remove_hop_by_hop(response.headers_mut());
        if let Some(protocol) = protocol {
            headers::set_upgrade(response.headers_mut(), protocol);
        }
        // Answering in an upstream's HTTP/1.0 would leave the client no way to tell a cut from the end.
        *response.version_mut() = Version::HTTP_11;
        Ok(response.map(|body| UpstreamBody::new(body, link, idle_timeout, self.reporter.clone())))
    }

    /// Moves on from a pooled connection only if the upstream cannot have acted on the request.
    async fn deliver(
        &self,
        mut request: Request<Outgoing>,
    ) -> Result<(Response<Incoming>, Link), UpstreamError> {
        let upgrade = request.headers().contains_key(UPGRADE);
        loop {
            let pooled = if upgrade { None } else { pool::take(self.connector.key) };
            let reused = pooled.is_some();
            let mut link = match pooled {
                Some(link) => link,
                // Boxed: a TLS handshake's state is larger than all else that a request holds.
                None => Box::pin(self.connector.connect(!upgrade, &self.reporter)).await?,
            };
            match link.send(request, &self.connector).await {
                Ok(response) => return Ok((response, link)),
                Err(Failure { unsent: Some(unsent), .. }) if reused => request = *unsent,
                Err(Failure { error, .. }) => return Err(self.reporter.unanswered(&error)),
            }
        }
    }
}
