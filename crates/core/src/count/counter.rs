//! The tokenizer and the rules for one model.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use super::{
    Cost, Tokenizer,
    rules::{self, Rules},
};
use crate::{
    Tokens,
    api::{Api, Format, Platform},
    models::Family,
};

/// Counts for one model behind one API. Making one loads nothing.
#[derive(Clone)]
pub struct Counter {
    pub(super) format: &'static Format,
    pub(super) rules: Arc<Rules>,
    tokenizer: Tokenizer,
    key: u64,
}

impl Counter {
    /// For the maker's own API. `tokenizer` is the configured one, which beats the model's name.
    pub fn new(api: Api, model: &str, tokenizer: Option<&Tokenizer>) -> Self {
        Self::on(Platform::Native, api, model, tokenizer)
    }

    /// Vertex and Azure count some requests differently.
    pub fn on(platform: Platform, api: Api, model: &str, configured: Option<&Tokenizer>) -> Self {
        let family = Family::of(model);
        let (rules, tokenizer) = rules::choose(api.format(), platform, family, configured);
        let key = hash((env!("CARGO_PKG_VERSION"), api, platform as u8, family, configured));
        Self { format: api.format(), rules: Arc::new(rules), tokenizer, key }
    }

    /// Counters with equal keys give equal costs, also in other processes.
    pub fn key(&self) -> u64 {
        self.key
    }

    /// False while counting would first load a vocabulary.
    pub fn is_loaded(&self) -> bool {
        self.tokenizer.is_loaded()
    }

    /// Whether text is counted with the model's own tokenizer.
    pub fn exact_text(&self) -> bool {
        self.tokenizer.is_exact()
    }

    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// The likeliest count of `text` alone.
    pub fn text(&self, text: &str) -> Tokens {
        self.cost(text).tokens()
    }

    pub(super) fn cost(&self, text: &str) -> Cost {
        self.tokenizer.cost(text) * self.rules.text
    }
}

/// The same in every process of one build.
pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
