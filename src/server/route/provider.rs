//! Tells whose API a request is for when no upstream is configured.
//!
//! Many providers speak OpenAI's and Anthropic's formats, so a path alone does not show where a
//! credential belongs. The path and every credential must agree.

use http::header::AUTHORIZATION;
use http::request::Parts;

use crate::upstream::path::{ANTHROPIC_ONLY, OPENAI_ONLY, SHARED, split_first};
use plimsoll_core::api::{Api, Endpoint, Platform, Reason, Refusal};

/// Real keys are longer than this (the shortest, Mistral's, have 32 characters); placeholders are not.
const SHORTEST_KEY: usize = 30;
/// "OpenAI" in base64, which its keys carry in their middle.
const OPENAI_MARK: &str = "T3BlbkFJ";
const OPENAI_PREFIXES: [&str; 4] = ["sk-proj-", "sk-svcacct-", "sk-admin-", "ek_"];
const GOOGLE_PREFIXES: [&str; 3] = ["AIza", "AQ.", "ya29."];
/// OpenRouter, Groq, xAI, Perplexity, Hugging Face, NVIDIA, Cerebras, Fireworks, Bedrock and GitHub.
const OTHER_PREFIXES: [&str; 12] = [
    "sk-or-",
    "gsk_",
    "xai-",
    "pplx-",
    "hf_",
    "nvapi-",
    "csk-",
    "fw_",
    "ABSK",
    "bedrock-api-key-",
    "gho_",
    "ghu_",
];
/// What comes after `/api` in Ollama's API.
const OLLAMA: [&str; 19] = [
    "blobs",
    "chat",
    "copy",
    "create",
    "delete",
    "embed",
    "embeddings",
    "experimental",
    "generate",
    "me",
    "ps",
    "pull",
    "push",
    "show",
    "signout",
    "status",
    "tags",
    "user",
    "version",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Provider {
    OpenAi,
    /// OpenAI's API for a ChatGPT login.
    ChatGpt,
    Anthropic,
    Gemini,
    Ollama,
}

/// What one part of a request says about its provider.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Of(Provider),
    /// A provider that has no built-in route.
    Other,
    Silent,
}

impl Provider {
    pub fn url(self) -> &'static str {
        match self {
            Self::OpenAi => "https://api.openai.com/v1",
            Self::ChatGpt => "https://chatgpt.com/backend-api/codex",
            Self::Anthropic => "https://api.anthropic.com/v1",
            Self::Gemini => "https://generativelanguage.googleapis.com",
            Self::Ollama => "http://127.0.0.1:11434",
        }
    }

    pub fn of(head: &Parts, endpoint: Option<&Endpoint>) -> Result<Self, Refusal> {
        let refuse = |problem: &str| {
            let guidance = format!(
                "{problem}, so the request was not sent. Start Plimsoll with `--upstream URL`, or add \
                 `[upstreams.NAME]` to its configuration and put /NAME in the client's base URL."
            );
            Refusal::new(Reason::UnknownRoute, guidance)
        };
        let login = head.headers.contains_key("chatgpt-account-id");
        let openai = if login { Self::ChatGpt } else { Self::OpenAi };
        let by_path = match path_sign(head.uri.path(), endpoint, openai) {
            Sign::Of(provider) => Some(provider),
            Sign::Silent => None,
            Sign::Other => return Err(refuse("This path has no built-in provider")),
        };

        let mut provider = by_path;
        for sign in credential_signs(head, login) {
            match sign {
                Sign::Silent => {}
                Sign::Of(named) if provider.is_none_or(|provider| provider == named) => {
                    provider = Some(named)
                }
                _ => {
                    return Err(refuse("The credential does not look like one for the maker of this API"));
                }
            }
        }
        // With only placeholders for keys, the headers that an SDK puts them in still tell.
        let has = |name| head.headers.contains_key(name);
        provider
            .or((has("anthropic-version") || has("x-api-key")).then_some(Self::Anthropic))
            .or(bearer(head).any(|key| key.starts_with("sk-")).then_some(openai))
            .ok_or_else(|| refuse("Neither the path nor a credential shows which provider this is for"))
    }
}

fn path_sign(path: &str, endpoint: Option<&Endpoint>, openai: Provider) -> Sign {
    let (first, rest) = split_first(path);
    let (second, _) = split_first(rest);
    let resource = if first == "v1" { second } else { first };
    match first {
        _ if endpoint.is_some_and(|endpoint| endpoint.platform != Platform::Native) => Sign::Other,
        "v1beta" | "v1alpha" | "upload" | "download" => Sign::Of(Provider::Gemini),
        "v1" if endpoint.is_some_and(|endpoint| endpoint.api == Api::Gemini) => Sign::Of(Provider::Gemini),
        "api" if OLLAMA.contains(&second) => Sign::Of(Provider::Ollama),
        // Ollama's clients check that it is running.
        _ if path == "/" => Sign::Of(Provider::Ollama),
        // Anthropic's SDKs exchange a workload's identity for an access token.
        _ if path == "/v1/oauth/token" => Sign::Of(Provider::Anthropic),
        // Claude Code's check that it is online.
        "api" if second == "hello" => Sign::Of(Provider::Anthropic),
        _ if OPENAI_ONLY.contains(&resource) => Sign::Of(openai),
        _ if ANTHROPIC_ONLY.contains(&resource) => Sign::Of(Provider::Anthropic),
        _ if endpoint.is_some() || resource == "projects" => Sign::Other,
        _ if first == "v1" || SHARED.contains(&first) => Sign::Silent,
        _ => Sign::Other,
    }
}

fn credential_signs(head: &Parts, login: bool) -> impl Iterator<Item = Sign> {
    let bearer = bearer(head).map(move |key| match key_sign(key) {
        // A ChatGPT login's token is a JWT, which names no provider on its face.
        _ if login && key.starts_with("eyJ") => Sign::Of(Provider::ChatGpt),
        sign => sign,
    });
    let in_query =
        head.uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.strip_prefix("key="));
    let google = values(head, "x-goog-api-key").chain(in_query).map(|key| match key_sign(key) {
        Sign::Silent => Sign::Of(Provider::Gemini),
        sign => sign,
    });
    let azure = values(head, "api-key").map(|_| Sign::Other);
    let login = login.then_some(Sign::Of(Provider::ChatGpt));
    bearer.chain(values(head, "x-api-key").map(key_sign)).chain(google).chain(azure).chain(login)
}

fn key_sign(key: &str) -> Sign {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| key.starts_with(prefix));
    match () {
        () if key.starts_with("sk-ant-") => Sign::Of(Provider::Anthropic),
        () if starts(&GOOGLE_PREFIXES) => Sign::Of(Provider::Gemini),
        () if starts(&OPENAI_PREFIXES) || key.contains(OPENAI_MARK) => Sign::Of(Provider::OpenAi),
        () if starts(&OTHER_PREFIXES) || key.len() >= SHORTEST_KEY => Sign::Other,
        () => Sign::Silent,
    }
}

fn bearer(head: &Parts) -> impl Iterator<Item = &str> {
    values(head, AUTHORIZATION.as_str())
        .map(|value| value.split_once(' ').map_or(value, |(_, key)| key.trim()))
}

fn values<'a>(head: &'a Parts, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    head.headers.get_all(name).into_iter().filter_map(|value| std::str::from_utf8(value.as_bytes()).ok())
}
