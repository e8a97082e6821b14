//! Tests that need a real Prometheus or Valkey. `tests/ops/run` installs both and runs these.

mod monitoring;
mod replicas;
#[path = "../support/mod.rs"]
mod support;
