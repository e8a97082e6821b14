//! What the proxy did while the command ran.

use prometheus::IntCounterVec;
use prometheus::core::Collector;

use crate::telemetry::Metrics;

pub fn summary(metrics: &Metrics) -> String {
    let requests = total(&metrics.requests, None);
    let failed = total(&metrics.upstream_errors, None);
    if requests + failed + total(&metrics.refusals, None) + total(&metrics.passthrough, None) == 0 {
        return "plimsoll: 0 requests came through the proxy".to_owned();
    }
    let mut parts = vec![
        counted(requests, "request"),
        counted(metrics.checkpoints.get(), "compaction"),
        counted(metrics.saved_tokens.get(), "token") + " saved",
    ];
    let signals = total(&metrics.requests, Some("signalled"));
    let extras = [
        (total(&metrics.spent_tokens, None), "token", " spent on summaries"),
        (signals, "signal", " to the client to compact"),
        (total(&metrics.requests, Some("rejected")), "request", " refused"),
        (total(&metrics.refusals, Some("unknown_route")), "request", " with no known provider"),
        (failed, "upstream error", ""),
    ];
    let extras = extras.into_iter().filter(|(count, ..)| *count > 0);
    parts.extend(extras.map(|(count, noun, rest)| counted(count, noun) + rest));
    format!("plimsoll: {}", parts.join(", "))
}

/// The sum of all series, or of those with a label of this value.
fn total(counters: &IntCounterVec, value: Option<&str>) -> u64 {
    let families = counters.collect();
    let series = families.iter().flat_map(|family| family.get_metric());
    let chosen = series
        .filter(|one| value.is_none_or(|value| one.get_label().iter().any(|label| label.value() == value)));
    chosen.map(|one| one.get_counter().get_value() as u64).sum()
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
