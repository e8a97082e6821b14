//! A model's limit, as far as it can be known without asking its upstream.

use super::Config;
use crate::{
    api::{Api, Endpoint, Platform},
    models::{self, Model, Output, Window},
    policy::{Limit, LimitSource},
};

const OLLAMA_DEFAULT: u64 = 4096;

/// What the configuration and the catalogue say of one model on one upstream.
#[derive(Clone, Copy)]
pub struct KnownLimits {
    configured: Option<Window>,
    pub listed: Option<&'static Model>,
}

impl Config {
    /// `host` is the upstream's.
    pub fn known_limits(&self, endpoint: &Endpoint, host: &str, model: &str) -> KnownLimits {
        // An Azure deployment's name need not be its model's.
        let deployment = endpoint.platform == Platform::Azure || host.ends_with(".azure.com");
        let listed = models::lookup(model, Some(host)).filter(|_| !deployment);
        // Most servers check input plus output against a shared window; the catalogue knows those that do not.
        let unchecked =
            endpoint.api == Api::Ollama || listed.is_some_and(|known| known.window.output == Output::Shared);
        let shared_output = if unchecked { Output::Shared } else { Output::Checked };
        let configured = self.model(model).and_then(|rule| {
            let shared = rule.context_window.map(|tokens| (tokens, shared_output));
            let (tokens, output) =
                shared.or(rule.max_input_tokens.map(|tokens| (tokens, Output::Separate)))?;
            Some(Window { tokens: tokens.get(), output })
        });
        KnownLimits { configured, listed }
    }
}

impl KnownLimits {
    /// It beats what the upstream says. `requested` is Ollama's `num_ctx`, which may be less than
    /// the configuration expects.
    pub fn configured(self, requested: Option<u64>) -> Option<Limit> {
        let window = self.configured?;
        Some(match requested.filter(|requested| *requested < window.tokens) {
            Some(requested) => ollama_limit(requested, LimitSource::Requested),
            None => Limit::new(window, LimitSource::Configured),
        })
    }

    /// For when neither the configuration nor the upstream gives one.
    pub fn fallback(self, requested: Option<u64>, is_ollama: bool) -> Option<Limit> {
        match requested {
            Some(tokens) => Some(ollama_limit(tokens, LimitSource::Requested)),
            None if is_ollama => Some(ollama_limit(OLLAMA_DEFAULT, LimitSource::OllamaDefault)),
            None => self.listed.map(|known| Limit::new(known.window, LimitSource::Catalogue)),
        }
    }
}

pub fn ollama_limit(tokens: u64, source: LimitSource) -> Limit {
    Limit::new(Window { tokens, output: Output::Shared }, source)
}
