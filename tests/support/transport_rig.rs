//! A proxy in front of a [`Recorder`](super::Recorder) or a [`Wire`](super::wire::Wire), for tests of HTTP itself.

use std::{
    net::SocketAddr,
    ops::{Deref, DerefMut},
};

use tempfile::TempDir;

use super::{
    Proxy, Response, plimsoll,
    process::CONFIG_FILE,
    rig::limit,
    send, whole,
    wire::{CHAT, HELLO},
};

pub struct TransportRig(Proxy);

impl TransportRig {
    pub async fn to(upstream: SocketAddr) -> Self {
        Self::with(upstream, "").await
    }

    pub async fn with(upstream: SocketAddr, config: &str) -> Self {
        Self::start(TempDir::new().unwrap(), &format!("upstream = 'http://{upstream}'\n{config}"), &[]).await
    }

    /// `config` must set `upstream`, and may name files in `folder`. The proxy runs in another directory.
    pub async fn start(folder: TempDir, config: &str, environment: &[(&str, &str)]) -> Self {
        // One worker has one connection pool, and a known limit stops the proxy from asking the upstream for it.
        let workers = if config.contains("workers") { "" } else { "workers = 1" };
        let config = format!("{workers}\n{config}{}", limit(9_000_000));
        let mut command = plimsoll();
        command.arg("--config").arg(folder.path().join(CONFIG_FILE)).envs(environment.iter().copied());
        Self(Proxy::spawn(command, folder, &config).await)
    }

    /// Sends a small chat request.
    pub async fn chat(&self) -> Response {
        whole(send(self.addr, http::Request::post(CHAT), HELLO).await).await
    }

    /// Calls [`Proxy::metric`] with a short selector: `name` or `name{label="value"`, with no `plimsoll_`.
    pub async fn metric(&self, selector: &str) -> f64 {
        let (name, label) = selector.split_once('{').unwrap_or((selector, ""));
        self.0.metric(&format!("plimsoll_{name}"), &[label]).await
    }
}

impl Deref for TransportRig {
    type Target = Proxy;

    fn deref(&self) -> &Proxy {
        &self.0
    }
}

impl DerefMut for TransportRig {
    fn deref_mut(&mut self) -> &mut Proxy {
        &mut self.0
    }
}
