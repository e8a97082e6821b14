//! Sends each request on its way: to `chat`, straight through, or back with a refusal.

use std::sync::Arc;

use http::header::EXPECT;
use http::request::Parts;
use http::{Method, Request, Response};
use hyper::body::Incoming;
use plimsoll_core::api::{Reason, Refusal};

use super::app::Snapshot;
use super::route::{self, Route};
use super::web::{self, Page};
use super::{App, relay};
use crate::body::upload;
use crate::chat::{self, RequestHead};
use crate::respond::{self, Body};
use crate::upstream::headers;

pub async fn handle(app: Arc<App>, request: Request<Incoming>) -> Response<Body> {
    let (head, incoming) = request.into_parts();
    let snapshot = app.snapshot.load_full();
    let page = Page::of(&snapshot.config, &head);
    let mut response = answer(&app, &snapshot, head, incoming).await;
    if let Some(page) = page {
        page.let_read(&mut response);
    }
    response
}

async fn answer(app: &App, snapshot: &Snapshot, mut head: Parts, mut incoming: Incoming) -> Response<Body> {
    // This comes first, because `Connection` can name any header for removal.
    let allowed = web::check(&snapshot.config, app.listen, &head);
    let upgrade = if head.method == Method::GET { headers::upgrade(&head.headers) } else { None };
    headers::remove_hop_by_hop(&mut head.headers);
    // hyper answers the expectation when the body is first read.
    let awaits_continue = head.headers.remove(EXPECT).is_some();
    let refuse = |api, refusal: Refusal, unread: Option<Incoming>| {
        tracing::info!(reason = <&str>::from(refusal.reason), "refused: {}", refusal.guidance);
        unread.into_iter().for_each(upload::discard);
        respond::refuse(&app.metrics, api, &refusal)
    };

    let Route { upstream, target, endpoint } = match allowed.and_then(|()| snapshot.routes.resolve(&head)) {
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
            let rule = snapshot.config.tenant_rule();
            let permit =
                app.buffer_limit.permit(rule.tenant(app.chat.store.secret(), &head.headers, target.query()));
            let body = match upload::read(permit, &snapshot.config, &head.headers, &mut incoming).await {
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
        _ => Box::pin(relay::relay(app, &upstream, target, head, incoming, upgrade)).await,
    }
}
