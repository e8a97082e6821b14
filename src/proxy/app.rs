//! What all requests share.

use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use tokio::runtime::Handle;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::buffer_limit::BufferLimit;
use super::chat;
use super::route::Routes;
use super::tls;
use crate::config::Config;
use crate::metrics::Metrics;
use crate::state::State;

pub struct App {
    pub metrics: Metrics,
    pub state: State,
    pub(super) chat: chat::Services,
    pub(super) snapshot: ArcSwap<Snapshot>,
    pub(super) buffer_limit: Arc<BufferLimit>,
    /// Cancelled when a shutdown begins, which fails readiness.
    pub(super) leaving: CancellationToken,
    /// The connections and tunnels that a shutdown waits for.
    pub(super) open: TaskTracker,
    pub(super) workers: OnceLock<Vec<Handle>>,
}

/// A configuration with what is built from it. A reload replaces it whole.
pub(super) struct Snapshot {
    pub config: Arc<Config>,
    pub routes: Routes,
    pub tls: Option<TlsAcceptor>,
    pub profiles: chat::Profiles,
}

impl Snapshot {
    pub fn new(config: Config, metrics: &Metrics) -> anyhow::Result<Self> {
        let routes = Routes::new(&config, metrics)?;
        let tls = config.tls.as_ref().map(tls::acceptor).transpose()?;
        Ok(Self { config: Arc::new(config), routes, tls, profiles: chat::Profiles::default() })
    }
}

impl App {
    /// Runs inside a runtime that lives as long as the proxy, so it may spawn tasks.
    pub(super) fn new(config: Config) -> anyhow::Result<Self> {
        let metrics = Metrics::new()?;
        Ok(Self {
            state: open_state(&config)?,
            chat: chat::Services::new(&config, &metrics),
            buffer_limit: Arc::new(BufferLimit::new(&config.limits, &metrics)),
            snapshot: ArcSwap::from_pointee(Snapshot::new(config, &metrics)?),
            leaving: CancellationToken::new(),
            open: TaskTracker::new(),
            workers: OnceLock::new(),
            metrics,
        })
    }

    pub fn config(&self) -> Arc<Config> {
        self.snapshot.load().config.clone()
    }

    /// Gives later requests a new configuration. Requests under way and all state are untouched, and
    /// so is the configuration in use if the new one is bad.
    pub fn configure(&self, config: Config) -> anyhow::Result<()> {
        let running = self.config();
        anyhow::ensure!(
            running.tls.is_some() == config.tls.is_some(),
            "turning `tls` on or off needs a restart"
        );
        for key in running.restart_needed(&config) {
            tracing::warn!(key, "this change takes effect at the next start");
        }
        self.snapshot.store(Arc::new(Snapshot::new(config, &self.metrics)?));
        Ok(())
    }

    /// Configures, and logs and counts the outcome.
    pub fn reload(&self, config: anyhow::Result<Config>) {
        let outcome = config.and_then(|config| self.configure(config));
        match &outcome {
            Ok(()) => tracing::info!("configuration reloaded"),
            Err(error) => tracing::error!("keeping the old configuration: {error:#}"),
        }
        let failed = outcome.is_err();
        self.metrics.reload_failing.set(failed.into());
        self.metrics.reloads.with_label_values(&[if failed { "failure" } else { "success" }]).inc();
    }
}

/// Makes no connection yet.
pub(super) fn open_state(config: &Config) -> anyhow::Result<State> {
    let state = &config.state;
    let store = state.url.as_ref().map(|url| (url.0.as_str(), state.timeout));
    State::new(state.max_bytes.as_u64(), state.idle, store)
}
