//! The metrics that every request moves. Each series is looked up once, when it is first used.

use std::sync::OnceLock;

use prometheus::{
    Histogram, IntCounter,
    core::{MetricVec, MetricVecBuilder},
};
use strum::EnumCount;

use plimsoll_core::exchange::Outcome;

#[derive(Clone, Copy, strum::IntoStaticStr, strum::EnumCount)]
pub enum StatusClass {
    #[strum(serialize = "2xx")]
    Success,
    #[strum(serialize = "3xx")]
    Redirect,
    #[strum(serialize = "429")]
    RateLimit,
    #[strum(serialize = "4xx")]
    ClientError,
    #[strum(serialize = "5xx")]
    ServerError,
}

impl StatusClass {
    pub fn of(status: u16) -> Self {
        match status {
            ..300 => Self::Success,
            300..400 => Self::Redirect,
            429 => Self::RateLimit,
            400..500 => Self::ClientError,
            _ => Self::ServerError,
        }
    }
}

/// The series of one model on one upstream and API.
#[derive(Default)]
pub struct Series {
    pub added_latency: [Kept<Histogram>; 2],
    pub upstream_latency: Kept<Histogram>,
    pub upstream_responses: [Kept<IntCounter>; StatusClass::COUNT],
    pub count_ratio: [Kept<Histogram>; 2],
    /// Until the model's name has become a label, and from then on.
    pub as_other: ByModel,
    pub as_named: ByModel,
}

#[derive(Default)]
pub struct ByModel {
    pub requests: [Kept<IntCounter>; Outcome::COUNT],
    pub window_fill: Kept<Histogram>,
    pub input_tokens: Kept<IntCounter>,
    pub cached_tokens: Kept<IntCounter>,
}

pub struct Kept<M>(OnceLock<M>);

impl<M> Default for Kept<M> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<M> Kept<M> {
    /// The labels must be the same at each call.
    pub fn of(&self, family: &MetricVec<impl MetricVecBuilder<M = M>>, labels: &[&str]) -> &M {
        self.0.get_or_init(|| family.with_label_values(labels))
    }
}
