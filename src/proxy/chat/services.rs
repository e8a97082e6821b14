//! What chat requests share, and its upkeep.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use strum::IntoEnumIterator;

use super::{attempt::Attempts, discovery::Discovery, rate::Rates};
use crate::{
    api::Reason,
    config::Config,
    metrics::Metrics,
    policy::{BreakerState, Cause, Hold, Step, Time},
    proxy::App,
    transcript::ItemCache,
};

/// How often a shared store is checked, or tried again.
const REJOIN_PERIOD: Duration = Duration::from_secs(1);
const SWEEP_PERIOD: Duration = Duration::from_mins(1);
/// A conversation that has been quiet for longer no longer counts in `plimsoll_breakers`.
const ACTIVE: Duration = Duration::from_hours(1);

pub struct Services {
    pub(super) cache: Arc<ItemCache>,
    pub(super) attempts: Attempts,
    pub(super) discovery: Discovery,
    pub(super) rates: Rates,
}

impl Services {
    pub fn new(config: &Config, metrics: &Metrics) -> Self {
        metrics.state_limit_bytes.set(gauge(config.state.max_bytes.as_u64()));
        start_at_zero(metrics);
        let cache = Arc::new(ItemCache::new(config.limits.max_memo.as_u64()));
        Self {
            cache,
            attempts: Attempts::default(),
            discovery: Discovery::default(),
            rates: Rates::default(),
        }
    }
}

/// The one place that reads the wall clock.
pub fn now() -> Time {
    Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub async fn upkeep(app: Arc<App>) {
    let sweep = async {
        loop {
            tokio::time::sleep(SWEEP_PERIOD.min(app.config().state.idle)).await;
            let app = app.clone();
            let _ =
                tokio::task::spawn_blocking(move || (app.state.expire(now()), app.chat.rates.sweep())).await;
        }
    };
    let rejoin = async {
        while app.state.health().store.is_some() {
            tokio::time::sleep(REJOIN_PERIOD).await;
            app.state.rejoin().await;
        }
    };
    tokio::join!(sweep, rejoin);
}

/// Brings the gauges that are read from state up to date, and renders all metrics.
pub fn render_metrics(app: &App) -> prometheus::Result<String> {
    let (metrics, health, now) = (&app.metrics, app.state.health(), now());
    metrics.state_bytes.set(gauge(health.bytes));
    let workers = app.workers.get().into_iter().flatten();
    metrics.tasks.set(gauge(workers.map(|worker| worker.metrics().num_alive_tasks()).sum::<usize>()));
    metrics.memo_bytes.set(gauge(app.chat.cache.bytes()));
    metrics.state_evictions.inc_by(health.evictions.saturating_sub(metrics.state_evictions.get()));
    if let Some((up, outages)) = health.store {
        metrics.store_up.with_label_values::<&str>(&[]).set(up.into());
        metrics.store_outages.inc_by(outages.saturating_sub(metrics.store_outages.get()));
    }
    let breakers = app.state.breakers(ACTIVE, now);
    for state in BreakerState::iter() {
        let count = breakers.iter().filter(|breaker| **breaker == state).count();
        metrics.breakers.with_label_values(&[<&str>::from(state)]).set(gauge(count));
    }
    metrics.render()
}

fn gauge(value: impl TryInto<i64>) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

/// Prometheus sees no increase in a series' first sample, and these events are rare.
fn start_at_zero(metrics: &Metrics) {
    let causes = Cause::iter().filter(|cause| *cause != Cause::ClientStayedOver).map(<&str>::from);
    causes
        .chain(["success", "aborted"])
        .for_each(|outcome| drop(metrics.attempts.with_label_values(&["summary", outcome])));
    for outcome in ["success", Cause::ClientStayedOver.into()] {
        metrics.attempts.with_label_values(&["signal", outcome]);
    }
    for outcome in ["success", "failure", "aborted"] {
        metrics.probes.with_label_values(&[outcome]);
        metrics.attempt_duration.with_label_values(&[outcome]);
    }
    for labels in [
        ["overflow", "retried"],
        ["overflow", "returned"],
        ["bound_thinking", "retried"],
        ["bound_thinking", "returned"],
    ] {
        metrics.provider_errors.with_label_values(&labels);
    }
    for (counters, labels) in [
        (&metrics.compaction_steps, Step::iter().map(<&str>::from).collect()),
        (&metrics.holds, Hold::iter().map(<&str>::from).collect()),
        (&metrics.refusals, Reason::iter().map(<&str>::from).collect()),
        (&metrics.breaker_transitions, vec!["open", "closed"]),
        (&metrics.spent_tokens, vec!["input", "output"]),
        (&metrics.count_calls, vec!["success", "failure"]),
        (&metrics.observed, vec!["compact", "reject"]),
        (&metrics.passthrough, vec!["other_path", "unparsed", "upgrade"]),
        (&metrics.reloads, vec!["success", "failure"]),
    ] {
        labels.into_iter().for_each(|label: &str| drop(counters.with_label_values(&[label])));
    }
}
