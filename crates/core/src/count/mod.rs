//! What a request costs in its model's tokens.
//!
//! Each item and each top-level field is priced alone, so that its cost can be remembered.
//! [`Counter::total`] then applies the rules that span them. `docs/counting.md` has the method.

pub mod anchor;
mod blocks;
mod field;
mod item;
mod media;
mod render;
mod rules;
mod tools;
mod total;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

pub use field::FieldCost;
pub use item::{ItemCost, MediaTokens};
use plimsoll_tokens::{Cost, built_in, bytes_that};
pub use plimsoll_tokens::{Estimate, Tokenizer};

use self::rules::Rules;
use crate::{
    api::{Api, Platform},
    models::Family,
};

/// Counts for one model behind one API. Making one loads nothing.
#[derive(Clone, Debug)]
pub struct Counter {
    api: Api,
    rules: Arc<Rules>,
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
        let (rules, tokenizer) = rules::choose(api, platform, family, configured);
        let key = hash((env!("CARGO_PKG_VERSION"), api, platform as u8, family, configured));
        Self { api, rules: Arc::new(rules), tokenizer, key }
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
    pub fn text(&self, text: &str) -> u64 {
        self.cost(text).tokens()
    }

    fn cost(&self, text: &str) -> Cost {
        self.tokenizer.cost(text) * self.rules.text
    }
}

/// The same in every process of one build.
fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
