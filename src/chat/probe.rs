//! Asking one server for a model's window, in each place where a server may state it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use http::StatusCode;
use plimsoll_core::{
    api::{Platform, json, ollama_load_body},
    exchange::{ModelProfile, is_ollama_cloud},
    limit::Discovered,
    models::listing,
};
use serde_json::{Value, json};

use super::{RequestHead, discovery_slot::Answer, received::Received, side_call};
use crate::offload::offload_if;

const TIMEOUT: Duration = Duration::from_secs(10);
/// Ollama gives no error, and tells its window only once the model is loaded. The request would
/// have waited for that anyway.
pub const LOAD_TIMEOUT: Duration = Duration::from_secs(45);
/// These hosts publish no windows.
const SILENT_HOSTS: [&str; 2] = ["api.openai.com", "chatgpt.com"];
/// This host describes each model, and is no local server.
const ANTHROPIC_HOST: &str = "api.anthropic.com";
/// An answer of more bytes than this is parsed on another thread.
const INLINE_PARSE: usize = 64 << 10;

pub struct Probe {
    head: RequestHead,
    model: Arc<ModelProfile>,
    /// The request names its own window.
    names_window: bool,
    /// The body that makes Ollama load the model as this request would.
    load: Value,
    /// Some call got a 401 or 403.
    denied: AtomicBool,
    /// Some call got no answer, or an error that may pass.
    failed: AtomicBool,
}

/// Whether the server may state a window, and the credential is ours to ask with.
pub fn may_ask(Received { head, request, .. }: &Received) -> bool {
    let host = head.upstream.host();
    let may_list = match head.endpoint.platform {
        Platform::Native => true,
        // Groq has Azure's `/openai/v1`, and lists its windows there.
        Platform::Azure => head.endpoint.model.is_none() && !host.ends_with(".azure.com"),
        Platform::Vertex | Platform::Bedrock => false,
    };
    may_list && !request.subscription && !SILENT_HOSTS.contains(&host)
}

impl Probe {
    pub fn new(Received { head, request, .. }: &Received) -> Self {
        Self {
            head: head.clone(),
            model: request.model.clone(),
            names_window: request.options.window.is_some(),
            load: ollama_load_body(request.api(), &request.model.name, &request.transcript.fields()),
            denied: AtomicBool::new(false),
            failed: AtomicBool::new(false),
        }
    }

    /// `on_ollama` is called as soon as the server is known to be Ollama, which may then take long.
    pub async fn run(&self, on_ollama: impl FnOnce()) -> Answer {
        let found = self.ask(on_ollama).await;
        match found {
            Discovered { window: Some(_), .. } | Discovered { truncates: true, .. } => Answer::Given(found),
            _ if self.denied.load(Relaxed) => Answer::Denied,
            _ if self.failed.load(Relaxed) => Answer::Failed,
            _ => Answer::Given(found),
        }
    }

    async fn ask(&self, on_ollama: impl FnOnce()) -> Discovered {
        let Self { head, model, .. } = self;
        let paths = head
            .endpoint
            .api
            .dialect()
            .discovery_paths(head.target.path().trim_end_matches('/'), &model.name);
        if let Some(entry) = &paths.entry {
            let window = listing::from_entry(&self.get(entry).await);
            if window.is_some() || !paths.may_be_ollama || head.upstream.host() == ANTHROPIC_HOST {
                return Discovered { window, truncates: false };
            }
        }
        let listed = async {
            match listing::from_list(&self.get(paths.list.as_ref()?).await, &model.name) {
                None => listing::from_props(&self.get(&head.upstream.path("/props")).await),
                window => window,
            }
        };
        let running_path = head.upstream.path("/api/ps");
        let (window, running) = tokio::join!(listed, self.get(&running_path));
        if window.is_some() || !listing::is_ollama(&running) || is_ollama_cloud(&model.name) {
            return Discovered { window, truncates: false };
        }
        on_ollama();
        let window = if self.names_window {
            listing::trained_window(&self.post("/api/show", &json!({"model": &*model.name}), TIMEOUT).await)
        } else {
            // A model that is loaded may have another request's window, and this request would reload it.
            self.post("/api/generate", &self.load, LOAD_TIMEOUT).await;
            listing::from_running(&self.get(&running_path).await, &model.name)
        };
        Discovered { window, truncates: true }
    }

    async fn get(&self, path: &str) -> Value {
        self.fetch(path, None, TIMEOUT).await.unwrap_or_default()
    }

    async fn post(&self, path: &str, body: &Value, timeout: Duration) -> Value {
        let body = body.to_string();
        self.fetch(&self.head.upstream.path(path), Some(body.into()), timeout).await.unwrap_or_default()
    }

    async fn fetch(&self, path: &str, body: Option<Vec<u8>>, timeout: Duration) -> Option<Value> {
        let request = side_call::request(&self.head, "discovery", path, body, false)?;
        let answer = side_call::fetch(&self.head, request, timeout).await;
        match answer.as_ref().map(|(status, _)| *status) {
            Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => self.denied.store(true, Relaxed),
            Some(status) if !status.is_server_error() && status != StatusCode::TOO_MANY_REQUESTS => {}
            _ => self.failed.store(true, Relaxed),
        }
        let (_, body) = answer.filter(|(status, _)| status.is_success())?;
        offload_if(body.len() > INLINE_PARSE, move || json::parse(&body).ok()).await
    }
}
