//! Cutting a response into events, reading them, and learning from them.

#![no_main]

use plimsoll_core::{
    Time, Tokens,
    api::{
        self, Answer, Usage,
        events::{Events, Framing},
        failure::{self, Failure},
        json,
    },
    compact::Sizes,
    conversation::{ProviderFeedback, SentRequest},
    count::{Calibration, Estimate},
    limit::{Discovered, LimitSources},
};
use plimsoll_fuzz::Input;

const FRAMINGS: [Framing; 3] = [Framing::Lines, Framing::Aws, Framing::Whole];
const OURS: Estimate = Estimate { tokens: Tokens(1000), low: Tokens(800), high: Tokens(1200) };

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| Input::of(bytes).iter().for_each(check));

fn events(input: &Input, chunk_size: usize) -> Vec<Vec<u8>> {
    let (mut events, mut found) = (Events::all(FRAMINGS[input.variant % FRAMINGS.len()]), Vec::new());
    let mut keep = |event: &[u8]| found.push(event.to_vec());
    let mut chunks = input.data.chunks(chunk_size);
    let last = chunks.next_back().unwrap_or_default();
    chunks.for_each(|chunk| events.push(chunk, &mut keep));
    events.finish(last, &mut keep);
    found
}

fn check(input: &Input) {
    let whole = events(input, usize::MAX);
    assert_eq!(events(input, 1 + input.variant / FRAMINGS.len()), whole, "where chunks end must not matter");

    let (dialect, now) = (input.api.dialect(), Time::default());
    let (mut usage, mut answer, mut feedback) =
        (Usage::default(), Answer::default(), ProviderFeedback::default());
    let resolve = |feedback: &ProviderFeedback| {
        LimitSources { own: feedback.limit, ..LimitSources::default() }.resolve(now)
    };
    for event in &whole {
        api::is_opening_event(event);
        dialect.read_answer(&json::parse(event).unwrap_or_default(), &mut answer);
        dialect.read_usage(event, &mut usage);
        let limit = resolve(&feedback);
        let sent = SentRequest {
            estimated: OURS,
            output_cap: Some(Tokens(500)),
            limit,
            exact_text: false,
            truncates: false,
            partial: false,
            discovered: Discovered::default(),
            accepted: None,
        };
        if let Some(Failure::Overflow(overflow)) = failure::recognise(400, event) {
            feedback.overflowed(&sent, overflow, now);
        } else if let Some(reported) = usage.credible().input {
            feedback.used(&sent, reported);
        }

        let count = Calibration { anchor: feedback.anchor, cautious: false }.count(OURS);
        assert!(
            count.low <= count.tokens && count.tokens <= count.high && count.high.0 < 1 << 40,
            "{count:?}"
        );
        if let Some(limit) = resolve(&feedback) {
            assert!(Sizes::new(limit.window, sent.output_cap, 0.75).threshold <= limit.window.tokens);
            assert_ne!(limit.lowered_output(count, sent.output_cap), Some(Tokens::ZERO));
        }
    }
}
