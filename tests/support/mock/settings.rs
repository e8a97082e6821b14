//! The mock's settings. The JSON names are those of `POST /mock/settings`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub window: u64,
    /// The window for summary calls, when they go to a larger model.
    pub summary_window: Option<u64>,
    /// Whether requested output counts against the window. If unset, the model's family decides.
    pub output_shares_window: Option<bool>,
    /// Tokens for each o200k token. If unset, the model's family decides.
    pub ratio: Option<f64>,
    /// A status and body to give for an overflow, in place of the API's own.
    pub overflow_error: Option<(u16, String)>,
    /// The most that one request may hold.
    pub max_bytes: Option<usize>,
    pub max_images: Option<usize>,
    pub summariser: Summariser,
    /// What a working summariser writes, in place of its numbered stock sentence.
    pub summary_text: Option<String>,
    /// Chat requests get no answer while this is set.
    pub hold_chat: bool,
    pub count_endpoints: bool,
    /// The server whose discovery endpoints are offered. With Ollama, every path also truncates silently.
    pub discovery: Option<Server>,
    pub discovery_health: Health,
    /// The models that discovery lists.
    pub models: Vec<String>,
    /// The encoding of each answer whose request accepts it.
    pub compress: Option<Encoding>,
    /// Lets Gemini contents of one role follow each other, as Google's SDKs send them after streaming.
    pub lenient_roles: bool,
    /// Accepts any signature on a thinking block, so that a test can write the block by hand.
    pub lenient_signatures: bool,
    /// Files for a real client to read, one in each round.
    pub files: Vec<String>,
    /// How many of the newest requests to remember whole.
    pub remember: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            window: 32_768,
            summary_window: None,
            output_shares_window: None,
            ratio: None,
            overflow_error: None,
            max_bytes: None,
            max_images: None,
            summariser: Summariser::Forget,
            summary_text: None,
            hold_chat: false,
            count_endpoints: true,
            discovery: None,
            discovery_health: Health::Up,
            models: Vec::new(),
            compress: None,
            lenient_roles: false,
            lenient_signatures: false,
            files: Vec::new(),
            remember: 1_000,
        }
    }
}

impl Settings {
    pub fn window(window: u64) -> Self {
        Self { window, ..Self::default() }
    }
}

/// How the proxy's summary calls are answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Summariser {
    /// Succeeds with `SUMMARY-n`, and keeps nothing of the history.
    Forget,
    /// HTTP 500.
    Fail,
    /// No answer until the setting changes; the call is then answered as the new one says.
    Hang,
    Blank,
    /// Stops at its output cap.
    CutOff,
    /// The stream ends before its closing events.
    Unfinished,
    /// Succeeds with twice the window.
    Huge,
    /// Writes a word to an event until its output cap, as a very small model does. Chat Completions only.
    Ramble,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Server {
    Anthropic,
    Gemini,
    LlamaCpp,
    Ollama,
    OpenRouter,
    Vllm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Up,
    Failing,
    /// It answers 401, as to a wrong key.
    Denying,
    Hanging,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    Gzip,
    Zstd,
}

impl Encoding {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
        }
    }

    pub fn encode(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                std::io::Write::write_all(&mut encoder, bytes).unwrap();
                encoder.finish().unwrap()
            }
            Self::Zstd => zstd::encode_all(bytes, 1).unwrap(),
        }
    }

    /// The body that these headers describe. One that does not decode is left as it is.
    pub fn decode(headers: &http::HeaderMap, body: &bytes::Bytes) -> bytes::Bytes {
        let mut plain = Vec::new();
        let decoded = match headers.get("content-encoding").map(|value| value.as_bytes()) {
            Some(b"gzip") => std::io::copy(&mut flate2::read::GzDecoder::new(&body[..]), &mut plain).is_ok(),
            Some(b"zstd") => zstd::stream::copy_decode(&body[..], &mut plain).is_ok(),
            _ => false,
        };
        if decoded { plain.into() } else { body.clone() }
    }
}
