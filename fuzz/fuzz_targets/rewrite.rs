//! Every step of the ladder, on any history that can be read.

#![no_main]

use std::sync::{Arc, OnceLock};

use plimsoll_core::{
    Tokens,
    api::json::Unreadable,
    compact::{Avoid, Checkpoint, Ladder, Notes, Rewrite, Sizes, SummaryPlan},
    count::Calibration,
    limit::BodyLimit,
    models::{Output, Window},
    transcript::{Position, Transcript},
};
use plimsoll_fuzz::{Input, fields, new_tenant};

/// Each `~` becomes text long enough to prune, up to this many.
const LONG_TEXTS: usize = 8;
const SUMMARISER_WINDOW: Tokens = Tokens(1_000);
const MOST_CALLS: usize = 8;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    Input::of(bytes).and_then(|input| check(&input));
});

fn check(input: &Input) -> Option<()> {
    let body = str::from_utf8(input.data).ok()?.replacen('~', &"größe 語 <a> 🦀 ".repeat(24), LONG_TEXTS);
    let transcript = &input.read(body.as_bytes(), &new_tenant()).ok()?;
    let (limit, calibration) = (Tokens(20 * input.variant as u64 + 1), Calibration::default());
    let ladder = Ladder {
        transcript,
        inventory: &OnceLock::new(),
        keep_tools: &[],
        sizes: Sizes::new(Window { tokens: limit, output: Output::Separate }, None, 0.75),
        calibration,
        binds_thinking: input.variant % 4 < 2,
        avoid: Avoid::default(),
    };
    let start = Rewrite::new(transcript, Arc::default(), &calibration);
    assert_eq!(start.body(transcript, &[]), None);
    let turn_start = transcript.turn_start(None);
    ladder.progress(Position::START, turn_start);

    let pruned = ladder.pruned(&start);
    assert!(ladder.pruned(&pruned).is_same(&pruned), "a second prune finds nothing");
    let cut = ladder.cut(&pruned.checkpoint)?;
    let notes = written_notes(&ladder, &pruned.checkpoint, cut);
    let steps = [
        pruned.clone(),
        ladder.with_pinned_cut(&pruned, turn_start),
        ladder.without_old_media(&start, BodyLimit { bytes: None, images: Some(1) }),
        ladder.summarised(&pruned.checkpoint, SummaryPlan { cut, notes: None }, true),
        ladder.summarised(&start.checkpoint, SummaryPlan { cut, notes: notes.clone() }, false),
        ladder.bare_summary(&pruned.checkpoint, SummaryPlan { cut: transcript.end(), notes }),
    ];

    let elsewhere = input.read(body.as_bytes(), &new_tenant()).expect("it was read a moment ago");
    for rewrite in steps.iter().map(|step| ladder.clipped(step)) {
        let Some(output) = rewrite.body(transcript, &[]) else { continue };
        keeps_the_rest(transcript, body.as_bytes(), &output);
        match input.read(&output, &new_tenant()) {
            Ok(sent) => {
                assert_eq!(sent.estimate_whole(), rewrite.estimated, "what is sent is what was counted")
            }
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

fn written_notes(ladder: &Ladder, base: &Checkpoint, cut: Position) -> Option<Arc<Notes>> {
    let mut prompts = ladder.summary_prompts(base, None, cut, SUMMARISER_WINDOW);
    for _ in 0..MOST_CALLS {
        prompts.next_prompt()?;
        let notes = prompts.answered("Notes.".into(), ladder.transcript);
        if notes.stopped_at.is_none() {
            return Some(notes);
        }
    }
    panic!("an attempt needs more than {MOST_CALLS} calls")
}

fn keeps_the_rest(transcript: &Transcript, body: &[u8], output: &[u8]) {
    let [before, after] = [body, output].map(|json| {
        let mut fields = fields(json).expect("it is JSON");
        fields.remove(transcript.reader.api.format().history_field);
        fields
    });
    assert_eq!(before, after);
}
