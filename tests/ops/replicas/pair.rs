//! Two replicas, their store and their provider.

use std::time::Duration;

use tokio::task::JoinHandle;

use super::valkey::Valkey;
pub use crate::support::sizes::{BLOCKING, LIMIT, OVER_THRESHOLD, REFUSE_PAST_CAP, REFUSE_WHEN_OPEN};
use crate::support::*;

/// A long time-out, so that a busy machine is not mistaken for a slow store.
pub const PATIENT: &str = "state.timeout = '10s'\n";

pub struct Pair {
    /// The provider, and replica 0.
    pub rig: Rig,
    pub second: Proxy,
    pub store: Valkey,
    config: String,
}

impl Pair {
    /// `config` must use dotted keys.
    pub async fn start(config: &str) -> Self {
        let pair = Self::on(Valkey::running().await, &format!("{PATIENT}{config}")).await;
        pair.until_store_is(true).await;
        pair
    }

    /// Each attempt is one call, and only a summary can compact.
    pub async fn on(store: Valkey, config: &str) -> Self {
        let config = format!(
            "state.url = '{}'\ncompaction.strategy = 'summarize'\ncompaction.model = 'summariser'\n{config}\n\
             [[models]]\nmatch = 'summariser'\nmax_input_tokens = 1000000{}",
            store.url(),
            rig::limit(LIMIT)
        );
        let settings = Settings { summary_window: Some(1_000_000), ..Settings::window(LIMIT) };
        let rig = Rig::with(settings, &config).await;
        Self { second: Proxy::start(&rig.mock.url(), &config).await, rig, store, config }
    }

    pub fn mock(&self) -> &Mock {
        &self.rig.mock
    }

    pub fn summaries(&self) -> u64 {
        self.mock().stats().summaries
    }

    /// Replica 0 for an even `turn`, and replica 1 for an odd one.
    pub fn replica(&self, turn: u64) -> &Proxy {
        if turn.is_multiple_of(2) { &self.rig.proxy } else { &self.second }
    }

    /// Starts another replica, with nothing in its memory.
    pub async fn newcomer(&self) -> Proxy {
        Proxy::start(&self.mock().url(), &self.config).await
    }

    pub async fn total(&self, name: &str, labels: &[&str]) -> f64 {
        self.replica(0).metric(name, labels).await + self.replica(1).metric(name, labels).await
    }

    pub async fn until_store_is(&self, up: bool) {
        let agreed =
            async || (self.total("plimsoll_store_up", &[]).await == 2.0 * f64::from(up)).then_some(());
        eventually("both replicas to report on the store", agreed).await;
    }

    /// An Anthropic conversation with bound thinking, which both replicas know and which needs a summary.
    pub async fn long_conversation(&self) -> Agent {
        let mut agent = self.rig.running(Api::Anthropic).await;
        self.take_turns(&mut agent, 2).await;
        agent.talk_until(self.mock(), OVER_THRESHOLD);
        agent
    }

    /// Sends the request to replica 0, and returns once its summary call is being held.
    pub async fn hold_attempt(&self, agent: &Agent) -> JoinHandle<Option<Response>> {
        let calls = self.summaries() + 1;
        self.mock().summariser(Summariser::Hang);
        let request = at(self.replica(0), agent).request();
        let client = tokio::spawn(async { request.try_send().await.ok() });
        self.mock().until("a summary call", |stats| stats.summaries == calls).await;
        client
    }

    /// Rounds of about a tenth of the window, each a turn of its own, on alternate replicas. All must succeed.
    pub async fn take_turns(&self, agent: &mut Agent, rounds: u64) -> Vec<Response> {
        let mut responses = Vec::new();
        for round in 0..rounds {
            agent.base.clone_from(&self.replica(round).url);
            responses.push(agent.read("a.rs", &prose(agent.history.len() as u64, 450)).await.ok());
            agent.base.clone_from(&self.replica(round + 1).url);
            responses.push(agent.finish().await.ok());
            agent.user("Go on.");
        }
        responses
    }
}

/// The same conversation, sent to this replica.
pub fn at(replica: &Proxy, agent: &Agent) -> Agent {
    Agent { base: replica.url.clone(), ..agent.clone() }
}

pub fn compactions(responses: &[Response]) -> u64 {
    responses.iter().filter(|response| response.action() == "compacted").count() as u64
}

/// Gives a replica time to make a call that it should not make, so that a test can see that it did not.
pub async fn settle() {
    tokio::time::sleep(Duration::from_secs(1)).await;
}
