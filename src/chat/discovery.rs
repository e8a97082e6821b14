//! The cache of what upstreams say of their models' windows. A request neither waits long for an answer
//! nor fails without one.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use plimsoll_core::{Tokens, limit::Discovered, transcript::Fingerprint};
use quick_cache::sync::Cache;
use tokio::sync::{Semaphore, watch};

use super::{
    probe::{LOAD_TIMEOUT, Probe},
    received::Received,
};

const SLOTS: usize = 1024;
/// The most probes under way at once. Past this, requests go by the catalogue.
const MAX_PROBES: usize = 32;
/// How long a request waits for a probe. An overflow error will teach the limit in any case.
const WAIT: Duration = Duration::from_secs(1);
/// No window is smaller, so a request under this size need not wait for a model to load.
const SMALLEST_WINDOW: Tokens = Tokens(256);
const FRESH: Duration = Duration::from_mins(5);
/// For Ollama, whose window changes with a restart, and for a server that gave no answer.
const BRIEFLY_FRESH: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
struct Slot {
    found: Discovered,
    started: Instant,
    /// How long `found` holds. None while a probe runs.
    fresh_for: Option<Duration>,
    /// A probe has ended at least once.
    probed: bool,
}

pub struct Discovery {
    slots: Cache<Fingerprint, watch::Sender<Slot>>,
    probes: Arc<Semaphore>,
}

impl Default for Discovery {
    fn default() -> Self {
        Self { slots: Cache::new(SLOTS), probes: Arc::new(Semaphore::new(MAX_PROBES)) }
    }
}

impl Discovery {
    /// `again` asks the server anew, whatever is cached.
    pub async fn find(&self, received: &Received, again: bool) -> Discovered {
        let request = &received.request;
        let key = request.transcript.reader.secret.of((received.profile.server, request.options.window));
        let Ok(sender) = self.slots.get_or_insert_with(&key, || {
            let stale = Slot {
                found: Discovered::default(),
                started: Instant::now(),
                fresh_for: Some(Duration::ZERO),
                probed: false,
            };
            Ok::<_, Infallible>(watch::Sender::new(stale))
        });
        let is_stale = |slot: &Slot| {
            slot.fresh_for.is_some_and(|fresh| again || received.started - slot.started >= fresh)
        };
        let mut slot = *sender.borrow();
        if is_stale(&slot)
            && let Ok(permit) = self.probes.clone().try_acquire_owned()
        {
            let is_ours = sender.send_if_modified(|slot| {
                let is_ours = is_stale(slot);
                if is_ours {
                    slot.started = Instant::now();
                    slot.fresh_for = None;
                }
                is_ours
            });
            if is_ours {
                let probe = refresh(Probe::new(received), sender.clone());
                tokio::spawn(async move { (probe.await, permit) });
            }
            slot = *sender.borrow();
        }
        // A stale answer serves while the next is fetched, except from Ollama, which would not correct it.
        if slot.fresh_for.is_some() || (slot.probed && !slot.found.truncates) {
            return slot.found;
        }
        let is_large = request.transcript.estimate_whole().high > SMALLEST_WINDOW;
        Box::pin(wait_for_probe(sender.subscribe(), slot.started, is_large)).await
    }
}

async fn wait_for_probe(mut slot: watch::Receiver<Slot>, started: Instant, is_large: bool) -> Discovered {
    for patience in [WAIT, LOAD_TIMEOUT] {
        let _ = tokio::time::timeout_at(
            (started + patience).into(),
            slot.wait_for(|slot| slot.fresh_for.is_some()),
        )
        .await;
        if !(is_large && slot.borrow().found.truncates) {
            break;
        }
    }
    slot.borrow().found
}

async fn refresh(probe: Probe, slot: watch::Sender<Slot>) {
    let found = probe.run(|| slot.send_modify(|slot| slot.found.truncates = true)).await;
    let in_catalogue = probe.model.limits.listed.is_some();
    slot.send_modify(|slot| {
        let has_answer = found.window.is_some() || found.truncates;
        if !has_answer && !in_catalogue && !slot.probed {
            tracing::warn!(
                model = ?probe.model.name,
                "no limit is known for this model, so its requests are counted and forwarded; set one under [[models]]"
            );
        }
        let is_settled = !found.truncates && (has_answer || in_catalogue || slot.probed || !probe.may_ask);
        // A server that is down for a moment has not changed its window.
        if has_answer {
            slot.found = found;
        }
        slot.fresh_for = Some(slot.started.elapsed() + if is_settled { FRESH } else { BRIEFLY_FRESH });
        slot.probed = true;
    });
}
