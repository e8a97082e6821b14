//! What operators see: the core's reports as Prometheus metrics and log lines.

mod metrics;
mod model_labels;
mod reporter;
mod zeros;

pub use metrics::Metrics;
pub use reporter::Reporter;
