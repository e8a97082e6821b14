use http::HeaderMap;

use super::*;
use plimsoll_core::settings::{Settings, Strategy};

const EXAMPLE: &str = include_str!("../../config/plimsoll.toml");

fn from_environment(variables: &[(&str, &str)]) -> anyhow::Result<Config> {
    let environment = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Sources { environment, ..Sources::default() }.load()
}

fn printed(config: &Config) -> String {
    toml::to_string(config).unwrap()
}

#[test]
fn the_example_file_gives_the_defaults_and_names_each_one() {
    let mut defaults: toml::Table = toml::from_str(&printed(&Config::default())).unwrap();
    assert_eq!(printed(&Config::from_toml(EXAMPLE).unwrap()), printed(&Config::default()));

    let example: toml::Table = toml::from_str(EXAMPLE).unwrap();
    defaults.remove("rate_limit");
    for (key, value) in defaults {
        let keys =
            |value: &toml::Value| value.as_table().map(|table| table.keys().cloned().collect::<Vec<_>>());
        assert_eq!(keys(&example[&key]), keys(&value), "{key}");
    }
}

#[test]
fn the_example_file_is_valid_with_its_optional_keys_switched_on() {
    let all = regex::Regex::new(r"(?m)^# (\[|\w+ = )").unwrap().replace_all(EXAMPLE, "$1");
    let config = Config::from_toml(&all).unwrap();
    assert!(config.tls.is_some() && !config.models.is_empty() && !config.clients.is_empty());
}

#[test]
fn a_byte_order_mark_crlf_capitals_and_quoted_numbers_change_nothing() {
    let saved = format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"));
    let saved = saved.replace("\"compact\"", "\"Compact\"").replace("0.75", "\"0.75\"");
    assert_eq!(printed(&Config::from_toml(&saved).unwrap()), printed(&Config::default()));
}

#[test]
fn an_unknown_key_or_a_bad_value_is_named() {
    let cases = [
        ("lissen = 1", "`lissen`"),
        ("listen = 7575", "`listen`"),
        ("mode = 'fast'", "`mode`"),
        ("upstream = 'localhost:8080'", "`upstream`"),
        ("upstream = 'http://host:99999'", "`upstream`"),
        ("tenant_header = 'a b'", "`tenant_header`"),
        ("compaction.treshold = 0.5", "`compaction.treshold`"),
        ("compaction.threshold = 75", "`compaction.threshold`"),
        ("compaction.threshold = nan", "`compaction.threshold`"),
        ("breaker.cooldown = 5", "`breaker.cooldown`"),
        ("breaker.failures = 0", "`breaker.failures`"),
        ("limits.max_body = 64", "`limits.max_body`"),
        ("limits.max_body = '1GiB'", "`limits.max_buffered`"),
        ("rate_limit.tokens_per_minute = 0", "`rate_limit.tokens_per_minute`"),
        ("state.url = 'valkey:6379'", "`state.url`"),
        ("timeouts.idle = '0s'", "`timeouts.idle`"),
        ("log.level = 'loud'", "`log.level`"),
        ("upstreams.v1.url = 'http://host'", "`upstreams.v1`"),
        ("upstreams.a = {url = 'http://host', strategy = 'x'}", "`upstreams.a.compaction.strategy`"),
        ("models = [{match = 'a', window = 1}]", "`models.0.window`"),
        ("models = [{match = 'a', threshold = 2}]", "`models.0.threshold`"),
        ("models = [{match = 'a', tokenizer = 'none'}]", "`models.0.tokenizer`"),
        ("models = [{match = 'a', max_input_tokens = 1, context_window = 1}]", "`models.0`"),
        ("models = [{match = 'a', model = 'b', compaction.model = 'c'}]", "`model` is set twice"),
        ("clients = [{mode = 'signal'}]", "`clients.0`"),
        ("mode = 'compact'\nlisten = ", "line 2"),
    ];
    for (text, name) in cases {
        let error = Config::from_toml(text).expect_err(text).to_string();
        assert!(error.contains(name), "{text}: {error}");
    }
    let error = from_environment(&[("PLIMSOLL_BREAKER_COOLDOWN", "1m")]).unwrap_err().to_string();
    assert!(error.contains("PLIMSOLL_BREAKER_COOLDOWN"), "{error}");
}

#[test]
fn an_error_does_not_quote_a_secret() {
    for text in [
        "upstream = 'https://me:SECRET@host'",
        "upstream = 'https://host?key=SECRET'",
        "state.url = 'redis://:SECRET",
    ] {
        assert!(!format!("{:#}", Config::from_toml(text).unwrap_err()).contains("SECRET"), "{text}");
    }
}

