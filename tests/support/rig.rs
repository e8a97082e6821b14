//! A proxy in front of a mock provider.

use super::{Agent, Api, Mock, Proxy, Settings};

pub struct Rig {
    pub mock: Mock,
    pub proxy: Proxy,
    config: String,
}

/// Configuration that gives every model this input limit. Append it, because it opens a TOML table.
pub fn limit(tokens: u64) -> String {
    format!("\n[[models]]\nmatch = '*'\nmax_input_tokens = {tokens}\n")
}

impl Rig {
    /// Gives the mock and the proxy the same window, in tokens. `config` is the rest of the proxy's file.
    pub async fn start(window: u64, config: &str) -> Self {
        Self::with(Settings::window(window), &format!("{config}{}", limit(window))).await
    }

    /// Like `start`, with a summariser so large that each summary is one call. `config` must use dotted keys.
    pub async fn roomy(window: u64, config: &str) -> Self {
        let summariser = "[[models]]\nmatch = 'summariser'\nmax_input_tokens = 1000000";
        let config = format!("compaction.model = 'summariser'\n{config}\n{summariser}{}", limit(window));
        Self::with(Settings { summary_window: Some(1_000_000), ..Settings::window(window) }, &config).await
    }

    /// `config` is the whole of the proxy's file.
    pub async fn with(settings: Settings, config: &str) -> Self {
        let mock = Mock::start(settings).await;
        let proxy = Proxy::start(&mock.url(), config).await;
        Self { mock, proxy, config: config.into() }
    }

    /// A new conversation, with an empty history.
    pub fn agent(&self, api: Api) -> Agent {
        Agent::new(api, &self.proxy.url)
    }

    /// A conversation whose opening request the proxy has seen, which makes it a running one.
    pub async fn running(&self, api: Api) -> Agent {
        self.agent(api).begin().await
    }

    /// Kills the proxy and starts another with no state, and points the agent at it.
    pub async fn restart(&mut self, agent: &mut Agent) {
        self.proxy = Proxy::start(&self.mock.url(), &self.config).await;
        agent.base.clone_from(&self.proxy.url);
    }
}
