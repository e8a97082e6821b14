//! Two replicas that share a real Valkey. `tests/ops/run replicas` installs it and runs these.

mod contents;
mod cost;
mod damage;
mod faults;
mod pair;
mod sharing;
mod stored_keys;
mod upgrade;
mod valkey;
