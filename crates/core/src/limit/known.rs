//! What the configuration, the catalogue and the server say of a model's window.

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
        // An Azure deployment's name need not be its model's.
        let is_deployment = endpoint.platform == Platform::Azure || host.ends_with(".azure.com");
        let listed = if is_deployment { None } else { models::lookup(model, Some(host)) };
        let format = endpoint.api.format();
        // Most servers check input plus output against a shared window. The catalogue knows the others.
        let unchecked = format.truncates || listed.is_some_and(|known| known.window.output == Output::Shared);
        let configured = configured.map(|configured| match configured {
            ConfiguredWindow::MaxInput(tokens) => Window { tokens, output: Output::Separate },
            ConfiguredWindow::Context(tokens) if unchecked => Window { tokens, output: Output::Shared },
            ConfiguredWindow::Context(tokens) => Window { tokens, output: Output::Checked },
        });
        let listing_omits_output = matches!(format.vendor, Vendor::Anthropic | Vendor::Google);
        Self { configured, listed, listing_omits_output }
    }

    /// A configured limit beats the server's word, so the server need not be asked.
    pub fn is_configured(&self) -> bool {
        self.configured.is_some()
    }
}
