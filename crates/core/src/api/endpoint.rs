//! What a request's path says, and the layouts of paths that several APIs share.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Api;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub api: Api,
    pub purpose: Purpose,
    pub platform: Platform,
    /// The model, where the path names it.
    pub model: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Generate,
    /// The client's own token count.
    Count,
}

/// Whose path layout the request uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Native,
    /// The model is a deployment name, which need not name a model.
    Azure,
    Vertex,
    Bedrock,
}

const AZURE_DEPLOYMENTS: &str = "/openai/deployments/";
const BEDROCK_MODELS: &str = "/model/";

impl Platform {
    /// Corrects what a path says by the upstream's host. Groq and Bedrock have paths like Azure's.
    pub fn on(self, host: &str) -> Self {
        match host {
            "api.groq.com" => Self::Native,
            _ if host.ends_with(".azure.com") => Self::Azure,
            _ if host.starts_with("bedrock-") && host.ends_with(".api.aws") => Self::Bedrock,
            _ => self,
        }
    }
}

impl Endpoint {
    /// For a path that ends in the API's own words, on any server or on Azure. `parent` is the path
    /// without its last segment, here and below.
    pub(super) fn native(api: Api, purpose: Purpose, parent: &str) -> Self {
        let deployment = parent.split_once(AZURE_DEPLOYMENTS).and_then(|(_, rest)| rest.split('/').next());
        let azure = deployment.is_some() || parent.starts_with("/openai") || parent == "/models/chat";
        let platform = if azure { Platform::Azure } else { Platform::Native };
        Self { api, purpose, platform, model: deployment.map(decoded) }
    }

    pub(super) fn bedrock(api: Api, parent: &str) -> Option<Self> {
        let model = decoded(parent.split_once(BEDROCK_MODELS)?.1);
        Some(Self { api, purpose: Purpose::Generate, platform: Platform::Bedrock, model: Some(model) })
    }

    pub(super) fn google(api: Api, purpose: Purpose, parent: &str, model: Option<&str>) -> Self {
        let vertex = parent.contains("/publishers/") || parent.contains("/projects/");
        let platform = if vertex { Platform::Vertex } else { Platform::Native };
        Self { api, purpose, platform, model: model.map(str::to_owned) }
    }
}

pub(super) fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn decoded(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().into_owned()
}

/// The same path for another model. Only Azure has the model in it.
pub(super) fn native_path(path: &str, model: &str) -> String {
    let around =
        path.split_once(AZURE_DEPLOYMENTS).and_then(|(before, rest)| Some((before, rest.split_once('/')?.1)));
    match around {
        Some((before, after)) => format!("{before}{AZURE_DEPLOYMENTS}{}/{after}", encoded(model)),
        None => path.to_owned(),
    }
}

/// The path of a model's action, on the same Bedrock as `path`.
pub(super) fn bedrock_path(path: &str, model: &str, action: &str) -> String {
    let base = path.split_once(BEDROCK_MODELS).map_or("", |(before, _)| before);
    format!("{base}{BEDROCK_MODELS}{}/{action}", encoded(model))
}

/// The path of a model's method, in the same Google collection as `path`.
pub(super) fn google_path(path: &str, model: &str, method: &str) -> String {
    let parent = path.trim_end_matches('/').rsplit_once('/').map_or("", |(parent, _)| parent);
    format!("{parent}/{}:{method}", encoded(model))
}

fn encoded(model: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'@');
    utf8_percent_encode(model, ESCAPED).to_string()
}
