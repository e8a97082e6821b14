use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;

/// Everything that the patterns treat specially, so that each pair and triple turns up.
#[rustfmt::skip]
const ATOMS: &[&str] = &[
    " ", " ", " ", "  ", "        ", "\t", "\n", "\n", "\r\n", "\r", "\x0b", "\x0c", "\x1c", "\0",
    "\x7f", "\u{85}", "\u{a0}", "\u{1680}", "\u{2003}", "\u{2028}", "\u{3000}", "\u{200b}", "\u{feff}",
    "'", "'", "'s", "'T", "'re", "'rE", "'lL", "'Ve", "’",  "a", "s", "e", "l", "E", "L", "A", "the",
    "Word", "HTTP", "camelCase", "internationalisation", "0", "12", "3456", "²", "٣", "Ⅷ", "/", "/",
    "//", "*", ".", ";", "(", "\"", "_", "::", "-", "=====", "\\", "<|endoftext|>", "é", "É", "ǅ", "ʰ",
    "\u{301}", "\u{94d}", "ß", "слово", "Я", "中", "日本語", "の", "。", "한", "कि", "ไทย", "🙂", "\u{fe0f}",
    "—", "×",
];

fn odd_text() -> impl Strategy<Value = String> {
    let atom =
        prop_oneof![20 => select(ATOMS).prop_map(str::to_owned), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(atom, 0..120).prop_map(|atoms| atoms.concat())
}

fn count(tokenizer: &'static BuiltIn, text: &str) -> usize {
    let cost = Tokenizer::of(tokenizer).cost(text).estimate();
    assert_eq!(cost.low, cost.high);
    cost.tokens.0 as usize
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: ProptestConfig::default().cases * 8,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_counts_as_in_tiktoken_rs(text in odd_text()) {
        let (o200k, cl100k) = (tiktoken_rs::o200k_base_singleton(), tiktoken_rs::cl100k_base_singleton());
        prop_assert_eq!(count(&built_in::O200K, &text), o200k.encode_ordinary(&text).len());
        prop_assert_eq!(count(&built_in::CL100K, &text), cl100k.encode_ordinary(&text).len());
    }

    #[test]
    fn cutting_text_changes_no_open_vocabularys_count(text in odd_text()) {
        for built_in in built_in::ALL.iter().skip(2).filter(|built_in| !built_in.is_estimate()) {
            let whole = tiktoken::get_encoding(built_in.name).unwrap().count(&text);
            prop_assert_eq!(count(built_in, &text), whole, "{}", built_in.name);
        }
    }
}

#[test]
fn a_run_longer_than_a_window_has_the_true_count_within_its_bounds() {
    for unit in ["a", " ", "\n", "=", "7", "中", "🙂", "abc", "abcdefg"] {
        let text = unit.repeat(2 * WINDOW / unit.len() + 17);
        let whole = tiktoken::get_encoding("o200k_base").unwrap().count(&text) as u64;
        let ours = Tokenizer::of(&built_in::O200K).cost(&text).estimate();
        assert!(
            (ours.low..=ours.high).contains(&Tokens(whole)) && ours.high - ours.low <= Tokens(12),
            "{unit:?} {ours:?} {whole}"
        );
    }
}

#[test]
fn estimates_are_near_their_references_on_prose_code_json_and_other_languages() {
    // The counts are ctok 1.3.0's for Claude, and Gemma 3's for Gemini.
    let samples = [
        (
            "The harbour master walked along the quay each morning and read the marks painted on every hull, because a ship that sat too low in calm water would not survive the first storm of the crossing.",
            [39, 53, 38],
        ),
        (
            "fn largest(items: &[Item]) -> Option<usize> {\n    items.iter().enumerate().max_by_key(|(_, item)| item.tokens).map(|(index, _)| index)\n}\n",
            [51, 66, 47],
        ),
        (
            "{\"ship\": \"Meridian\", \"draught_m\": 11.42, \"cargo\": [{\"kind\": \"grain\", \"tonnes\": 48250}], \"inspected\": \"2026-03-14T08:30:00Z\"}",
            [56, 70, 66],
        ),
        (
            "Der Hafenmeister ging jeden Morgen am Kai entlang und prüfte die Markierungen, weil ein zu schwer beladenes Schiff den ersten Sturm nicht überstehen würde.",
            [51, 72, 32],
        ),
        (
            "Начальник порта каждое утро обходил причал и проверял отметки на корпусах, потому что перегруженное судно не выдержит первого шторма.",
            [50, 50, 37],
        ),
        (
            "港长每天早上沿着码头查看每艘船上的标记，因为装载过重的船只无法经受航行中的第一场风暴。",
            [47, 46, 32],
        ),
    ];
    for (text, references) in samples {
        for (built_in, reference) in
            [&built_in::CLAUDE_3, &built_in::CLAUDE_4_7, &built_in::GEMINI].into_iter().zip(references)
        {
            let ours = Tokenizer::of(built_in).cost(text).estimate();
            let near = ours.tokens.0.abs_diff(reference) * 100 <= reference * 20;
            assert!(
                near && (ours.low..=ours.high).contains(&Tokens(reference)),
                "{} {ours:?} {text}",
                built_in.name
            );
        }
    }
}

#[test]
fn an_estimates_bounds_are_narrow_on_varied_text_and_wide_on_one_word_repeated() {
    let spread = |text: &str| {
        let cost = Tokenizer::of(&built_in::CLAUDE_4_7).cost(text);
        cost.likely / cost.low
    };
    assert!(spread(include_str!("boundaries.rs")) < 1.2);
    assert!(spread(&('一'..).take(1000).collect::<String>()) < 1.5);
    assert!(spread(&"hello ".repeat(1000)) > 2.0);
}

#[test]
fn a_window_that_repeats_is_counted_once() {
    let mut calls = 0;
    let total = in_windows(&"a".repeat(50 * WINDOW + 1), &mut 0, |window| {
        calls += 1;
        window.len() as u64
    });
    assert_eq!((calls, total), (2, 50 * WINDOW as u64 + 1));
}

const TINY_TOKENIZER: &str = r#"{"version": "1.0", "added_tokens": [],
    "truncation": {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0},
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}}"#;

