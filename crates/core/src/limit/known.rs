//! What the configuration, the catalogue and the server say of a model's window.

use super::BodyLimit;
use crate::{
    Tokens,
    api::{Endpoint, Platform, Vendor},
    models::{self, Model, Output, Window},
};

/// A size from `[[models]]`.
#[derive(Clone, Copy, Debug)]
pub enum ConfiguredWindow {
    MaxInput(Tokens),
    /// Input and output share it.
    Context(Tokens),
}

/// What is known of one model on one upstream without asking the server.
#[derive(Clone, Copy, Debug, Default)]
pub struct KnownLimits {
    pub(super) configured: Option<Window>,
    pub listed: Option<&'static Model>,
    pub body: BodyLimit,
    /// The API's own vendor lists windows, but not how a model treats output.
    pub(super) listing_omits_output: bool,
}

/// What a server said about itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Discovered {
    /// For a request that names its own window, this is the largest that the model allows.
    pub window: Option<Window>,
    /// The server drops what does not fit, and gives no error.
    pub truncates: bool,
}

impl KnownLimits {
    /// `host` is the upstream's.
    pub fn new(endpoint: &Endpoint, host: &str, model: &str, configured: Option<ConfiguredWindow>) -> Self {
        // An Azure deployment's name need not be its model's. Bedrock has Azure's paths too, and names of its own.
        let is_deployment = endpoint.platform.on(host) == Platform::Azure;
        let listed =
            models::lookup(model, Some(host)).filter(|_| !is_deployment || models::is_bedrock_name(model));
        Self::of(listed, endpoint, host, configured)
    }

    /// For a model whose entry in the catalogue is settled.
    pub fn of(
        listed: Option<&'static Model>,
        endpoint: &Endpoint,
        host: &str,
        configured: Option<ConfiguredWindow>,
    ) -> Self {
        let format = endpoint.api.format();
        // Most servers check input plus output against a shared window. The catalogue knows the others.
        let unchecked = format.truncates || listed.is_some_and(|known| known.window.output == Output::Shared);
        let configured = configured.map(|configured| match configured {
            ConfiguredWindow::MaxInput(tokens) => Window { tokens, output: Output::Separate },
            ConfiguredWindow::Context(tokens) if unchecked => Window { tokens, output: Output::Shared },
            ConfiguredWindow::Context(tokens) => Window { tokens, output: Output::Checked },
        });
        let listing_omits_output = matches!(format.vendor, Vendor::Anthropic | Vendor::Google);
        let platform = endpoint.platform.on(host);
        let body = listed.map(|model| BodyLimit::of(model, format.vendor, platform)).unwrap_or_default();
        Self { configured, listed, body, listing_omits_output }
    }

    /// A configured limit beats the server's word, so the server need not be asked.
    pub fn is_configured(&self) -> bool {
        self.configured.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MANTLE: &str = "bedrock-mantle.us-east-1.api.aws";

    fn known(host: &str, path: &str, model: &str) -> KnownLimits {
        KnownLimits::new(&Endpoint::of(path).unwrap(), host, model, None)
    }

    #[test]
    fn azures_paths_name_a_deployment_unless_the_host_or_the_name_is_anothers() {
        for (host, model, tokens) in [
            ("acme.openai.azure.com", "gpt-5.5", None),
            ("127.0.0.1", "gpt-5.5", None),
            ("127.0.0.1", "openai.gpt-5.5", Some(922_000)),
            (MANTLE, "openai.gpt-oss-120b", Some(131_072)),
            ("api.groq.com", "openai/gpt-oss-120b", Some(131_072)),
        ] {
            let listed = known(host, "/openai/v1/responses", model).listed;
            assert_eq!(listed.map(|model| model.window.tokens.0), tokens, "{host} {model}");
        }
    }

    #[test]
    fn a_body_has_limits_only_for_a_providers_own_model_and_api() {
        let vertex = "/v1/projects/p/locations/l/publishers/anthropic/models/m:rawPredict";
        for (host, path, model, limits) in [
            ("", "/v1/messages", "claude-opus-5-6", Some((32, 600))),
            ("", "/v1/messages", "claude-haiku-4-5", Some((32, 100))),
            ("", vertex, "claude-opus-5-6", Some((30, 600))),
            ("", "/model/m/converse", "us.anthropic.claude-opus-5-6", Some((20, 600))),
            (MANTLE, "/anthropic/v1/messages", "anthropic.claude-opus-5-6", Some((20, 600))),
            ("", "/v1/responses", "gpt-5.5", Some((512, 1500))),
            (MANTLE, "/v1/responses", "openai.gpt-5.5", None),
            ("", "/v1/chat/completions", "claude-opus-5-6", None),
            ("", "/v1/messages", "claude-homemade", None),
            ("api.z.ai", "/v1/messages", "glm-5", None),
        ] {
            let (bytes, images) = limits.map(|(megabytes, images)| (megabytes << 20, images)).unzip();
            assert_eq!(known(host, path, model).body, BodyLimit { bytes, images }, "{path} {model}");
        }
    }
}
