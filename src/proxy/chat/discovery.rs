//! A model's limit from the configuration, its upstream or the catalogue. The upstream's answer is
//! cached, and a request neither waits long for it nor fails without it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use quick_cache::sync::Cache;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};

use super::{job::Job, profile::is_cloud, side_call};
use crate::{
    api::{Api, Platform},
    config::ollama_limit,
    models::{Window, listing},
    policy::{Limit, LimitSource},
    proxy::RequestHead,
    transcript::Fingerprint,
};

const SLOTS: usize = 1024;
/// Surveys under way at once. Past it, requests go by the catalogue.
const MAX_SURVEYS: usize = 32;
/// How long a request waits for a survey. An overflow error will teach the limit in any case.
const WAIT: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// Ollama gives no error, and tells its window only once the model is loaded. The request would
/// have waited for that anyway.
const LOAD_TIMEOUT: Duration = Duration::from_secs(45);
/// No window is smaller, so a request under this need not wait for a load.
const SMALLEST_WINDOW: u64 = 256;
const FRESH: Duration = Duration::from_mins(5);
/// For Ollama, whose window changes with a restart, and for a server that gave no answer.
const BRIEFLY_FRESH: Duration = Duration::from_secs(20);
/// They publish no windows.
const SILENT_HOSTS: [&str; 2] = ["api.openai.com", "chatgpt.com"];

#[derive(Clone, Copy, Debug, Default)]
pub struct Discovered {
    pub limit: Option<Limit>,
    /// The server truncates silently.
    pub ollama: bool,
}

#[derive(Clone, Copy)]
struct Slot {
    found: Discovered,
    started: Instant,
    /// How long `found` holds. None while a survey runs.
    fresh_for: Option<Duration>,
    /// A survey has ended at least once.
    surveyed: bool,
}

pub struct Discovery {
    slots: Cache<Fingerprint, watch::Sender<Slot>>,
    surveys: Arc<Semaphore>,
}

impl Default for Discovery {
    fn default() -> Self {
        Self { slots: Cache::new(SLOTS), surveys: Arc::new(Semaphore::new(MAX_SURVEYS)) }
    }
}

impl Discovery {
    /// `again` asks the server anew, whatever is cached.
    pub async fn find(&self, job: &Job, again: bool) -> Discovered {
        let (model, api) = (&job.model, job.call.endpoint.api);
        if let limit @ Some(_) = model.limits.configured(job.options.window) {
            return Discovered { limit, ollama: model.is_ollama };
        }
        let listed = model.limits.listed;
        let mut found = self.survey(job, again, listed.is_some()).await;
        found.ollama |= model.is_ollama;
        let fallback = model.limits.fallback(job.options.window, found.ollama);
        // A provider's own listing does not say how the model treats output.
        if let Some((limit, known)) = found
            .limit
            .as_mut()
            .zip(listed)
            .filter(|_| matches!(api, Api::Anthropic | Api::Gemini) && !found.ollama)
        {
            limit.window.output = known.window.output;
        }
        Discovered { limit: found.limit.or(fallback), ..found }
    }

    async fn survey(&self, job: &Job, again: bool, in_catalogue: bool) -> Discovered {
        let (call, key) =
            (&job.call, job.transcript.reader.secret.of((job.model.server, job.options.window)));
        let stale = || Slot {
            found: Discovered::default(),
            started: Instant::now(),
            fresh_for: Some(Duration::ZERO),
            surveyed: false,
        };
        let Ok(sender) = self
            .slots
            .get_or_insert_with(&key, || Ok::<_, std::convert::Infallible>(watch::Sender::new(stale())));
        let is_stale =
            |slot: &Slot| slot.fresh_for.is_some_and(|fresh| again || job.started - slot.started >= fresh);
        let mut slot = *sender.borrow();
        if is_stale(&slot)
            && let Ok(permit) = self.surveys.clone().try_acquire_owned()
        {
            let is_ours = sender.send_if_modified(|slot| {
                let is_ours = is_stale(slot);
                if is_ours {
                    (slot.started, slot.fresh_for) = (Instant::now(), None);
                }
                is_ours
            });
            if is_ours {
                let survey = DiscoveryProbe {
                    call: call.clone(),
                    model: job.model.name.clone(),
                    asked: job.options.window,
                    sender: sender.clone(),
                };
                let may_ask = call.endpoint.platform == Platform::Native
                    && !job.subscription
                    && !SILENT_HOSTS.contains(&call.upstream.host());
                tokio::spawn(async move { (survey.run(may_ask, in_catalogue).await, permit) });
            }
            slot = *sender.borrow();
        }
        // A stale answer serves while the next is fetched, except from Ollama, which would not correct it.
        if slot.fresh_for.is_some() || (slot.surveyed && !slot.found.ollama) {
            return slot.found;
        }
        let mut receiver = sender.subscribe();
        let is_large = job.transcript.estimate_whole().high > SMALLEST_WINDOW;
        for patience in [WAIT, LOAD_TIMEOUT] {
            let _ = tokio::time::timeout_at(
                (slot.started + patience).into(),
                receiver.wait_for(|slot| slot.fresh_for.is_some()),
            )
            .await;
            if !(is_large && receiver.borrow().found.ollama) {
                break;
            }
        }
        receiver.borrow().found
    }
}

