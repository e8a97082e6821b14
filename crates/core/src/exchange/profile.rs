//! What a model's name settles. It is worked out once for each upstream and API.

use std::sync::Arc;

use crate::{
    api::Endpoint,
    count::{Counter, Tokenizer},
    limit::{ConfiguredWindow, KnownLimits},
    models::{self, Model},
};

const OLLAMA_PORT: u16 = 11434;

pub struct ModelProfile {
    pub name: Arc<str>,
    pub counter: Counter,
    pub limits: KnownLimits,
    pub binds_thinking: bool,
    /// The server drops what does not fit, as far as the API, the port and the name tell.
    pub truncates: bool,
}

/// Where a model is served.
#[derive(Clone, Copy, Default)]
pub struct Upstream<'a> {
    pub host: &'a str,
    pub port: Option<u16>,
}

impl ModelProfile {
    /// `window` and `tokenizer` are the configured ones.
    pub fn new(
        name: &str,
        endpoint: &Endpoint,
        upstream: Upstream,
        window: Option<ConfiguredWindow>,
        tokenizer: Option<&Tokenizer>,
    ) -> Self {
        let limits = KnownLimits::new(endpoint, upstream.host, name, window);
        Self::build(name, name, endpoint, upstream, limits, tokenizer)
    }

    /// For another name of the model `like`, on any upstream.
    pub fn alias(
        name: &str,
        like: &'static Model,
        endpoint: &Endpoint,
        upstream: Upstream,
        window: Option<ConfiguredWindow>,
        tokenizer: Option<&Tokenizer>,
    ) -> Self {
        let limits = KnownLimits::of(Some(like), endpoint, upstream.host, window);
        Self::build(name, like.name, endpoint, upstream, limits, tokenizer)
    }

    fn build(
        name: &str,
        true_name: &str,
        endpoint: &Endpoint,
        upstream: Upstream,
        limits: KnownLimits,
        tokenizer: Option<&Tokenizer>,
    ) -> Self {
        let on_ollama = endpoint.api.format().truncates || upstream.port == Some(OLLAMA_PORT);
        Self {
            name: name.into(),
            counter: Counter::on(endpoint.platform.on(upstream.host), endpoint.api, true_name, tokenizer),
            limits,
            binds_thinking: models::binds_thinking(true_name),
            truncates: on_ollama && !is_ollama_cloud(name),
        }
    }
}

/// Ollama passes these models on to its own service, which has its own windows and reports overflow.
pub fn is_ollama_cloud(model: &str) -> bool {
    model.ends_with("-cloud") || model.ends_with(":cloud")
}
