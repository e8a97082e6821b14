//! A chat request, read and counted, with all that is settled about it before any decision.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use http::{HeaderName, Request, Response, header::AUTHORIZATION};
use http_body_util::BodyExt;
use serde_json::value::RawValue;

use super::profile::Profile;
use crate::{
    api::{Api, Options, Purpose, Reason, Refusal, json::Unreadable},
    clients::{self, Client, Signal},
    policy::{Compaction, Mode},
    proxy::{App, Body, RequestHead, offload::offload_if, respond, upload::Upload},
    state::Keys,
    transcript::{Fingerprint, Scope, Secret, SplitBody, Transcript},
};

/// Each takes about a millisecond. More goes to another thread, so that small requests never
/// queue behind a large one.
const INLINE_SPLIT: usize = 1 << 20;
const INLINE_COUNT: usize = 128 << 10;
/// Longer than any model's name or ARN. Only this much is ever logged or stored.
const MAX_MODEL_NAME: usize = 256;
static CREDENTIALS: [HeaderName; 4] = [
    AUTHORIZATION,
    HeaderName::from_static("x-api-key"),
    HeaderName::from_static("api-key"),
    HeaderName::from_static("x-goog-api-key"),
];
const MODE: HeaderName = HeaderName::from_static("x-plimsoll-mode");
/// They describe the body as the client sent it.
pub const BODY_HEADERS: [&str; 5] =
    ["content-encoding", "content-md5", "content-digest", "digest", "x-amz-content-sha256"];
/// Gemini's count call may wrap the request in a field of this name.
const GEMINI_WRAPPER: &str = "generateContentRequest";

pub struct Job {
    pub app: Arc<App>,
    pub call: RequestHead,
    pub transcript: Transcript,
    pub model: Arc<Profile>,
    pub options: Options,
    pub mode: Mode,
    pub compaction: Compaction,
    pub client: Client,
    pub signal: Option<Signal>,
    pub own_compaction: bool,
    pub subscription: bool,
    /// No part of its prompt is held by the provider.
    pub rewritable: bool,
    pub tenant: Fingerprint,
    pub keys: Keys,
    pub started: Instant,
    wrapped: bool,
    /// Its permit lasts while anything, a background summary too, still holds the body.
    upload: Upload,
}

/// Forwards a request, and its response unwatched.
pub async fn relay(app: &App, call: &RequestHead, request: Request<Bytes>) -> Response<Body> {
    match call.upstream.send(request).await {
        Ok(response) => response.map(BodyExt::boxed_unsync),
        Err(error) => respond::refuse(app, call.endpoint.api, &error.into()),
    }
}

impl Job {
    /// The error is the answer to a body that cannot be counted.
    pub async fn read(
        app: Arc<App>,
        call: RequestHead,
        mut upload: Upload,
    ) -> Result<Arc<Self>, Response<Body>> {
        let (started, api, secret) = (Instant::now(), call.endpoint.api, app.state.secret());
        let tenant = secret.of(credential(&call));
        let client_rule = call.config().client(&call.headers);
        let client =
            client_rule.and_then(|rule| rule.like).unwrap_or_else(|| Client::recognise(&call.headers));
        let inner = unwrap_count_call(&call, &upload.decoded);
        let (wrapped, body) = (inner.is_some(), inner.unwrap_or_else(|| upload.decoded.clone()));

        let counted = async {
            let scope = Scope { secret, tenant, cache: app.chat.cache.clone() };
            let (is_large, named) = (body.len() > INLINE_SPLIT, call.endpoint.model.clone());
            let (split_body, mut model, options) =
                offload_if(is_large, move || split(api, body, scope, named)).await?;
            upload.make_room_for(split_body.weight()).await;
            model.truncate(model.floor_char_boundary(MAX_MODEL_NAME));
            let model = call.snapshot.profiles.get(&call, &model, secret);
            let counter = model.counter.clone();
            let is_loaded = counter.is_loaded();
            let lookup = split_body.look_up(counter, client.quirks().rewrites_results);
            let transcript =
                offload_if(lookup.unseen_bytes > INLINE_COUNT || !is_loaded, move || lookup.count()).await?;
            upload.make_room_for(transcript.weight()).await;
            Ok((transcript, model, options))
        };
        let (transcript, model, options) = match counted.await {
            Ok(counted) => counted,
            Err(Unreadable::Malformed) => {
                app.metrics.passthrough.with_label_values(&["unparsed"]).inc();
                return Err(Box::pin(relay(&app, &call, call.request(upload.received))).await);
            }
            Err(limit) => {
                return Err(respond::refuse(
                    &app,
                    api,
                    &Refusal::new(Reason::BodyTooComplex, format!("{limit}.")),
                ));
            }
        };

        let (mut mode, compaction) =
            call.config().settings(&call.upstream.overrides, model.rule.as_ref(), client_rule);
        // A client may opt out of compaction, but not out of the limit.
        if mode.rewrites()
            && call.headers.get(MODE).is_some_and(|asked| asked.as_bytes().eq_ignore_ascii_case(b"reject"))
        {
            mode = Mode::Reject;
        }
        let quirks = client.quirks();
        let signal = quirks.signal(api).filter(|_| mode != Mode::Observe);
        let own_compaction = quirks.is_own_compaction(&call.headers, &transcript);
        let session = quirks.session(&call.headers);
        let keys = Keys {
            route: route(secret, tenant, &call, &model.name),
            session: secret.of((tenant, client as u8, session)),
            has_session: session.iter().any(Option::is_some),
            signalable: signal.is_some() && call.endpoint.purpose == Purpose::Generate,
        };
        let rewritable = !options.server_state && !transcript.leans_on_provider();
        let subscription = clients::is_subscription(&call.headers);
        Ok(Arc::new(Self {
            app,
            call,
            transcript,
            model,
            options,
            mode,
            compaction,
            client,
            signal,
            own_compaction,
            subscription,
            rewritable,
            tenant,
            keys,
            started,
            wrapped,
            upload,
        }))
    }

