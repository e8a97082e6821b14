//! What a model's name settles, worked out once for each upstream and API.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use quick_cache::sync::Cache;

use super::series::{ByModel, Series};
use crate::{
    api::Api,
    config::{KnownLimits, ModelRule},
    count::Counter,
    metrics::ModelLabels,
    models,
    proxy::RequestHead,
    transcript::{Fingerprint, Secret},
};

/// Far more models than a company uses. Each takes about 2 kB.
const MAX_PROFILES: usize = 1024;
const OLLAMA_PORT: u16 = 11434;

pub struct Profile {
    pub name: Arc<str>,
    pub rule: Option<ModelRule>,
    pub counter: Counter,
    pub limits: KnownLimits,
    pub binds_thinking: bool,
    /// It is served by Ollama, as far as the API, the port and the name tell.
    pub is_ollama: bool,
    /// Stands for the upstream's URL, the API and the model, also across a reload.
    pub server: Fingerprint,
    pub series: Series,
    /// Its name has become a label.
    is_label: AtomicBool,
}

/// Those of one configuration.
pub struct Profiles(Cache<Fingerprint, Arc<Profile>>);

impl Default for Profiles {
    fn default() -> Self {
        Self(Cache::new(MAX_PROFILES))
    }
}

impl Profiles {
    pub fn get(&self, call: &RequestHead, model: &str, secret: Secret) -> Arc<Profile> {
        let key =
            secret.of((&call.upstream.name, [call.endpoint.api as u8, call.endpoint.platform as u8], model));
        self.0.get(&key).unwrap_or_else(|| {
            let profile = Arc::new(Profile::new(call, model, secret));
            self.0.insert(key, profile.clone());
            profile
        })
    }
}

impl Profile {
    #[cold]
    fn new(call: &RequestHead, model: &str, secret: Secret) -> Self {
        let (endpoint, url, rule) = (&call.endpoint, &call.upstream.url, call.config().model(model));
        let tokenizer = rule.and_then(|rule| Some(&rule.tokenizer.as_ref()?.tokenizer));
        let on_ollama = endpoint.api == Api::Ollama || url.authority.port_u16() == Some(OLLAMA_PORT);
        Self {
            name: model.into(),
            rule: rule.cloned(),
            counter: Counter::on(endpoint.platform, endpoint.api, model, tokenizer),
            limits: call.known_limits(model),
            binds_thinking: models::binds_thinking(model),
            is_ollama: on_ollama && !is_cloud(model),
            server: secret.of((url.authority.as_str(), &url.path, endpoint.api as u8, model)),
            series: Series::default(),
            is_label: AtomicBool::new(false),
        }
    }

    /// Its `model` in metrics, and the series that have it. `accepted` says that the upstream took
    /// the name, which a typing error never earns.
    pub fn label(&self, labels: &ModelLabels, accepted: bool) -> (&str, &ByModel) {
        let in_catalogue = self.limits.listed.is_some();
        let earned = accepted || in_catalogue || self.rule.is_some();
        if !self.is_label.load(Relaxed) {
            if !labels.admit(&self.name, in_catalogue, earned) {
                return (ModelLabels::OTHER, &self.series.as_other);
            }
            self.is_label.store(true, Relaxed);
        }
        (&self.name, &self.series.as_named)
    }
}

/// Ollama passes these on to its own service, which has its own windows and reports overflow.
pub fn is_cloud(model: &str) -> bool {
    model.ends_with("-cloud") || model.ends_with(":cloud")
}
