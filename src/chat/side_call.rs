//! Calls that the proxy makes beside a client's request: to the same upstream, with the caller's
//! credentials, query and routing headers.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Limited};

use plimsoll_core::{
    Tokens, api,
    conversation::Cause,
    exchange::{CountCall, Fault, SummaryCall, SummaryReader},
};

use super::{RequestHead, head::BODY_HEADERS};
use crate::{body::decode::Decoder, offload::offload, upstream};

/// Counting a million tokens takes a provider a few seconds.
const COUNT_TIMEOUT: Duration = Duration::from_secs(10);
/// OpenRouter's list of models, the largest answer, is about 2 MB.
const MAX_ANSWER: usize = 16 << 20;
/// These headers belong to the client's own exchange. A reused idempotency key would replay its answer.
const OWN_HEADERS: [&str; 4] = ["accept", "accept-encoding", "idempotency-key", "x-plimsoll-mode"];

/// A POST of JSON if there is a body, else a GET. `streams` asks for server-sent events.
pub fn request(
    head: &RequestHead,
    purpose: &'static str,
    path: &str,
    body: Option<Vec<u8>>,
    streams: bool,
) -> Option<Request<Bytes>> {
    let pairs = head.target.query().into_iter().flat_map(|query| query.split('&'));
    let sse = if streams { head.endpoint.api.format().stream_query } else { None };
    let query: Vec<_> = pairs.filter(|pair| !pair.starts_with("alt=")).chain(sse).collect();
    let target = if query.is_empty() { path.to_owned() } else { format!("{path}?{}", query.join("&")) };
    let mut headers = head.headers.clone();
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
    head: &RequestHead,
    request: Request<Bytes>,
    timeout: Duration,
) -> Option<(StatusCode, Bytes)> {
    let exchange = async {
        let (parts, body) = head.upstream.send(request).await.ok()?.into_parts();
        Some((parts.status, Limited::new(body, MAX_ANSWER).collect().await.ok()?.to_bytes()))
    };
    tokio::time::timeout(timeout, exchange).await.ok()?
}

/// The provider's own count of a request.
pub async fn count(head: &RequestHead, call: CountCall) -> Option<Tokens> {
    let path = head.target.path().to_owned();
    let (path, body) = offload(move || call.path_and_body(&path)).await?;
    let (status, body) =
        fetch(head, request(head, "count", &path, Some(body), false)?, COUNT_TIMEOUT).await?;
    if status.is_success() { api::counted_tokens(&body) } else { None }
}

/// Makes a summary call, and reads as much of its answer as the core wants.
pub async fn summarise(head: &RequestHead, mut call: SummaryCall) -> Result<Box<SummaryReader>, Fault> {
    let path = head.endpoint.api.dialect().streaming_path(&head.endpoint, head.target.path(), &call.model);
    let request = request(head, "summary", &path, Some(std::mem::take(&mut call.body)), true)
        .ok_or(Fault::Failure(Cause::Connection))?;
    let (parts, mut body) = head
        .upstream
        .send(request)
        .await
        .map_err(|error| {
            if error.is_ours { Fault::Passing(Cause::Connection) } else { Fault::Failure(Cause::Connection) }
        })?
        .into_parts();
    let status = parts.status.as_u16();
    let mut decoder =
        Decoder::for_response(&parts.headers).map_err(|_| Fault::Failure(Cause::Status(status)))?;
    let mut reader = Box::new(call.reader(status, &parts.headers));
    while reader.wants_more() {
        let frame = body.frame().await.transpose().map_err(|_| Fault::Failure(Cause::Connection))?;
        let is_last = frame.is_none();
        let chunk = frame.and_then(|frame| frame.into_data().ok()).unwrap_or_default();
        reader.push(
            Decoder::push_through(&mut decoder, &chunk).map_err(|_| Fault::Failure(Cause::CutOff))?,
            is_last,
        );
    }
    Ok(reader)
}
