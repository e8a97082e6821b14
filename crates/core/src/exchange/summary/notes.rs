//! Reading the answer to one summary call.

use super::{
    declined::{declines, opens_with_heading},
    inline_reasoning::{answer_start, is_musing},
    output_cap::MAX_OUTPUT,
};
use crate::{
    Tokens,
    api::{
        Answer, Api, Usage,
        events::{Events, Framing},
        failure::{self, Failure},
        json,
    },
    conversation::Cause,
};

/// No notes that keep to the output cap have this many bytes. It bounds a stream that never ends.
const MAX_NOTES_BYTES: usize = 4 << 20;
const RAN_ON: &str = "\n[... the notes ran on, and Plimsoll ended them here]";

pub struct NotesReader {
    events: Events,
    pub(super) answer: NotesAnswer,
}

pub(super) struct NotesAnswer {
    api: Api,
    status: u16,
    pub text: Answer,
    pub usage: Usage,
    pub failure: Option<Failure>,
    /// Where each event's piece of the text ends. A piece has at least one token, so counting these needs no
    /// tokenizer.
    piece_ends: Vec<usize>,
    /// The most pieces that notes may have.
    longest: usize,
    /// Nothing that may yet come would change the notes.
    has_enough: bool,
    ended: bool,
}

impl NotesReader {
    pub(super) fn new(api: Api, longest_notes: Tokens, status: u16, content_type: Option<&str>) -> Self {
        let answer = NotesAnswer {
            api,
            status,
            text: Answer::default(),
            usage: Usage::default(),
            failure: None,
            piece_ends: Vec::new(),
            longest: (longest_notes.0 as usize).max(1),
            has_enough: false,
            ended: false,
        };
        Self {
            events: Events::all(Framing::of_response(status, content_type).unwrap_or(Framing::Lines)),
            answer,
        }
    }

    /// False once the answer has ended or run on too long, when the call should be dropped.
    pub fn wants_more(&self) -> bool {
        let answer = &self.answer;
        !answer.ended && !answer.has_enough && answer.text.text.len() <= MAX_NOTES_BYTES
    }

    /// Reads a decompressed chunk.
    pub fn push(&mut self, chunk: &[u8], is_last: bool) {
        let Self { events, answer } = self;
        answer.ended = is_last;
        let mut read = |event: &[u8]| answer.read(event);
        if is_last {
            events.finish(chunk, &mut read);
        } else {
            events.push(chunk, &mut read);
        }
    }
}

impl NotesAnswer {
    fn read(&mut self, event: &[u8]) {
        let dialect = self.api.dialect();
        self.failure = self.failure.or_else(|| failure::recognise(self.status, event));
        dialect.read_usage(event, &mut self.usage);
        if self.has_enough {
            return;
        }
        let before = self.text.text.len();
        dialect.read_answer(&json::parse(event).unwrap_or_default(), &mut self.text);
        if self.text.text.len() > before {
            self.piece_ends.push(self.text.text.len());
            // Looking after every piece would take quadratic time.
            self.has_enough = self.piece_ends.len().is_multiple_of(self.longest) && self.has_run_on();
        }
    }

    /// Text with no tag and no heading may still turn out to be reasoning, so it is read up to the output cap.
    fn has_run_on(&self) -> bool {
        let text = &self.text.text;
        let start = answer_start(text).filter(|start| *start > 0 || opens_with_heading(text));
        start.is_some_and(|start| self.run_on_at(start).is_some())
            || self.piece_ends.len() as u64 >= MAX_OUTPUT.0
    }

    /// Where notes that begin at `start` reach their greatest length, if they do.
    fn run_on_at(&self, start: usize) -> Option<usize> {
        let first = self.piece_ends.partition_point(|end| *end <= start);
        self.piece_ends.get(first.saturating_add(self.longest - 1)).copied()
    }

    fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn is_billed(&self) -> bool {
        self.is_success() && self.failure.is_none()
    }

