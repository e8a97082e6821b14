//! Calls that the proxy makes beside a client's request: to the same upstream, with the caller's
//! credentials, query and routing headers.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Limited};

use super::job::{BODY_HEADERS, Job};
use crate::{
    api,
    compact::Rewrite,
    count::anchor::is_plausible,
    proxy::{RequestHead, offload::offload, upstream},
};

/// Counting a million tokens takes a provider a few seconds.
const COUNT_TIMEOUT: Duration = Duration::from_secs(10);
/// OpenRouter's list of models, the largest answer, is about 2 MB.
const MAX_ANSWER: usize = 16 << 20;
/// They belong to the client's own exchange. A reused idempotency key would replay its answer.
const OWN_HEADERS: [&str; 4] = ["accept", "accept-encoding", "idempotency-key", "x-plimsoll-mode"];

/// A POST of JSON if there is a body, else a GET. `streams` asks Gemini for server-sent events.
pub fn request(
    call: &RequestHead,
    purpose: &'static str,
    path: &str,
    body: Option<Vec<u8>>,
    streams: bool,
) -> Option<Request<Bytes>> {
    let pairs = call.target.query().into_iter().flat_map(|query| query.split('&'));
    let sse = (streams && call.endpoint.api == api::Api::Gemini).then_some("alt=sse");
    let query: Vec<_> = pairs.filter(|pair| !pair.starts_with("alt=")).chain(sse).collect();
    let target = if query.is_empty() { path.to_owned() } else { format!("{path}?{}", query.join("&")) };
    let mut headers = call.headers.clone();
    for name in BODY_HEADERS.into_iter().chain(OWN_HEADERS) {
        headers.remove(name);
    }
    headers.insert("x-plimsoll-purpose", HeaderValue::from_static(purpose));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let method = if body.is_some() { Method::POST } else { Method::GET };
    Some(upstream::request(method, target.parse().ok()?, headers, body.unwrap_or_default().into()))
}

/// The status and whole body of the answer. None if there was none in time.
pub async fn fetch(
    call: &RequestHead,
    request: Request<Bytes>,
    timeout: Duration,
) -> Option<(StatusCode, Bytes)> {
    let exchange = async {
        let (head, body) = call.upstream.send(request).await.ok()?.into_parts();
        Some((head.status, Limited::new(body, MAX_ANSWER).collect().await.ok()?.to_bytes()))
    };
    tokio::time::timeout(timeout, exchange).await.ok()?
}

/// The provider's own count of a rewrite, where it offers one.
pub async fn count(job: &std::sync::Arc<Job>, rewrite: &Rewrite) -> Option<u64> {
    let (owned, ours, rewrite) = (job.clone(), rewrite.estimated, rewrite.clone());
    let request = offload(move || {
        let (call, transcript) = (&owned.call, &owned.transcript);
        let history = rewrite.history(transcript);
        let path = call.target.path().trim_end_matches('/');
        let (path, body) = call.endpoint.api.dialect().count_call(
            path,
            &call.endpoint,
            &transcript.fields_with(history.as_deref()),
        )?;
        request(call, "count", &path, Some(body), false)
    });
    let answer = fetch(&job.call, request.await?, COUNT_TIMEOUT).await;
    let tokens =
        answer.filter(|(status, _)| status.is_success()).and_then(|(_, body)| api::counted_tokens(&body));
    let tokens = tokens.filter(|tokens| is_plausible(ours, *tokens));
    job.app
        .metrics
        .count_calls
        .with_label_values(&[if tokens.is_some() { "success" } else { "failure" }])
        .inc();
    tokens
}
