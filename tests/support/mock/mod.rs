//! A strict stand-in for six LLM APIs, written from their documentation and sharing no code with the proxy.
//!
//! It refuses what a provider refuses (`rules`, `signatures`, the window) and records all that it sees.
//! Tests steer it through [`Mock`]; other programs through the `/mock/` paths in `control`.

#![allow(dead_code, unused_imports, reason = "each test binary and example uses its own part")]

mod anthropic;
mod chat;
mod control;
mod converse;
mod count;
mod discovery;
mod driver;
mod gemini;
mod model;
mod ollama;
mod prompt;
mod provider;
mod record;
mod reply;
mod responses;
mod route;
mod rules;
mod server;
mod settings;
mod signatures;

use std::{collections::VecDeque, net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::{
    net::TcpListener,
    sync::{mpsc, watch},
    task::JoinHandle,
};

pub use self::{
    count::o200k,
    model::SAY_HEADER,
    record::{CONVERSATION_HEADER, Kind, Seen, Stats},
    reply::Reply,
    route::Api,
    settings::{Encoding, Health, Server, Settings, Summariser},
};

/// How long a test waits for an event. Only a failing test waits this long, so it can be generous.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// A running mock provider. It stops when dropped.
pub struct Mock {
    address: SocketAddr,
    shared: Shared,
    server: JoinHandle<()>,
}

/// The state is in a watch channel, so that each change wakes the tasks that wait on it.
type Shared = Arc<watch::Sender<State>>;

#[derive(Default)]
struct State {
    settings: Settings,
    record: record::Record,
    progress: driver::Progress,
    queued: VecDeque<Reply>,
}

fn update<T>(shared: &Shared, change: impl FnOnce(&mut State) -> T) -> T {
    let mut result = None;
    shared.send_modify(|state| result = Some(change(state)));
    result.expect("the closure has run")
}

impl Mock {
    /// Starts on a free loopback port.
    pub async fn start(settings: Settings) -> Self {
        Self::listen(([127, 0, 0, 1], 0).into(), settings).await
    }

    pub async fn listen(address: SocketAddr, settings: Settings) -> Self {
        // Loading the vocabulary now keeps it out of the first request's time.
        o200k("ready");
        let listener = TcpListener::bind(address).await.expect("the mock's port is free");
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(watch::Sender::new(State { settings, ..State::default() }));
        let server = tokio::spawn(server::serve(listener, shared.clone()));
        Self { address, shared, server }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Changes the settings. Held requests continue under the new ones.
    pub fn set(&self, change: impl FnOnce(&mut Settings)) {
        update(&self.shared, |state| change(&mut state.settings));
    }

    pub fn summariser(&self, summariser: Summariser) {
        self.set(|settings| settings.summariser = summariser);
    }

    /// Gives this reply to the next chat request, even an invalid one. Queued replies are used in order.
    pub fn reply_next(&self, reply: Reply) {
        update(&self.shared, |state| state.queued.push_back(reply));
    }

    /// Answers the next chat request with an event stream that the caller writes, and ends by dropping.
    /// The sender closes when the peer goes away.
    pub fn stream_next(&self) -> mpsc::UnboundedSender<Bytes> {
        let (sender, reply) = Reply::live("text/event-stream");
        self.reply_next(reply);
        sender
    }

    pub fn stats(&self) -> Stats {
        self.shared.borrow().record.stats.clone()
    }

    /// The remembered requests of one kind, oldest first.
    pub fn seen(&self, kind: Kind) -> Vec<Seen> {
        self.shared.borrow().record.seen.iter().filter(|seen| seen.kind == kind).cloned().collect()
    }

    #[track_caller]
    pub fn last(&self, kind: Kind) -> Seen {
        let last = self.shared.borrow().record.seen.iter().rfind(|seen| seen.kind == kind).cloned();
        last.unwrap_or_else(|| panic!("the provider has seen no {kind:?} request"))
    }

    /// The provider's own count of a request, without sending it.
    pub fn count(&self, path: &str, body: &str) -> u64 {
        let route = route::Route::of(path).expect("a chat path");
        let prompt = provider::read(&route, &serde_json::from_str(body).unwrap()).expect("a valid request");
        count::Scale::of(&route, &prompt, &self.shared.borrow().settings).prompt(&prompt)
    }

    /// Waits until the statistics meet the condition. If they never do, the failure names `what`.
    pub async fn until(&self, what: &str, condition: impl Fn(&Stats) -> bool) {
        let mut changes = self.shared.subscribe();
        let met = tokio::time::timeout(PATIENCE, changes.wait_for(|state| condition(&state.record.stats)))
            .await
            .is_ok();
        assert!(met, "the provider never saw {what}: {:?}", self.stats());
    }

    /// Asserts that nothing invalid or oversized has arrived.
    #[track_caller]
    pub fn assert_clean(&self) {
        let stats = self.stats();
        assert!(
            stats.violations.is_empty() && stats.oversized == 0,
            "the provider got a bad request: {stats:#?}"
        );
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.abort();
    }
}
