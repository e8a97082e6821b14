//! Responses that the proxy writes itself.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use plimsoll_core::api::{Api, Refusal};

use crate::telemetry::Metrics;
use crate::upstream::UpstreamError;

/// The body of a response to a client. An error cuts the connection, so that a partial answer
/// never looks whole.
pub type Body = UnsyncBoxBody<Bytes, UpstreamError>;

pub fn full(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}

pub fn whole(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response<Body> {
    let mut response = Response::new(full(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// Counts a refusal, and renders it in the API's own envelope.
pub fn refuse(metrics: &Metrics, api: Api, refusal: &Refusal) -> Response<Body> {
    metrics.refusals.with_label_values(&[<&str>::from(refusal.reason)]).inc();
    refusal.response(api).map(full)
}
