//! The cache of what each model's name settles.

use std::sync::Arc;

use plimsoll_core::{
    api::Endpoint,
    exchange::ModelProfile,
    transcript::{Fingerprint, Secret},
};
use quick_cache::sync::Cache;

use crate::{
    config::{Config, ModelRule},
    telemetry::{Metrics, Reporter},
    upstream::Upstream,
};

/// Far more models than a company uses. Each profile takes about 2 kB.
const MAX_PROFILES: usize = 1024;

/// One model on one upstream and API.
pub struct Profile {
    pub model: Arc<ModelProfile>,
    pub rule: Option<ModelRule>,
    /// Stands for the upstream's URL, the API and the model, also across a reload.
    pub server: Fingerprint,
    pub reporter: Reporter,
}

/// The profiles of one configuration.
pub struct Profiles {
    pub config: Arc<Config>,
    metrics: Arc<Metrics>,
    cache: Cache<Fingerprint, Arc<Profile>>,
}

impl Profiles {
    pub fn new(config: Arc<Config>, metrics: Arc<Metrics>) -> Self {
        Self { config, metrics, cache: Cache::new(MAX_PROFILES) }
    }

    pub(super) fn get(
        &self,
        upstream: &Upstream,
        endpoint: &Endpoint,
        model: &str,
        secret: Secret,
    ) -> Arc<Profile> {
        let key = secret.of((&upstream.name, [endpoint.api as u8, endpoint.platform as u8], model));
        self.cache.get(&key).unwrap_or_else(|| {
            let profile = Arc::new(self.build(upstream, endpoint, model, secret));
            self.cache.insert(key, profile.clone());
            profile
        })
    }

    #[cold]
    fn build(&self, upstream: &Upstream, endpoint: &Endpoint, name: &str, secret: Secret) -> Profile {
        let url = &upstream.url;
        let rule = self.config.model(name).cloned();
        let model = Arc::new(self.config.profile(name, endpoint, Some(url)));
        Profile {
            server: secret.of((url.authority.as_str(), &url.path, endpoint.api as u8, name)),
            reporter: Reporter::new(
                self.metrics.clone(),
                endpoint.api,
                upstream.name.clone(),
                &model,
                rule.is_some(),
            ),
            model,
            rule,
        }
    }
}
