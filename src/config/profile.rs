//! What the configuration says of one model.

use plimsoll_core::{
    Tokens,
    api::Endpoint,
    exchange::{ModelProfile, Upstream},
    limit::ConfiguredWindow,
    models::{self, Model, Prices},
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
        let upstream = upstream.unwrap_or_default();
        match self.like(model) {
            Some(like) => ModelProfile::alias(model, like, endpoint, upstream, window, tokenizer),
            None => ModelProfile::new(model, endpoint, upstream, window, tokenizer),
        }
    }

    pub fn prices(&self, model: &str) -> Option<Prices> {
        self.like(model).or_else(|| models::lookup(model, None))?.prices
    }

    fn like(&self, model: &str) -> Option<&'static Model> {
        models::named(self.model(model)?.like.as_ref()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn alias_of(like: &str, more: &str) -> Config {
        toml::from_str(&format!("[[models]]\nmatch = 'house-*'\nlike = '{like}'\n{more}")).unwrap()
    }

    fn profile(config: &Config, model: &str, path: &str) -> ModelProfile {
        config.profile(model, &Endpoint::of(path).unwrap(), None)
    }

    #[test]
    fn an_alias_keeps_its_name_and_has_all_else_of_its_model() {
        let config = alias_of("claude-opus-5-6", "");
        let [alias, real] = ["house-1", "claude-opus-5-6"].map(|name| profile(&config, name, "/v1/messages"));
        assert_eq!(&*alias.name, "house-1");
        assert!(alias.binds_thinking);
        assert_eq!((alias.counter.key(), alias.limits.body), (real.counter.key(), real.limits.body));
        assert_eq!(alias.limits.listed.unwrap().window.tokens.0, 1_000_000);
        assert_eq!(config.prices("house-1"), Some(config.prices("claude-opus-5-6").unwrap()));
    }

    #[test]
    fn an_alias_holds_for_a_deployment_and_for_an_open_model_on_any_host() {
        let path = "/openai/deployments/house-1/chat/completions";
        let limits = profile(&alias_of("deepseek-v4-pro", ""), "house-1", path).limits;
        assert_eq!(limits.listed.unwrap().name, "deepseek-v4-pro");
        assert!(
            profile(&alias_of("gpt-5", "max_input_tokens = 9000"), "house-1", path).limits.is_configured()
        );
    }

    #[test]
    fn an_alias_of_an_unknown_model_is_an_error_that_names_both_key_and_value() {
        let error = alias_of("claude-opus", "").validate_rules().unwrap_err().to_string();
        assert!(error.starts_with(r#"`models.0.like`: "claude-opus" is not in"#), "{error}");
    }
}
