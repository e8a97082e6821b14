//! The catalogue of models, with their limits and prices.

use std::{collections::HashMap, sync::LazyLock};

use super::{Family, Tier, UNVERSIONED, Window, family::lowercase};
use crate::Tokens;

const TABLE: &str = include_str!("catalogue.tsv");

static CATALOGUE: LazyLock<HashMap<&str, Model>> = LazyLock::new(|| TABLE.lines().filter_map(row).collect());

#[derive(Clone, Debug)]
pub struct Model {
    pub window: Window,
    pub max_output: Option<Tokens>,
    pub prices: Option<Prices>,
    /// The maker's own API hosts, for a model that others may serve with another window.
    hosts: Option<&'static str>,
}

/// List prices, in dollars for a million tokens. Some makers charge more for a very long request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    /// For the shortest lifetime that the maker offers.
    pub cache_write: f64,
}

fn row(line: &'static str) -> Option<(&'static str, Model)> {
    let columns: [&str; 9] = line.split('\t').collect::<Vec<_>>().try_into().ok()?;
    let [name, tokens, output, max_output, hosts, dollars @ ..] = columns;
    let model = Model {
        window: Window { tokens: Tokens(tokens.parse().ok()?), output: output.parse().ok()? },
        max_output: max_output.parse().ok().map(Tokens),
        prices: prices(dollars),
        hosts: (hosts != "*").then_some(hosts),
    };
    Some((name, model))
}

/// Where a maker lists no price for its cache, those tokens cost the same as other input.
fn prices(dollars: [&str; 4]) -> Option<Prices> {
    let [input, output, cache_read, cache_write] = dollars.map(|price| price.parse().ok());
    Some(Prices {
        input: input?,
        output: output?,
        cache_read: cache_read.or(input)?,
        cache_write: cache_write.or(input)?,
    })
}

/// The model of exactly this name, or of which this is the dated, Bedrock, Vertex or fine-tuned
/// form. `host` is the upstream's.
pub fn lookup(name: &str, host: Option<&str>) -> Option<&'static Model> {
    let model = CATALOGUE.get(name).or_else(|| {
        let name = lowercase(name);
        let name = unwrapped(&name);
        CATALOGUE.get(name).or_else(|| CATALOGUE.get(undated(name)?))
    })?;
    let on_host =
        |hosts: &str| hosts.split(',').any(|own| host.is_some_and(|host| own.eq_ignore_ascii_case(host)));
    model.hosts.is_none_or(on_host).then_some(model)
}

/// The name without what a platform puts around it.
fn unwrapped(name: &str) -> &str {
    if let Some(tuned) = name.strip_prefix("ft:") {
        return tuned.split(':').next().unwrap_or(tuned);
    }
    // `us.anthropic.NAME-v1:0`, which may end an ARN.
    if let Some((_, bedrock)) = name.split_once("anthropic.") {
        let revision = bedrock.rsplit_once("-v").filter(|(_, end)| has_shape(end, &["0", "0:0"]));
        return revision.map_or(bedrock, |(name, _)| name);
    }
    name.strip_prefix("models/").unwrap_or(name)
}

fn undated(name: &str) -> Option<&str> {
    ["-0000-00-00", "-00000000", "@00000000", "-000"].into_iter().find_map(|shape| {
        let (bare, date) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        // Only Google numbers its releases.
        (has_shape(date, &[shape]) && (shape != "-000" || bare.starts_with("gemini-"))).then_some(bare)
    })
}

/// In a shape, 0 stands for any digit.
fn has_shape(text: &str, shapes: &[&str]) -> bool {
    let outline = || text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    shapes.iter().any(|shape| outline().eq(shape.bytes()))
}

/// Whether the model refuses a thinking block whose earlier history has changed.
pub fn binds_thinking(name: &str) -> bool {
    match Family::of(name) {
        Family::Claude(UNVERSIONED, _) => false,
        Family::Claude(version, Tier::Fable) => version >= (5, 1),
        Family::Claude(version, _) => version >= (5, 5),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::Output::{self, *};

    fn window(name: &str, host: Option<&str>) -> Option<(u64, Output)> {
        lookup(name, host).map(|model| (model.window.tokens.0, model.window.output))
    }

    #[test]
    fn every_row_of_the_catalogue_is_read() {
        assert_eq!(CATALOGUE.len(), TABLE.lines().filter(|line| !line.starts_with('#')).count());
    }

    #[test]
    fn a_known_name_in_any_platforms_form_has_its_makers_limit() {
        for (name, tokens, output) in [
            ("gpt-4o", 128_000, Checked),
            ("ft:gpt-4.1-mini-2025-04-14:acme::id", 1_047_576, Checked),
            ("gpt-5.1-codex", 272_000, Separate),
            ("gpt-5.5", 922_000, Separate),
            ("GPT-6-Astra-2026-09-30", 922_000, Separate),
            ("claude-sonnet-4@20250514", 200_000, Checked),
            ("eu.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000, Shared),
            (
                "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-4-6-v1",
                1_000_000,
                Shared,
            ),
            ("claude-opus-5-6", 1_000_000, Shared),
            ("models/gemini-2.0-flash-001", 1_048_576, Separate),
            ("gemini-4-argon", 1_048_576, Shared),
        ] {
            assert_eq!(window(name, None), Some((tokens, output)), "{name}");
        }
    }

    #[test]
    fn a_name_that_only_looks_like_a_known_one_has_no_limit() {
        for name in
            ["gpt-4o-eu", "my-gpt-4o", "gpt-4-128", "gpt-4-0125", "claude-opus-4-9", "gpt-oss-120b", "é", ""]
        {
            assert_eq!(window(name, Some("api.openai.com")), None, "{name}");
        }
    }

    #[test]
    fn an_open_model_has_a_limit_only_on_its_makers_host() {
        assert_eq!(window("deepseek-v4-pro", Some("api.deepseek.com")), Some((1_048_565, Checked)));
        assert_eq!(window("deepseek-v4-pro", Some("127.0.0.1")), None);
        assert_eq!(window("deepseek-v4-pro", None), None);
    }

    #[test]
    fn a_cache_price_that_is_not_listed_is_the_input_price() {
        let listed = Prices { input: 5.0, output: 30.0, cache_read: 0.5, cache_write: 5.0 };
        assert_eq!(prices(["5", "30", "0.5", "-"]), Some(listed));
        assert_eq!(prices(["-", "30", "-", "-"]), None);
    }

    #[test]
    fn thinking_is_bound_from_fable_5_1_and_other_claudes_5_5() {
        for name in ["claude-fable-5-1", "claude-mythos-5-2", "anthropic.claude-haiku-5-5", "claude-opus-6"] {
            assert!(binds_thinking(name), "{name}");
        }
        for name in ["claude-fable-5", "claude-opus-5-20260601", "claude-sonnet-4-6", "gpt-5.5"] {
            assert!(!binds_thinking(name), "{name}");
        }
    }
}