struct DiscoveryProbe {
    call: RequestHead,
    model: Arc<str>,
    /// The request's own `num_ctx`.
    asked: Option<u64>,
    sender: watch::Sender<Slot>,
}

impl DiscoveryProbe {
    async fn run(self, may_ask: bool, in_catalogue: bool) {
        let found = if may_ask { self.ask().await } else { Discovered::default() };
        self.sender.send_modify(|slot| {
            if found.limit.is_none() && !found.ollama && !in_catalogue && !slot.surveyed {
                tracing::warn!(model = ?self.model, "no limit is known for this model, so its requests are counted and forwarded; set one under [[models]]");
            }
            let is_settled = !found.ollama && (found.limit.is_some() || in_catalogue || slot.surveyed || !may_ask);
            // A server that is down for a moment has not changed its window.
            slot.found = if found.limit.is_some() || found.ollama { found } else { slot.found };
            (slot.fresh_for, slot.surveyed) = (Some(slot.started.elapsed() + if is_settled { FRESH } else { BRIEFLY_FRESH }), true);
        });
    }

    async fn ask(&self) -> Discovered {
        let (call, api) = (&self.call, self.call.endpoint.api);
        let path = call.target.path().trim_end_matches('/');
        let discovered = |window: Option<Window>| Discovered {
            limit: window.map(|window| Limit::new(window, LimitSource::Discovered)),
            ollama: false,
        };
        if api == Api::Gemini {
            let entry = self.get(path.rsplit_once(':').map_or(path, |(model, _)| model)).await;
            return discovered(listing::from_entry(&entry));
        }
        let base =
            ["/chat/completions", "/responses", "/messages"].iter().find_map(|end| path.strip_suffix(end));
        if let Some(base) = base.filter(|_| api == Api::Anthropic) {
            let name = utf8_percent_encode(&self.model, NON_ALPHANUMERIC).to_string().replace("%2D", "-");
            let window = listing::from_entry(&self.get(&format!("{base}/models/{name}")).await);
            if window.is_some() || call.upstream.host() == "api.anthropic.com" {
                return discovered(window);
            }
        }
        let listed = async {
            let base = base?;
            let window = listing::from_list(&self.get(&format!("{base}/models")).await, &self.model);
            if window.is_some() {
                window
            } else {
                listing::from_props(&self.get(&call.upstream.path("/props")).await)
            }
        };
        let ps = call.upstream.path("/api/ps");
        let (window, running) = tokio::join!(listed, self.get(&ps));
        if window.is_some() || !listing::is_ollama(&running) || is_cloud(&self.model) {
            return discovered(window);
        }
        self.sender.send_modify(|slot| slot.found.ollama = true);
        let limit = match self.asked {
            Some(asked) => {
                let trained = listing::trained_length(
                    &self.post("/api/show", json!({"model": self.model}), PROBE_TIMEOUT).await,
                );
                Some(ollama_limit(
                    trained.map_or(asked, |trained| trained.min(asked)),
                    LimitSource::Requested,
                ))
            }
            None => {
                // A model that is loaded may have another request's window, and this one would reload it.
                self.post("/api/generate", json!({"model": self.model}), LOAD_TIMEOUT).await;
                discovered(listing::from_running(&self.get(&ps).await, &self.model)).limit
            }
        };
        Discovered { limit, ollama: true }
    }

    async fn get(&self, path: &str) -> Value {
        self.fetch(path, None, PROBE_TIMEOUT).await.unwrap_or_default()
    }

    async fn post(&self, path: &str, body: Value, timeout: Duration) -> Value {
        self.fetch(&self.call.upstream.path(path), Some(body.to_string().into()), timeout)
            .await
            .unwrap_or_default()
    }

    async fn fetch(&self, path: &str, body: Option<Vec<u8>>, timeout: Duration) -> Option<Value> {
        let request = side_call::request(&self.call, "discovery", path, body, false)?;
        let (_, body) =
            side_call::fetch(&self.call, request, timeout).await.filter(|(status, _)| status.is_success())?;
        crate::proxy::offload::offload_if(body.len() > 1 << 16, move || crate::api::json::parse(&body).ok())
            .await
    }
}