    pub fn notes(&self) -> Result<String, Cause> {
        let Answer { text, whole, refused } = &self.text;
        let start = answer_start(text).unwrap_or(text.len());
        let run_on_at = self.run_on_at(start);
        let notes = text.get(start..run_on_at.unwrap_or(text.len())).unwrap_or_default().trim();
        let is_whole = *whole == Some(true) && self.ended;
        match run_on_at {
            _ if matches!(self.failure, Some(Failure::Overflow(_))) => Err(Cause::NoRoom),
            _ if !self.is_success() => Err(Cause::Status(self.status)),
            _ if *refused || declines(notes) => Err(Cause::Declined),
            _ if notes.is_empty() && (is_whole || run_on_at.is_some()) => Err(Cause::Blank),
            // The cap came before the tag that would have closed the reasoning.
            Some(_) if start == 0 && !is_whole && is_musing(notes) => Err(Cause::CutOff),
            Some(_) => Ok(format!("{notes}{RAN_ON}")),
            None if is_whole => Ok(notes.to_owned()),
            None => Err(Cause::CutOff),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The notes, and how many events were left unread. Notes may have ten pieces.
    fn read(api: Api, events: &[Value]) -> (Result<String, Cause>, usize) {
        let (mut reader, mut events) = (NotesReader::new(api, Tokens(10), 200, None), events.iter());
        while reader.wants_more() {
            let event = events.next().map(|event| format!("data: {event}\n\n"));
            reader.push(event.as_deref().unwrap_or_default().as_bytes(), event.is_none());
        }
        (reader.answer.notes(), events.len())
    }

    fn word_by_word(text: &str, reason: &str) -> (Result<String, Cause>, usize) {
        let words = text.split_inclusive(' ').map(|word| json!({"choices": [{"delta": {"content": word}}]}));
        read(Api::Chat, &words.chain([json!({"choices": [{"finish_reason": reason}]})]).collect::<Vec<_>>())
    }

    #[test]
    fn long_reasoning_does_not_use_up_the_notes_length() {
        for opening in ["<think>", ""] {
            let answer = format!("{opening}{}</think>\nThe notes.", "Why? ".repeat(95));
            assert_eq!(word_by_word(&answer, "stop").0.as_deref(), Ok("The notes."));
        }
    }

    #[test]
    fn reasoning_that_never_closes_is_not_notes() {
        for opening in ["<think>", "Okay, "] {
            assert_eq!(
                word_by_word(&format!("{opening}{}", "why ".repeat(95)), "length").0,
                Err(Cause::CutOff)
            );
        }
        assert_eq!(word_by_word("<think>Why?", "stop").0, Err(Cause::Blank));
    }

    #[test]
    fn notes_that_run_on_are_ended_and_the_rest_is_not_read() {
        for (opening, words) in [("Goal: ", 100), ("Why? </think>Goal: ", 100), ("Ziel: ", 20_000)] {
            let (notes, unread) = word_by_word(&format!("{opening}{}", "on ".repeat(words)), "length");
            assert!(notes.unwrap().ends_with(&format!("l:{}{RAN_ON}", " on".repeat(9))), "{opening}");
            assert!(unread > 80, "{opening}");
        }
    }

    #[test]
    fn a_refusal_fails_however_it_is_signalled() {
        let chat = |message: Value| json!({"choices": [{"message": message, "finish_reason": "stop"}]});
        let output = json!([{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]);
        for (api, event) in [
            (Api::Chat, chat(json!({"content": "<think>Why?</think>I'm sorry, I can't."}))),
            (Api::Chat, chat(json!({"refusal": "No."}))),
            (Api::Chat, json!({"choices": [{"finish_reason": "content_filter"}]})),
            (Api::Responses, json!({"type": "response.refusal.delta", "delta": "No."})),
            (Api::Responses, json!({"object": "response", "output": output})),
            (
                Api::Responses,
                json!({"object": "response", "incomplete_details": {"reason": "content_filter"}}),
            ),
            (Api::Anthropic, json!({"delta": {"stop_reason": "refusal"}})),
            (Api::Gemini, json!({"candidates": [{"finishReason": "SAFETY"}]})),
            (Api::Gemini, json!({"promptFeedback": {"blockReason": "OTHER"}})),
            (Api::Converse, json!({"stopReason": "guardrail_intervened"})),
        ] {
            assert_eq!(read(api, std::slice::from_ref(&event)).0, Err(Cause::Declined), "{event}");
        }
        let blocks = json!([{"type": "reasoning", "text": "Why?"}, {"type": "text", "text": "Notes."}]);
        assert_eq!(
            read(Api::Chat, &[chat(json!({"content": blocks, "refusal": ""}))]).0.as_deref(),
            Ok("Notes.")
        );
    }
}
