//! What the configuration says of one model.

use plimsoll_core::{
    Tokens,
    api::Endpoint,
    exchange::{ModelProfile, Upstream},
    limit::ConfiguredWindow,
};

use super::{BaseUrl, Config};

impl Config {
    /// The profile of a model on the upstream at `url`.
    pub fn profile(&self, model: &str, endpoint: &Endpoint, url: Option<&BaseUrl>) -> ModelProfile {
        let rule = self.model(model);
        let window = rule.and_then(|rule| match (rule.context_window, rule.max_input_tokens) {
            (Some(tokens), _) => Some(ConfiguredWindow::Context(Tokens(tokens.get()))),
            (None, tokens) => Some(ConfiguredWindow::MaxInput(Tokens(tokens?.get()))),
        });
        let tokenizer = rule.and_then(|rule| Some(&rule.tokenizer.as_ref()?.tokenizer));
        let upstream = url.map(|url| Upstream { host: url.authority.host(), port: url.authority.port_u16() });
        ModelProfile::new(model, endpoint, upstream.unwrap_or_default(), window, tokenizer)
    }
}
