//! The admin port: metrics and probes for anyone, and conversations for this machine's own user.

mod rows;

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;

use http::header::HOST;
use http::uri::Authority;
use http::{HeaderMap, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde::Serialize;
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;

pub use rows::{Listing, Row};

use plimsoll_core::conversation::Conversation;

use super::{App, connections};
use crate::chat;
use crate::clock::now;
use crate::respond::{self, Body};

/// More than anyone reads, and few enough to answer at once.
const MOST_LISTED: usize = 1000;
/// A browser sends the first; a proxy on this machine, which relays for others, one of the rest.
const NOT_FIRST_HAND: [&str; 5] = ["origin", "forwarded", "via", "x-forwarded-for", "x-forwarded-proto"];

pub(super) async fn serve(listener: TcpListener, app: Arc<App>) {
    loop {
        let (stream, peer) = connections::next_connection(&listener).await;
        let app = app.clone();
        let service = service_fn(move |request| {
            let answer = answer(app.clone(), peer.ip(), request);
            async move {
                let failed =
                    |error: anyhow::Error| text(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string());
                Ok::<_, Infallible>(answer.await.unwrap_or_else(failed))
            }
        });
        tokio::spawn(
            http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service),
        );
    }
}

/// Metrics and listings pass over every record, so they leave this thread, which also accepts clients.
async fn answer(app: Arc<App>, peer: IpAddr, request: Request<Incoming>) -> anyhow::Result<Response<Body>> {
    let path: Vec<&str> = request.uri().path().split('/').skip(1).collect();
    let reads = matches!(*request.method(), Method::GET | Method::HEAD);
    Ok(match path.as_slice() {
        ["metrics"] if reads => {
            let metrics = spawn_blocking(move || chat::render_metrics(&app.chat, app.tasks())).await??;
            respond::whole(StatusCode::OK, prometheus::TEXT_FORMAT, metrics)
        }
        ["readyz"] if reads && app.leaving.is_cancelled() => {
            text(StatusCode::SERVICE_UNAVAILABLE, "shutting down")
        }
        ["healthz" | "readyz"] if reads => text(StatusCode::OK, "ok"),
        ["conversations", ..] if !is_local(peer, request.headers()) => {
            text(StatusCode::FORBIDDEN, "Conversations are served only on loopback, and not to web pages.")
        }
        ["conversations"] if reads => {
            let (latest, total) =
                spawn_blocking(move || app.chat.store.memory.conversations(MOST_LISTED)).await?;
            json(&Listing { conversations: latest.into_iter().map(Row::from).collect(), total })?
        }
        ["conversations", id] if reads => {
            one(id.parse().ok().and_then(|id| app.chat.store.memory.conversation(id)))?
        }
        ["conversations", id, "reset"] if request.method() == Method::POST => {
            let Ok(id) = id.parse() else { return Ok(one(None)?) };
            one(app.chat.store.reset(id, now()).await)?
        }
        _ => text(
            StatusCode::NOT_FOUND,
            "This is Plimsoll's admin port: /metrics, /healthz, /readyz, /conversations.",
        ),
    })
}

/// A web page can reach loopback too, directly or by pointing its own host's name there.
fn is_local(peer: IpAddr, headers: &HeaderMap) -> bool {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let names_loopback = |host: &str| {
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    peer.to_canonical().is_loopback()
        && host.is_some_and(|host| names_loopback(host.host()))
        && headers.get("sec-fetch-site").is_none_or(|site| site == "none")
        && !NOT_FIRST_HAND.into_iter().any(|name| headers.contains_key(name))
}

fn one(conversation: Option<Conversation>) -> serde_json::Result<Response<Body>> {
    let missing =
        "No conversation here has that id. `plimsoll status` lists those that this replica has served.";
    conversation.map_or_else(|| Ok(text(StatusCode::NOT_FOUND, missing)), |found| json(&Row::from(found)))
}

fn json(value: &impl Serialize) -> serde_json::Result<Response<Body>> {
    Ok(respond::whole(StatusCode::OK, "application/json", serde_json::to_vec(value)?))
}

fn text(status: StatusCode, line: &str) -> Response<Body> {
    respond::whole(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_peer_is_local_whatever_host_it_names() {
        let headers = HeaderMap::from_iter([(HOST, "[::1]:7576".parse().unwrap())]);
        for (peer, local) in
            [("127.0.0.1", true), ("::1", true), ("::ffff:127.0.0.1", true), ("192.0.2.1", false)]
        {
            assert_eq!(is_local(peer.parse().unwrap(), &headers), local, "{peer}");
        }
    }
}
