//! Two replicas that share a real Valkey. `tests/ops/run replicas` installs it and runs these.

#[path = "../proxy/shapes.rs"]
#[allow(dead_code, reason = "only its clients are used here")]
mod shapes;
#[path = "../support/mod.rs"]
mod support;

mod contents;
mod faults;
mod pair;
mod sharing;
mod stored_keys;
mod upgrade;
mod valkey;
