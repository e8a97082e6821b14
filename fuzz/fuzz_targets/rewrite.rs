//! Every step of the ladder, on any history that can be read.

#![no_main]

use std::sync::Arc;

use plimsoll_core::{
    api::json::Unreadable,
    compact::{Sizes, Rewrite, Ladder},
    count::Calibration,
    transcript::{Position, Transcript},
    Tokens,
};
use plimsoll_fuzz::{Input, fields, new_tenant};

/// Each `~` becomes text long enough to prune, up to this many.
const LONG_TEXTS: usize = 8;
const SUMMARISER_WINDOW: Tokens = Tokens(700);
const MOST_PIECES: usize = 1_000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    Input::of(bytes).and_then(|input| check(&input));
});

fn check(input: &Input) -> Option<()> {
    let body = str::from_utf8(input.data).ok()?.replacen('~', &"größe 語 <a> 🦀 ".repeat(24), LONG_TEXTS);
    let transcript = &input.read(body.as_bytes(), &new_tenant()).ok()?;
    let (limit, calibration) = (Tokens(20 * input.variant as u64 + 1), Calibration::default());
    let sizes = Sizes { limit, threshold: limit * 3 / 4 };
    let ladder = Ladder { transcript, sizes, calibration, binds_thinking: input.variant % 4 < 2 };
    let start = Rewrite::new(transcript, Arc::default(), &calibration);
    assert_eq!(start.body(transcript, &[]), None);

    let pruned = ladder.pruned(&start);
    assert!(ladder.pruned(&pruned).is_same(&pruned), "a second prune finds nothing");
    let cut = ladder.cut(&pruned.checkpoint)?;
    let mut prompts = ladder.summary_prompts(&pruned.checkpoint, cut, SUMMARISER_WINDOW);
    assert!((0..MOST_PIECES).any(|_| prompts.next_prompt().is_none() || prompts.is_done()));
    let summarised = ladder.with_summary(&pruned.checkpoint, Arc::new(ladder.summary(cut, "Notes.")));

    let elsewhere = input.read(body.as_bytes(), &new_tenant()).expect("it was read a moment ago");
    for rewrite in [ladder.clipped(&pruned, Position::START), ladder.clipped(&summarised, transcript.end())] {
        let Some(output) = rewrite.body(transcript, &[]) else { continue };
        keeps_the_rest(transcript, body.as_bytes(), &output);
        match input.read(&output, &new_tenant()) {
            Ok(sent) => assert_eq!(sent.estimate_whole(), rewrite.estimated, "what is sent is what was counted"),
            // A lone attachment gains an array around it.
            Err(error) => assert_eq!(error, Unreadable::TooDeep),
        }
        let stored = serde_json::from_str(&serde_json::to_string(&rewrite.checkpoint).unwrap()).unwrap();
        let reapplied = Rewrite::new(&elsewhere, stored, &calibration).body(&elsewhere, &[]);
        assert_eq!(reapplied, Some(output), "another replica sends the same bytes");
    }
    let lowered = input.api.dialect().lower_output_cap(&transcript.fields(), limit);
    fields(&pruned.body(transcript, &lowered)?).map(drop).or_else(|| panic!("a lowered cap broke the JSON"))
}

fn keeps_the_rest(transcript: &Transcript, body: &[u8], output: &[u8]) {
    let [before, after] = [body, output].map(|json| {
        let mut fields = fields(json).expect("it is JSON");
        fields.remove(transcript.reader.api.format().history_field);
        fields
    });
    assert_eq!(before, after);
}
