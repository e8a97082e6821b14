//! The state machine against a simulated provider, on a clock that the tests advance.

mod agent;
mod allowance;
mod breaker;
mod cap_and_guard;
mod economy;
mod identity;
mod limits;
mod loops;
mod mechanical;
mod outages;
mod pieces;
mod promises;
mod provider;
mod quota;
mod random_walk;
mod signals;
mod trial;
mod world;
