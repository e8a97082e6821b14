//! Splitting, reading and counting a request, or a file within one.

#![no_main]

use base64::prelude::*;
use plimsoll_core::{api::Api, transcript::Transcript};
use plimsoll_fuzz::{Input, fields, new_tenant};
use serde_json::{json, value::RawValue};

/// Far above what a short input can cost, and far below what would overflow a sum.
const MOST_TOKENS: u64 = 1 << 40;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Input::of(bytes) {
        Some(input) if input.data.trim_ascii_start().starts_with(b"{") => check(&input, input.data),
        Some(input) => check_file(input),
        None => {}
    }
});

fn check_file(input: Input) {
    let data = BASE64_STANDARD.encode(input.data);
    let parts = ["image/png", "audio/wav", "application/pdf"]
        .map(|kind| json!({"inlineData": {"mimeType": kind, "data": data}}));
    check(
        &Input { api: Api::Gemini, ..input },
        json!({"contents": [{"parts": parts}]}).to_string().as_bytes(),
    );
}

fn check(input: &Input, body: &[u8]) {
    let tenant = new_tenant();
    let Ok(cold) = input.read(body, &tenant) else { return };
    let count = cold.estimate_whole();
    assert!(
        count.low <= count.tokens && count.tokens <= count.high && count.high.0 < MOST_TOKENS,
        "{count:?}"
    );
    input.api.dialect().options(&cold.fields());
    assert!(cold.turn_start(None) <= cold.end());

    let warm = input.read(body, &tenant).expect("it was read a moment ago");
    assert_eq!((warm.estimate_whole(), warm.chain()), (count, cold.chain()));
    for transcript in [cold, warm] {
        assert_eq!(transcript.splice(None, &[]), body);
        agrees_with_serde_json(&transcript, body);
    }
}

fn agrees_with_serde_json(transcript: &Transcript, body: &[u8]) {
    // The text of a field that is not counted is not checked.
    if str::from_utf8(body).is_err() {
        return;
    }
    let (theirs, ours) = (fields(body).expect("what was split is JSON"), transcript.fields().0);
    assert_eq!(ours.len(), theirs.len());
    assert!(ours.iter().all(|(name, raw)| theirs[name.as_ref()].as_bytes() == *raw));

    let history = theirs.get(transcript.reader.api.format().history_field);
    if let Some(items) = history.and_then(|history| serde_json::from_str::<Vec<&RawValue>>(history).ok()) {
        let ours = transcript.items().iter().map(|item| transcript.raw(item));
        assert!(ours.eq(items.iter().map(|item| item.get().as_bytes())));
    }
}
