//! Chooses a request's upstream, and its path there. Only the configuration can name a host.

mod provider;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use http::Method;
use http::header::AUTHORIZATION;
use http::request::Parts;
use http::uri::PathAndQuery;
use strum::IntoEnumIterator;

use self::provider::Provider;
use crate::config::{Config, Overrides};
use crate::telemetry::Metrics;
use crate::upstream::Upstream;
use crate::upstream::path::{self, join};
use plimsoll_core::api::{Api, Endpoint, Reason, Refusal};

pub struct Routes {
    named: BTreeMap<String, Arc<Upstream>>,
    /// Takes all that no name claims. Without it, each API goes to its provider.
    only: Option<Arc<Upstream>>,
    providers: BTreeMap<Provider, Arc<Upstream>>,
}

pub struct Route {
    pub upstream: Arc<Upstream>,
    pub target: PathAndQuery,
    pub endpoint: Option<Endpoint>,
}

impl Routes {
    pub fn new(config: &Config, metrics: &Metrics) -> anyhow::Result<Self> {
        let plain = |name, url| Upstream::new(name, url, None, Overrides::default(), config, metrics);
        let only = config.upstream.clone().map(|url| plain("default", url)).transpose()?;
        let mut routes = Self { named: BTreeMap::new(), only, providers: BTreeMap::new() };
        for provider in Provider::iter().filter(|_| config.upstream.is_none()) {
            routes.providers.insert(provider, plain(provider.into(), provider.url().parse()?)?);
        }
        for (name, named) in &config.upstreams {
            let (url, ca_file) = (named.url.clone(), named.ca_file.as_deref());
            let upstream = Upstream::new(name, url, ca_file, named.overrides(), config, metrics)
                .with_context(|| format!("`upstreams.{name}`"))?;
            routes.named.insert(name.clone(), upstream);
        }
        Ok(routes)
    }

    pub fn resolve(&self, head: &Parts) -> Result<Route, Refusal> {
        let unusable =
            || Refusal::new(Reason::UnknownRoute, "The path must start with `/` and hold no `..`.");
        let whole = head.uri.path();
        if head.method == Method::CONNECT || !path::stays_inside(whole) {
            return Err(unusable());
        }
        if is_signed(head) {
            let guidance = "An AWS SigV4 signature covers the host and the body, so it cannot pass a proxy. \
                            Use a Bedrock API key (AWS_BEARER_TOKEN_BEDROCK) instead.";
            return Err(Refusal::new(Reason::SignedRequest, guidance));
        }

        let (name, rest) = path::split_first(whole);
        let named = self.named.get(name);
        let path = if named.is_some() { rest } else { whole };
        let endpoint = Endpoint::of(path);
        let upstream = match named.or(self.only.as_ref()) {
            Some(upstream) => upstream,
            None => self.providers.get(&Provider::of(head, endpoint.as_ref())?).ok_or_else(unusable)?,
        };
        if upstream.has_sent(&head.headers) {
            let guidance = format!(
                "The request went round in a loop: the upstream {} leads back to this proxy. Set the upstream \
                 to the provider's own address.",
                upstream.url.authority
            );
            return Err(Refusal::new(Reason::UpstreamLoop, guidance));
        }

        let [base, tail] = join(&upstream.url.path, path);
        let target = match (head.uri.path_and_query(), head.uri.query()) {
            (Some(same), _) if whole.strip_prefix(base) == Some(tail) => same.clone(),
            (_, Some(query)) => format!("{base}{tail}?{query}").try_into().map_err(|_| unusable())?,
            (_, None) => [base, tail].concat().try_into().map_err(|_| unusable())?,
        };
        // A base URL can hold the part of the path that shows the API.
        let endpoint = endpoint.or_else(|| Endpoint::of(target.path()));
        Ok(Route { upstream: upstream.clone(), target, endpoint })
    }
}

/// The API whose error envelope the client is most likely to understand.
pub fn likely_api(head: &Parts) -> Api {
    Endpoint::of(head.uri.path()).map_or_else(|| Api::of_headers(&head.headers), |endpoint| endpoint.api)
}

fn is_signed(head: &Parts) -> bool {
    head.headers.get(AUTHORIZATION).is_some_and(|value| value.as_bytes().starts_with(b"AWS4-"))
        || head.uri.query().is_some_and(|query| query.contains("X-Amz-Signature="))
}
