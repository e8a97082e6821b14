//! Which API a request path belongs to.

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

impl Endpoint {
    /// Recognises a POST path, without its query, by its end: gateways put any prefix before it.
    pub fn of(path: &str) -> Option<Self> {
        let path = path.trim_end_matches('/');
        let (parent, last) = path.rsplit_once('/')?;
        Self::by_name(parent, last)
            .or_else(|| Self::bedrock(parent, last))
            .or_else(|| Self::google(parent, last))
    }

    /// Where to stream a call to `model`, given the `path` that this endpoint was read from.
    pub fn streaming_path(&self, path: &str, model: &str) -> String {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'@');
        let model = utf8_percent_encode(model, ESCAPED);
        let parent = path.trim_end_matches('/').rsplit_once('/').map_or("", |(parent, _)| parent);
        let before = |marker| path.split_once(marker).map_or("", |(before, _)| before);
        match (self.api, self.platform) {
            (Api::Gemini, _) => format!("{parent}/{model}:streamGenerateContent"),
            (Api::Converse, _) => format!("{}/model/{model}/converse-stream", before("/model/")),
            (_, Platform::Bedrock) => {
                format!("{}/model/{model}/invoke-with-response-stream", before("/model/"))
            }
            (Api::Anthropic, _) if self.model.is_some() => format!("{parent}/{model}:streamRawPredict"),
            _ => match path
                .split_once("/openai/deployments/")
                .and_then(|(before, rest)| Some((before, rest.split_once('/')?.1)))
            {
                Some((before, after)) => format!("{before}/openai/deployments/{model}/{after}"),
                None => path.to_owned(),
            },
        }
    }

    fn bedrock(parent: &str, action: &str) -> Option<Self> {
        let api = match action {
            "converse" | "converse-stream" => Api::Converse,
            "invoke" | "invoke-with-response-stream" => Api::Anthropic,
            _ => return None,
        };
        let model = decoded(parent.split_once("/model/")?.1);
        // Each maker has its own body format under `invoke`; an ARN hides the maker.
        if api == Api::Anthropic && !model.contains("anthropic") && !model.starts_with("arn:") {
            return None;
        }
        Some(Self { api, purpose: Purpose::Generate, platform: Platform::Bedrock, model: Some(model) })
    }

    fn google(parent: &str, last: &str) -> Option<Self> {
        let last = decoded(last);
        let (model, method) = last.rsplit_once(':')?;
        let claude = parent.ends_with("/anthropic/models");
        let (api, purpose) = match method {
            "generateContent" | "streamGenerateContent" => (Api::Gemini, Purpose::Generate),
            "countTokens" => (Api::Gemini, Purpose::Count),
            "rawPredict" if claude && model == "count-tokens" => (Api::Anthropic, Purpose::Count),
            "rawPredict" | "streamRawPredict" if claude => (Api::Anthropic, Purpose::Generate),
            _ => return None,
        };
        let vertex = parent.contains("/publishers/") || parent.contains("/projects/");
        let platform = if vertex { Platform::Vertex } else { Platform::Native };
        let model = (model != "count-tokens").then(|| model.to_owned());
        Some(Self { api, purpose, platform, model })
    }

    fn by_name(parent: &str, last: &str) -> Option<Self> {
        let (api, purpose) = match (parent.rsplit('/').next()?, last) {
            ("chat", "completions") => (Api::Chat, Purpose::Generate),
            ("api", "chat") => (Api::Ollama, Purpose::Generate),
            ("messages", "count_tokens") => (Api::Anthropic, Purpose::Count),
            ("responses", "input_tokens") => (Api::Responses, Purpose::Count),
            (_, "responses") => (Api::Responses, Purpose::Generate),
            // OpenAI's threads and conversations have `messages` of their own.
            ("v1" | "", "messages") => (Api::Anthropic, Purpose::Generate),
            _ => return None,
        };
        let deployment =
            parent.split_once("/openai/deployments/").and_then(|(_, rest)| rest.split('/').next());
        let azure = deployment.is_some() || parent.starts_with("/openai") || parent == "/models/chat";
        let platform = if azure { Platform::Azure } else { Platform::Native };
        Some(Self { api, purpose, platform, model: deployment.map(decoded) })
    }
}

fn decoded(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::{Api::*, Platform::*, Purpose::*, *};

    #[test]
    fn each_chat_path_gives_its_api_platform_and_model() {
        let vertex = "/v1/projects/p/locations/l/publishers";
        let cases = [
            ("/v1/chat/completions".to_owned(), Chat, Generate, Native, None),
            ("/api/v1/chat/completions/".into(), Chat, Generate, Native, None),
            ("/v1/responses".into(), Responses, Generate, Native, None),
            ("/v1/responses/input_tokens".into(), Responses, Count, Native, None),
            ("/v1/messages".into(), Anthropic, Generate, Native, None),
            ("/anthropic/v1/messages/count_tokens".into(), Anthropic, Count, Native, None),
            ("/api/chat".into(), Ollama, Generate, Native, None),
            ("/v1beta/models/g:streamGenerateContent".into(), Gemini, Generate, Native, Some("g")),
            ("/v1beta/models/g%3AcountTokens".into(), Gemini, Count, Native, Some("g")),
            ("/openai/deployments/d/chat/completions".into(), Chat, Generate, Azure, Some("d")),
            ("/openai/v1/responses".into(), Responses, Generate, Azure, None),
            (format!("{vertex}/google/models/g:generateContent"), Gemini, Generate, Vertex, Some("g")),
            (format!("{vertex}/anthropic/models/c@1:rawPredict"), Anthropic, Generate, Vertex, Some("c@1")),
            (format!("{vertex}/anthropic/models/count-tokens:rawPredict"), Anthropic, Count, Vertex, None),
            (
                "/model/amazon.nova-v1%3A0/converse-stream".into(),
                Converse,
                Generate,
                Bedrock,
                Some("amazon.nova-v1:0"),
            ),
            ("/model/us.anthropic.c/invoke".into(), Anthropic, Generate, Bedrock, Some("us.anthropic.c")),
        ];
        for (path, api, purpose, platform, model) in cases {
            let expected = Endpoint { api, purpose, platform, model: model.map(str::to_owned) };
            assert_eq!(Endpoint::of(&path), Some(expected), "{path}");
        }
    }

    #[test]
    fn other_paths_are_not_chat() {
        for path in [
            "/v1/models",
            "/v1/completions",
            "/v1/threads/t/messages",
            "/v1/messages/batches",
            "/v1/responses/compact",
            "/model/meta.llama/invoke",
            "/v1beta/models/g:embedContent",
            "",
        ] {
            assert_eq!(Endpoint::of(path), None, "{path}");
        }
    }
}
