//! The dialect of each API, and the API of each path.

use strum::IntoEnumIterator;

use super::{Api, Dialect, Endpoint, Format, anthropic, chat, converse, gemini, ollama, responses};

impl Api {
    pub fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Chat => &chat::Chat,
            Self::Responses => &responses::Responses,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
            Self::Ollama => &ollama::Ollama,
            Self::Converse => &converse::Converse,
        }
    }

    pub fn format(self) -> &'static Format {
        self.dialect().format()
    }
}

impl Endpoint {
    /// Recognises a POST path, without its query, by its end, because gateways put any prefix before it.
    pub fn of(path: &str) -> Option<Self> {
        let (parent, last) = path.trim_end_matches('/').rsplit_once('/')?;
        Api::iter().find_map(|api| api.dialect().endpoint(parent, last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Api::*, Platform::*, Purpose::*};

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