#[test]
fn variables_that_are_not_keys_do_not_stop_the_start() {
    let config = from_environment(&[
        ("PLIMSOLL_CONFIG", "a.toml"),
        ("PLIMSOLL_LOG", "DEBUG"),
        ("PLIMSOLL_UPSTREAM", ""),
        ("PLIMSOLL_PORT", "tcp://10.0.0.1:7575"),
        ("PLIMSOLL_SERVICE_HOST", "10.0.0.1"),
        ("PLIMSOLL_SERVICE_PORT_HTTP", "7575"),
        ("PLIMSOLL_PORT_7575_TCP_ADDR", "10.0.0.1"),
        ("PLIMSOLL_VALKEY_PORT", "tcp://10.0.0.2:6379"),
    ]);
    assert_eq!(config.unwrap().log.level.0, tracing::Level::DEBUG);
    assert!(from_environment(&[("PLIMSOLL_PORT", "8080")]).is_err());
}

#[test]
fn the_environment_adds_to_a_table_in_the_file_whose_paths_are_relative_to_it() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("plimsoll.toml");
    std::fs::write(&file, "[upstreams.a]\nurl = 'http://host'\nca_file = 'ca.pem'\nthreshold = 0.5").unwrap();
    let environment = vec![("PLIMSOLL_UPSTREAMS__A__THRESHOLD".to_owned(), "0.6".to_owned())];
    let config = Sources { file: Some(file), environment, flags: Vec::new() }.load().unwrap();
    assert_eq!(config.upstreams["a"].ca_file, Some(directory.path().join("ca.pem")));
    assert_eq!(config.settings(&config.upstreams["a"].overrides(), None, None).compaction.threshold, 0.6);
}

#[test]
fn key_by_key_a_client_beats_a_model_which_beats_an_upstream() {
    let config = Config::from_toml(
        "compaction.background = false
         upstreams.a = {url = 'http://host', mode = 'observe', threshold = 0.1, max_per_turn = 1, strategy = 'prune'}
         models = [{match = 'Qwen*', mode = 'reject', compaction = {threshold = 0.2, max_per_turn = 2}}, {match = '*'}]
         clients = [{user_agent = 'bot/*', header = 'X-Team', value = 'red', mode = 'signal', threshold = 0.3}]",
    )
    .unwrap();
    let headers = |team: &str| -> HeaderMap {
        [("user-agent", "bot/1"), ("x-team", team)]
            .into_iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect()
    };
    assert!(config.client(&headers("blue")).1.is_none());

    let upstream = config.upstreams["a"].overrides();
    let Settings { mode, compaction, .. } =
        config.settings(&upstream, config.model("qwen3"), config.client(&headers("red")).1);
    let expected = Compaction {
        threshold: 0.3,
        max_per_turn: 2,
        strategy: Strategy::Prune,
        background: false,
        ..Compaction::default()
    };
    assert_eq!((mode, compaction), (Mode::Signal, expected));
    assert_eq!(config.settings(&upstream, config.model("other"), None).mode, Mode::Observe);
}

#[test]
fn an_error_names_the_source_whose_value_is_in_force() {
    let load = |variable: &str, flag: &str| {
        let environment = vec![("PLIMSOLL_MODE".to_owned(), variable.to_owned())];
        Sources { environment, ..Sources::default() }.flag("mode", Some(flag.to_owned())).load()
    };
    assert_eq!(load("fast", "Reject").unwrap().mode, Mode::Reject);
    assert_eq!(
        load("reject", "fast").unwrap_err().to_string(),
        r#"`mode` in --mode: "fast" is not one of compact, signal, reject, observe"#
    );
}

#[test]
fn a_variable_holds_plain_text_or_a_toml_value() {
    let config = from_environment(&[
        ("PLIMSOLL_LISTEN", "[::1]:80"),
        ("PLIMSOLL_COMPACTION__BACKGROUND", "Off"),
        ("PLIMSOLL_COMPACTION__MODEL", "2026-01-01"),
        ("PLIMSOLL_MODELS", r#"[{match = "qwen3*", context_window = 32768, threshold = "0.6"}]"#),
    ])
    .unwrap();
    assert_eq!(config.listen.to_string(), "[::1]:80");
    let Settings { compaction, .. } = config.settings(&Overrides::default(), config.model("qwen3"), None);
    assert_eq!((compaction.background, compaction.threshold), (false, 0.6));
    assert_eq!(compaction.model.as_deref(), Some("2026-01-01"));

    for (name, value) in [("PLIMSOLL_CLIENTS", "[{value = SECRET}]"), ("PLIMSOLL_STATE", "{url = SECRET}")] {
        let error = from_environment(&[(name, value)]).unwrap_err().to_string();
        assert!(error.contains(name) && !error.contains("SECRET"), "{error}");
    }
}