fn saved(json: &str) -> (tempfile::NamedTempFile, Result<Tokenizer, Error>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json).unwrap();
    let tokenizer = Tokenizer::named(file.path().to_str().unwrap());
    (file, tokenizer)
}

#[test]
fn a_tokenizer_file_loads_on_first_use_and_never_truncates() {
    let (_file, tokenizer) = saved(&format!("\u{feff}{TINY_TOKENIZER}"));
    let tokenizer = tokenizer.unwrap();
    assert!(!tokenizer.is_loaded());
    assert_eq!(tokenizer.cost("ab ba abab"), Cost::exact(5.0));
    assert_eq!(tokenizer.cost(&"abab b ".repeat(WINDOW)).tokens().0, 3 * WINDOW as u64);
    assert!(tokenizer.is_loaded() && tokenizer.is_exact());
}

#[test]
fn a_tokenizer_file_that_fails_to_load_gives_estimates() {
    let (_file, tokenizer) = saved(r#"{"model": {"type": "Novel", "vocab": {}}}"#);
    let tokenizer = tokenizer.unwrap();
    assert_eq!(tokenizer.cost("some words"), Tokenizer::UNKNOWN.cost("some words"));
    assert!(!tokenizer.is_exact());
}

#[test]
fn a_wrong_name_or_file_is_refused_with_its_cause() {
    assert!(Tokenizer::named("o200k").unwrap_err().to_string().contains("o200k_base, cl100k_base"));
    assert!(saved(r#"{"chat_template": ""}"#).1.unwrap_err().to_string().contains("missing field `model`"));
}
