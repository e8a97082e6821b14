//! The order of precedence among the sources of a limit.

use super::{Discovered, KnownLimits, Learned, Limit, LimitSource};
use crate::{
    Time, Tokens,
    models::{Output, Window},
};

const OLLAMA_DEFAULT: Tokens = Tokens(4096);

#[derive(Clone, Copy, Default)]
pub struct LimitSources {
    pub known: KnownLimits,
    /// The window that the request itself names, which is Ollama's `num_ctx`.
    pub requested: Option<Tokens>,
    pub discovered: Discovered,
    /// What this conversation's own overflow taught.
    pub own: Option<Learned>,
    /// What an error stated to any conversation of this tenant, upstream and model.
    pub stated: Option<Learned>,
    /// When the configuration was last reloaded.
    pub reloaded_at: Time,
}

impl LimitSources {
    pub fn resolve(&self, now: Time) -> Option<Limit> {
        // A lesson can lower a configured limit, and never raise it.
        let configured = self.known.configured.map_or(Tokens::MAX, |window| window.tokens);
        let valid = |learned: Option<Learned>| {
            learned.filter(|learned| {
                learned.limit.window.tokens <= configured
                    && !learned.is_outdated(self.discovered, self.reloaded_at)
            })
        };
        let trusted = |learned| {
            valid(learned)?
                .trusted(now)
                .map(|limit| Limit { ceiling: limit.ceiling.min(configured), ..limit })
        };
        let declared = self.declared();
        // An older lesson still sizes compactions, but refuses nothing that the declared limit allows.
        let heeded = || {
            let own = valid(self.own)?.heeded(now)?;
            let ceiling =
                declared.map_or(Tokens::MAX, |limit| limit.ceiling).max(own.ceiling).min(configured);
            Some(Limit { ceiling, ..own })
        };
        trusted(self.own).or(trusted(self.stated)).or_else(heeded).or(declared)
    }

    /// The limit that applies until an error teaches another.
    fn declared(&self) -> Option<Limit> {
        let Self { known, discovered, .. } = self;
        let shared = |tokens, source| Limit::new(Window { tokens, output: Output::Shared }, source);
        if let Some(configured) = known.configured
            && self.requested.is_none_or(|requested| requested >= configured.tokens)
        {
            return Some(Limit::new(configured, LimitSource::Configured));
        }
        if let Some(requested) = self.requested {
            let allowed = discovered.window.map_or(Tokens::MAX, |window| window.tokens);
            return Some(shared(requested.min(allowed), LimitSource::Requested));
        }
        if let Some(mut window) = discovered.window {
            if let Some(listed) = known.listed
                && known.listing_omits_output
                && !discovered.truncates
            {
                window.output = listed.window.output;
            }
            return Some(Limit::new(window, LimitSource::Discovered));
        }
        if discovered.truncates {
            return Some(shared(OLLAMA_DEFAULT, LimitSource::OllamaDefault));
        }
        known.listed.map(|listed| Limit::new(listed.window, LimitSource::Catalogue))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{
        api::Endpoint,
        limit::{
            ConfiguredWindow,
            learned::{HEEDED, TRUSTED},
        },
    };

    const START: Time = Time(0);

    fn sources(model: &str, configured: Option<u64>) -> LimitSources {
        let endpoint = Endpoint::of("/v1/chat/completions").unwrap();
        let configured = configured.map(|tokens| ConfiguredWindow::MaxInput(Tokens(tokens)));
        LimitSources { known: KnownLimits::new(&endpoint, "", model, configured), ..Default::default() }
    }

    fn window(tokens: u64) -> Window {
        Window { tokens: Tokens(tokens), output: Output::Separate }
    }

    /// The window and the ceiling.
    fn at(sources: LimitSources, now: Time) -> Option<(u64, u64)> {
        sources.resolve(now).map(|limit| (limit.window.tokens.0, limit.ceiling.0))
    }

    #[test]
    fn the_configuration_beats_the_server_which_beats_the_catalogue() {
        let discovered = Discovered { window: Some(window(50_000)), truncates: false };
        let source = |sources: LimitSources| sources.resolve(START).map(|limit| limit.source);
        assert_eq!(source(sources("unknown", None)), None);
        assert_eq!(source(sources("gpt-4o", None)), Some(LimitSource::Catalogue));
        assert_eq!(
            source(LimitSources { discovered, ..sources("gpt-4o", None) }),
            Some(LimitSource::Discovered)
        );
        assert_eq!(
            source(LimitSources { discovered, ..sources("gpt-4o", Some(90_000)) }),
            Some(LimitSource::Configured)
        );
    }

    #[test]
    fn a_requested_window_holds_up_to_what_is_configured_or_trained() {
        let asking = |sources| LimitSources { requested: Some(Tokens(16_000)), ..sources };
        let trained = Discovered { window: Some(window(8_000)), truncates: true };
        assert_eq!(at(asking(sources("m", Some(32_000))), START), Some((16_000, 16_000)));
        assert_eq!(at(asking(sources("m", Some(9_000))), START), Some((9_000, 9_000)));
        assert_eq!(
            at(asking(LimitSources { discovered: trained, ..sources("m", None) }), START),
            Some((8_000, 8_000))
        );
    }

    #[test]
    fn a_stated_limit_holds_for_the_tenant_for_ten_minutes_and_guides_its_conversation_for_longer() {
        let stated = Some(Learned::new(
            Limit::new(window(16_000), LimitSource::Learned),
            Discovered::default(),
            START,
        ));
        let other = LimitSources { stated, ..sources("m", Some(100_000)) };
        let own = LimitSources { own: stated, ..other };
        assert_eq!(at(other, START + (TRUSTED - Duration::from_secs(1))), Some((16_000, 16_000)));
        assert_eq!(at(other, START + TRUSTED), Some((100_000, 100_000)));
        assert_eq!(at(own, START + TRUSTED), Some((16_000, 100_000)));
        assert_eq!(at(own, START + TRUSTED + HEEDED), Some((100_000, 100_000)));
    }
}
