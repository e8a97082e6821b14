//! The state machine against a simulated provider, on a clock that the tests advance.

mod agent;
mod breaker;
mod cap_and_guard;
mod promises;
mod provider;
mod quota;
mod random_walk;
mod signals;
mod world;
