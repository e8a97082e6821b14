//! What happens to chat requests, between a simulated client and the strict mock provider.

mod attempts;
mod bad_input;
mod breaker;
mod clients;
mod counting;
mod discovery;
mod faults;
mod guard_and_cap;
mod isolation;
mod kept;
mod ladder;
mod marathon;
mod metrics;
mod modes;
mod overflow;
mod properties;
mod random_walk;
mod rate_limits;
mod secrets;
mod signals;
mod strictness;
mod summary_call;
mod thinking;
mod transparency;
mod wire_format;
