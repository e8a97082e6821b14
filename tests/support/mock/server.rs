//! Connections, and the requests that are held.

use http_body_util::BodyExt;
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use tokio::{net::TcpListener, task::JoinSet};

use super::{
    Shared, control, discovery, provider,
    record::{Kind, Seen},
    reply::{Body, Reply},
    route::Route,
    settings::{Encoding, Health, Settings, Summariser},
    update,
};

pub async fn serve(listener: TcpListener, shared: Shared) {
    // The connection tasks are owned here, so that stopping the server closes its connections.
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        stream.set_nodelay(true).ok();
        let shared = shared.clone();
        connections.spawn(async move {
            let service = service_fn(|request| handle(request, shared.clone()));
            auto::Builder::new(TokioExecutor::new())
                .serve_connection(TokioIo::new(stream), service)
                .await
                .ok();
        });
        while connections.try_join_next().is_some() {}
    }
}

async fn handle(request: http::Request<Incoming>, shared: Shared) -> hyper::Result<http::Response<Body>> {
    let (head, body) = request.into_parts();
    let raw = body.collect().await?.to_bytes();
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str()).to_owned();
    if let Some(command) = path.strip_prefix("/mock/") {
        return Ok(update(&shared, |state| control::obey(command, &raw, state)).into_response());
    }

    let route = Route::of(&path).filter(|_| head.method == http::Method::POST);
    let kind = match &route {
        None => Kind::Other,
        Some(route) if route.counting => Kind::Count,
        Some(_) if head.headers.get("x-plimsoll-purpose").is_some_and(|purpose| purpose == "summary") => {
            Kind::Summary
        }
        Some(_) => Kind::Chat,
    };
    let body = Encoding::decode(&head.headers, &raw);
    let mut seen = Seen { kind, method: head.method, path, headers: head.headers, raw, body, tokens: 0 };
    let settings = shared.borrow().settings.clone();
    let read = route.map(|route| provider::Request::read(route, &seen, &settings));
    seen.tokens = read.as_ref().map_or(0, provider::Request::tokens);
    update(&shared, |state| state.record.arrive(seen.clone(), settings.remember));

    hold(&shared, kind).await;
    let reply: Reply = update(&shared, |state| {
        state.record.stats.summaries_answered += u64::from(kind == Kind::Summary);
        if let Some(queued) = state.queued.pop_front_if(|_| kind == Kind::Chat) {
            return queued;
        }
        let reply = match read {
            Some(request) => request.answer(&seen, state),
            None => discovery::answer(&seen, &state.settings),
        };
        match state
            .settings
            .compress
            .filter(|encoding| seen.header("accept-encoding").contains(encoding.name()))
        {
            Some(encoding) => reply.compressed(encoding),
            None => reply,
        }
    });
    Ok(reply.into_response())
}

async fn hold(shared: &Shared, kind: Kind) {
    /// hyper drops a request's future when its sender goes away.
    struct Cancelled<'a>(&'a Shared);
    impl Drop for Cancelled<'_> {
        fn drop(&mut self) {
            update(self.0, |state| state.record.stats.cancelled += 1);
        }
    }

    let held = |settings: &Settings| match kind {
        Kind::Chat => settings.hold_chat,
        Kind::Summary => settings.summariser == Summariser::Hang,
        Kind::Other => settings.discovery_health == Health::Hanging,
        Kind::Count => false,
    };
    let cancelled = Cancelled(shared);
    shared.subscribe().wait_for(|state| !held(&state.settings)).await.ok();
    std::mem::forget(cancelled);
}
