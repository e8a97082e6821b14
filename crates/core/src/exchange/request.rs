//! A chat request, read and counted, with all that is settled about it before any decision.

use std::sync::{Arc, OnceLock};

use http::{HeaderMap, HeaderName};

use super::{Envelope, ModelProfile};
use crate::{
    Tokens,
    api::{Api, Endpoint, Options, Purpose, Role},
    clients::{self, Client, Signal},
    compact::{Inventory, Rewrite},
    conversation::{Keys, Route, Session},
    settings::{Mode, Settings, Strategy},
    transcript::{Fingerprint, Tenant, Transcript},
};

const MODE: HeaderName = HeaderName::from_static("x-plimsoll-mode");

pub struct ChatRequest {
    pub endpoint: Endpoint,
    pub transcript: Transcript,
    pub options: Options,
    pub model: Arc<ModelProfile>,
    /// The model that writes summaries and its route, when it is not the request's own.
    pub summariser: Option<(Arc<ModelProfile>, Route)>,
    pub settings: Settings,
    pub client: Client,
    /// How the client can be made to compact itself.
    pub signal: Option<Signal>,
    /// The request is the client's own compaction request.
    pub own_compaction: bool,
    /// The credential is a login, and not ours to make calls with.
    pub subscription: bool,
    /// The provider does not continue from a history of its own.
    pub rewritable: bool,
    /// The reported usage at which the client would compact itself.
    pub(super) client_trigger: Option<Tokens>,
    /// Stands for the tenant and the upstream.
    pub(super) upstream_key: Fingerprint,
    pub(super) inventory: OnceLock<Inventory>,
    pub tenant: Tenant,
    pub keys: Keys,
    wrapper: Option<&'static str>,
}

/// Who sent a request, where it goes, and what the configuration says for it.
pub struct Origin<'a> {
    pub endpoint: Endpoint,
    pub headers: &'a HeaderMap,
    pub tenant: Tenant,
    pub client: Client,
    /// The upstream's name in the configuration.
    pub upstream: &'a str,
    pub model: Arc<ModelProfile>,
    /// The profile of `compaction.model`.
    pub summariser: Option<Arc<ModelProfile>>,
    pub settings: Settings,
}

impl ChatRequest {
    pub fn new(origin: Origin, envelope: Envelope, transcript: Transcript) -> Self {
        let Origin { endpoint, headers, tenant, client, upstream, model, summariser, mut settings } = origin;
        let Envelope { options, wrapper } = envelope;
        // A client may opt out of compaction, but not out of the limit.
        let asks_to_reject =
            || headers.get(MODE).is_some_and(|mode| mode.as_bytes().eq_ignore_ascii_case(b"reject"));
        if settings.mode.rewrites() && asks_to_reject() {
            settings.mode = Mode::Reject;
        }
        let quirks = client.quirks();
        let signal = if settings.mode == Mode::Observe { None } else { quirks.signal(endpoint.api) };
        let secret = transcript.reader.secret;
        let route = |model: &ModelProfile| Route::new(secret, tenant, upstream, &model.name);
        let session = quirks.session(headers);
        let keys = Keys {
            tenant,
            route: route(&model),
            session: Session::new(secret, tenant, client, session),
            has_session: session.iter().any(Option::is_some),
            signalable: signal.is_some() && endpoint.purpose == Purpose::Generate,
        };
        Self {
            summariser: summariser.filter(|other| other.name != model.name).map(|other| {
                let route = route(&other);
                (other, route)
            }),
            own_compaction: quirks.is_own_compaction(headers, &transcript),
            subscription: clients::is_subscription(headers),
            rewritable: !options.server_state && !transcript.has_role(Role::Restart),
            client_trigger: (quirks.trigger)(&model.name, headers),
            upstream_key: secret.of((tenant, upstream)),
            inventory: OnceLock::new(),
            endpoint,
            transcript,
            options,
            model,
            settings,
            client,
            signal,
            tenant,
            keys,
            wrapper,
        }
    }

    pub fn api(&self) -> Api {
        self.endpoint.api
    }

    /// Whether the provider's overflow wording would make the client compact itself.
    pub(super) fn compacts_when_refused(&self) -> bool {
        self.signal.is_some() && !self.own_compaction
    }

    /// Whether anything in the body may be changed.
    pub(super) fn may_change(&self) -> bool {
        self.settings.mode.rewrites() && self.rewritable
    }

    /// A reference may stand for a call or a result, so its round cannot leave safely.
    pub(super) fn may_remove_rounds(&self) -> bool {
        self.settings.compaction.strategy != Strategy::Prune && !self.transcript.has_role(Role::Reference)
    }

    /// The smallest output cap that still leaves room for an answer.
    pub(super) fn least_output(&self) -> Tokens {
        match self.options.output_cap {
            Some(_) => self.api().format().least_output_cap(&self.transcript.fields()),
            None => Tokens::ZERO,
        }
    }

    /// The route of the model that writes this request's summaries.
    pub(super) fn summary_route(&self) -> Route {
        self.summariser.as_ref().map_or(self.keys.route, |(_, route)| *route)
    }

    /// Side requests leave no records, so that they are not taken for the conversation's next step.
    pub(super) fn is_remembered(&self) -> bool {
        !self.own_compaction && self.endpoint.purpose == Purpose::Generate
    }

    /// The body to send, or None if the client's own will do.
    pub(super) fn body(&self, rewrite: &Rewrite, lowered_cap: Option<Tokens>) -> Option<Vec<u8>> {
        let changes =
            lowered_cap.map(|cap| self.api().dialect().lower_output_cap(&self.transcript.fields(), cap));
        let body = rewrite.body(&self.transcript, &changes.unwrap_or_default())?;
        Some(match self.wrapper {
            Some(name) => [format!("{{\"{name}\":").as_bytes(), &body, b"}"].concat(),
            None => body,
        })
    }
}
