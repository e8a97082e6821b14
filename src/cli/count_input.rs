//! A saved request: its body, and which API it is for.

use anyhow::{Context, bail};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;

use plimsoll_core::api::{Api, Endpoint, Platform, Purpose, json};

pub struct Saved {
    pub endpoint: Endpoint,
    pub body: Bytes,
}

/// A request with its path: our own form, or a line of an OpenAI or Anthropic batch.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(alias = "url")]
    path: Option<String>,
    #[serde(borrow, alias = "body", alias = "params", alias = "generateContentRequest")]
    request: Option<&'a RawValue>,
}

impl Saved {
    /// `path` is from the command line, and beats the file's.
    pub fn read(saved: &[u8], path: Option<&str>) -> anyhow::Result<Self> {
        let saved = str::from_utf8(saved).context("the request is not in UTF-8 or UTF-16")?.trim();
        if !saved.starts_with('{') {
            bail!("the request is {}", if saved.is_empty() { "empty" } else { "not a JSON object" });
        }
        let envelope: Envelope = serde_json::from_str(saved).map_err(|error| {
            let several = error.to_string().starts_with("trailing characters");
            let hint = if several { "; for one request on each line, use --jsonl" } else { "" };
            anyhow::anyhow!("the request is not valid JSON: {error}{hint}")
        })?;
        let path = path.or(envelope.path.as_deref());
        if let Some(inner) = envelope.request.filter(|inner| inner.get().starts_with('{')) {
            let innermost =
                serde_json::from_str::<Envelope>(inner.get()).ok().and_then(|inner| inner.request);
            return Self::new(innermost.unwrap_or(inner).get(), path);
        }
        Self::new(saved, path)
    }

    fn new(body: &str, path: Option<&str>) -> anyhow::Result<Self> {
        let endpoint = match path {
            Some(path) => {
                let bare = ["/", path.split('?').next().unwrap_or(path)].concat();
                Endpoint::of(&bare).with_context(|| format!("{path:?} is not the path of a chat API"))?
            }
            None => {
                let api = Api::of_body(&json::parse(body.as_bytes())?)
                    .context("the request has no `messages`, `input` or `contents`")?;
                Endpoint { api, purpose: Purpose::Generate, platform: Platform::Native, model: None }
            }
        };
        Ok(Self { endpoint, body: Bytes::copy_from_slice(body.as_bytes()) })
    }
}
