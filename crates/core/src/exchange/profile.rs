//! What a model's name settles. It is worked out once for each upstream and API.

use std::sync::Arc;

use crate::{
    api::Endpoint,
    count::{Counter, Tokenizer},
    limit::{ConfiguredWindow, KnownLimits},
    models,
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
        let on_ollama = endpoint.api.format().truncates || upstream.port == Some(OLLAMA_PORT);
        Self {
            name: name.into(),
            counter: Counter::on(endpoint.platform, endpoint.api, name, tokenizer),
            limits: KnownLimits::new(endpoint, upstream.host, name, window),
            binds_thinking: models::binds_thinking(name),
            truncates: on_ollama && !is_ollama_cloud(name),
        }
    }
}

/// Ollama passes these models on to its own service, which has its own windows and reports overflow.
pub fn is_ollama_cloud(model: &str) -> bool {
    model.ends_with("-cloud") || model.ends_with(":cloud")
}