    pub fn compacts_when_refused(&self) -> bool {
        self.signal.is_some() && !self.own_compaction
    }

    /// The client's request, with its own body or a rewritten one.
    pub fn request(&self, rewritten: Option<Vec<u8>>) -> Request<Bytes> {
        let Some(mut body) = rewritten else { return self.call.request(self.upload.received.clone()) };
        if self.wrapped {
            body = [format!("{{\"{GEMINI_WRAPPER}\":").as_bytes(), &body, b"}"].concat();
        }
        let mut request = self.call.request(body.into());
        for name in BODY_HEADERS {
            request.headers_mut().remove(name);
        }
        request
    }

    pub fn route(&self, model: &str) -> Fingerprint {
        route(self.transcript.reader.secret, self.tenant, &self.call, model)
    }

    /// Side requests leave no trace: they must not be taken for the conversation's next step.
    pub fn is_remembered(&self) -> bool {
        !self.own_compaction && self.call.endpoint.purpose == Purpose::Generate
    }
}

/// The split_body, the model unless the path has `named` it, and the options.
fn split(
    api: Api,
    body: Bytes,
    scope: Scope,
    named: Option<String>,
) -> Result<(SplitBody, String, Options), Unreadable> {
    let split_body = SplitBody::new(api, body, scope)?;
    let fields = split_body.fields();
    let model = named.or_else(|| fields.get("model")).unwrap_or_default();
    let options = api.dialect().options(&fields);
    Ok((split_body, model, options))
}

fn route(secret: Secret, tenant: Fingerprint, call: &RequestHead, model: &str) -> Fingerprint {
    secret.of((tenant, &call.upstream.name, model))
}

/// What tells this tenant from others.
fn credential(call: &RequestHead) -> [Option<&[u8]>; 6] {
    let header = |name: &HeaderName| call.headers.get(name).map(|value| value.as_bytes());
    let named = call
        .config()
        .tenant_header
        .as_ref()
        .and_then(|name| header(&name.0))
        .filter(|value| !value.is_empty());
    if call.config().single_tenant || named.is_some() {
        return [named.filter(|_| !call.config().single_tenant), None, None, None, None, None];
    }
    let in_query =
        call.target.query().and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("key=")));
    let [bearer, anthropic, azure, google] = CREDENTIALS.each_ref().map(header);
    [None, bearer, anthropic, azure, google, in_query.map(str::as_bytes)]
}

fn unwrap_count_call(call: &RequestHead, body: &Bytes) -> Option<Bytes> {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Wrapper<'a> {
        #[serde(borrow, alias = "generate_content_request")]
        generate_content_request: &'a RawValue,
    }
    if (call.endpoint.api, call.endpoint.purpose) != (Api::Gemini, Purpose::Count) {
        return None;
    }
    let inner = serde_json::from_slice::<Wrapper>(body).ok()?.generate_content_request;
    Some(body.slice_ref(inner.get().as_bytes()))
}
