//! Sends each request on its way: to `chat`, straight through, or back with a refusal.

use std::sync::Arc;

use bytes::Bytes;
use http::header::EXPECT;
use http::uri::PathAndQuery;
use http::{HeaderMap, Method, Request, Response};
use hyper::body::Incoming;

use super::app::Snapshot;
use super::route::{self, Route};
use super::upstream::{self, Upstream};
use super::{App, Body, chat, headers, relay, respond, upload};
use crate::api::{Api, Endpoint, Reason, Refusal};
use crate::config::{Config, KnownLimits};

/// A POST to a chat endpoint, apart from its body.
#[derive(Clone)]
pub struct RequestHead {
    /// The configuration as it was when the request arrived.
    pub(super) snapshot: Arc<Snapshot>,
    pub endpoint: Endpoint,
    pub upstream: Arc<Upstream>,
    /// The path on the upstream, and the client's query.
    pub target: PathAndQuery,
    /// The end-to-end headers. [`Upstream::send`] replaces the host and the length.
    pub headers: HeaderMap,
}

impl RequestHead {
    pub fn config(&self) -> &Config {
        &self.snapshot.config
    }

    pub fn known_limits(&self, model: &str) -> KnownLimits {
        self.config().known_limits(&self.endpoint, self.upstream.host(), model)
    }

    /// The client's request with this body, ready for [`Upstream::send`].
    pub fn request(&self, body: Bytes) -> Request<Bytes> {
        upstream::request(Method::POST, self.target.clone(), self.headers.clone(), body)
    }
}

pub async fn handle(app: Arc<App>, request: Request<Incoming>) -> Response<Body> {
    let (mut head, mut incoming) = request.into_parts();
    let upgrade = if head.method == Method::GET { headers::upgrade(&head.headers) } else { None };
    headers::remove_hop_by_hop(&mut head.headers);
    // hyper answers the expectation when the body is first read.
    let awaits_continue = head.headers.remove(EXPECT).is_some();
    let refuse = |api, refusal: Refusal, unread: Option<Incoming>| {
        tracing::info!(reason = <&str>::from(refusal.reason), "refused: {}", refusal.guidance);
        unread.into_iter().for_each(upload::discard);
        respond::refuse(&app, api, &refusal)
    };

    let snapshot = app.snapshot.load_full();
    let Route { upstream, target, endpoint } = match snapshot.routes.resolve(&head) {
        Ok(route) => route,
        Err(refusal) => {
            return refuse(route::likely_api(&head), refusal, (!awaits_continue).then_some(incoming));
        }
    };

    match endpoint {
        Some(endpoint) if head.method == Method::POST => {
            if let Err(refusal) = upload::check_length(&incoming, &snapshot.config) {
                return refuse(endpoint.api, refusal, (!awaits_continue).then_some(incoming));
            }
            let body =
                match upload::read(&app.buffer_limit, &snapshot.config, &head.headers, &mut incoming).await {
                    Ok(body) => body,
                    Err(refusal) => return refuse(endpoint.api, refusal, Some(incoming)),
                };
            let call = RequestHead { snapshot, endpoint, upstream, target, headers: head.headers };
            chat::handle(app, call, body).await
        }
        Some(Endpoint { api: Api::Responses, .. }) if upgrade.is_some() => {
            let guidance = "Responses over a WebSocket cannot be counted. Use HTTP.";
            respond::refuse(&app, Api::Responses, &Refusal::new(Reason::WebsocketUnsupported, guidance))
        }
        _ => Box::pin(relay::relay(&app, &upstream, target, head, incoming, upgrade)).await,
    }
}
