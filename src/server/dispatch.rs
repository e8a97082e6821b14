//! Sends each request on its way: to `chat`, straight through, or back with a refusal.

use std::sync::Arc;

use http::header::EXPECT;
use http::{Method, Request, Response};
use hyper::body::Incoming;
use plimsoll_core::api::{Reason, Refusal};

use super::route::{self, Route};
use super::{App, relay};
use crate::body::upload;
use crate::chat::{self, RequestHead};
use crate::respond::{self, Body};
use crate::upstream::headers;

pub async fn handle(app: Arc<App>, request: Request<Incoming>) -> Response<Body> {
    let (mut head, mut incoming) = request.into_parts();
    let upgrade = if head.method == Method::GET { headers::upgrade(&head.headers) } else { None };
    headers::remove_hop_by_hop(&mut head.headers);
    // hyper answers the expectation when the body is first read.
    let awaits_continue = head.headers.remove(EXPECT).is_some();
    let refuse = |api, refusal: Refusal, unread: Option<Incoming>| {
        tracing::info!(reason = <&str>::from(refusal.reason), "refused: {}", refusal.guidance);
        unread.into_iter().for_each(upload::discard);
        respond::refuse(&app.metrics, api, &refusal)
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
            let profiles = snapshot.profiles.clone();
            let head = RequestHead { profiles, endpoint, upstream, target, headers: head.headers };
            chat::handle(app.chat.clone(), head, body).await
        }
        Some(endpoint) if upgrade.is_some() && endpoint.api.format().has_websocket => {
            let guidance = "Responses over a WebSocket cannot be counted. Use HTTP.";
            respond::refuse(&app.metrics, endpoint.api, &Refusal::new(Reason::WebsocketUnsupported, guidance))
        }
        _ => Box::pin(relay::relay(&app, &upstream, target, head, incoming, upgrade)).await,
    }
}
