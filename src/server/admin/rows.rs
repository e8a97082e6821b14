//! Conversations as the admin port and `plimsoll status --json` give them.

use serde::{Deserialize, Serialize};

use crate::clock::now;
use plimsoll_core::clients::Client;
use plimsoll_core::conversation::{BreakerState, Conversation};

#[derive(Serialize, Deserialize)]
pub struct Listing {
    /// The latest first.
    pub conversations: Vec<Row>,
    /// How many there are, listed or not.
    pub total: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub id: String,
    pub api: String,
    pub client: Client,
    /// As the client gave it, so it may hold anything.
    pub model: String,
    /// Of the latest request, as sent or refused.
    pub input_tokens: u64,
    pub limit: Option<u64>,
    pub requests: u64,
    pub checkpoints: u64,
    pub breaker: BreakerState,
    /// Failed attempts in a row.
    pub failures: u32,
    pub last_failure: Option<String>,
    pub cooldown_seconds: u64,
    /// Whether the guard holds attempts back.
    pub guard: bool,
    /// What the cap has counted in the turn.
    pub compactions_in_turn: u32,
    pub idle_seconds: u64,
}

impl From<Conversation> for Row {
    fn from(Conversation { status, limits, last_seen, .. }: Conversation) -> Self {
        let breaker = limits.breaker;
        let now = now();
        Self {
            id: status.id.to_string(),
            api: <&str>::from(status.api).to_owned(),
            client: status.client,
            model: status.model.to_string(),
            input_tokens: status.tokens.0,
            limit: status.limit.map(|limit| limit.0),
            requests: status.requests,
            checkpoints: status.checkpoints,
            breaker: breaker.state(now),
            failures: breaker.failures,
            last_failure: breaker.last_failure.map(|cause| cause.to_string()),
            cooldown_seconds: breaker.cooldown_left(now).as_secs_f64().ceil() as u64,
            guard: limits.guard.is_some(),
            compactions_in_turn: limits.attempts_this_turn,
            idle_seconds: now.since(last_seen).as_secs(),
        }
    }
}
