//! Which API a path belongs to.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
    Converse,
}

impl Api {
    pub const ALL: [Self; 6] =
        [Self::Chat, Self::Responses, Self::Anthropic, Self::Gemini, Self::Ollama, Self::Converse];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    Native,
    Vertex,
    Bedrock,
}

#[derive(Clone, Debug)]
pub struct Route {
    pub api: Api,
    pub host: Host,
    pub counting: bool,
    /// The model and the stream flag, on APIs that put them in the path.
    pub model: Option<String>,
    pub stream: Option<bool>,
    /// Gemini streams a JSON array unless `alt=sse` is asked for.
    pub sse: bool,
}

impl Route {
    pub fn of(path_and_query: &str) -> Option<Self> {
        let (path, query) = path_and_query.split_once('?').unwrap_or((path_and_query, ""));
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let route = |api, counting| Self {
            api,
            host: Host::Native,
            counting,
            model: None,
            stream: None,
            sse: query.contains("alt=sse"),
        };

        if let Some((model, action)) = path.strip_prefix("/model/").and_then(|rest| rest.rsplit_once('/')) {
            let api = match action {
                "converse" | "converse-stream" => Api::Converse,
                "invoke" | "invoke-with-response-stream" => Api::Anthropic,
                _ => return None,
            };
            let stream = Some(action.ends_with("stream"));
            return Some(Self {
                host: Host::Bedrock,
                model: Some(model.into()),
                stream,
                ..route(api, false)
            });
        }
        if let Some((model, method)) = path.split_once("/models/").and_then(|(_, rest)| rest.rsplit_once(':'))
        {
            let host = if path.contains("/publishers/") { Host::Vertex } else { Host::Native };
            let named = Self { host, model: Some(model.into()), ..route(Api::Gemini, false) };
            return match method {
                "generateContent" => Some(Self { stream: Some(false), ..named }),
                "streamGenerateContent" => Some(Self { stream: Some(true), ..named }),
                "countTokens" => Some(Self { counting: true, ..named }),
                "rawPredict" if model == "count-tokens" => Some(Self { host, ..route(Api::Anthropic, true) }),
                "rawPredict" | "streamRawPredict" => Some(Self { api: Api::Anthropic, ..named }),
                _ => None,
            };
        }
        if let Some(rest) = path.strip_prefix("/openai/deployments/") {
            let deployment =
                rest.strip_suffix("/chat/completions").filter(|_| query.contains("api-version="))?;
            return Some(Self { model: Some(deployment.into()), ..route(Api::Chat, false) });
        }
        // Whole paths, so that a doubled or missing `/v1` is a 404 as it would be anywhere.
        let gateways = ["/openai", "/anthropic", "/api"];
        let native = gateways
            .iter()
            .find_map(|prefix| path.strip_prefix(prefix).filter(|rest| rest.starts_with("/v1/")));
        Some(match native.unwrap_or(&path) {
            "/v1/chat/completions" | "/models/chat/completions" => route(Api::Chat, false),
            "/v1/responses" | "/openai/responses" => route(Api::Responses, false),
            "/v1/responses/input_tokens" => route(Api::Responses, true),
            "/v1/messages" => route(Api::Anthropic, false),
            "/v1/messages/count_tokens" => route(Api::Anthropic, true),
            "/api/chat" => route(Api::Ollama, false),
            _ => return None,
        })
    }
}
