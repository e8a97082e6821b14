//! Reading the answer to one summary call.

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
const THINK: &str = "<think>";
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
    /// An event that adds to the notes carries at least one token, so counting these needs no tokenizer.
    events_left: u64,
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
            events_left: longest_notes.0,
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
        !answer.ended && answer.events_left > 0 && answer.text.text.len() <= MAX_NOTES_BYTES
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
        if self.events_left > 0 {
            let before = self.text.text.len();
            dialect.read_answer(&json::parse(event).unwrap_or_default(), &mut self.text);
            let text = &self.text.text;
            self.events_left -= u64::from(text.len() > before && !text.trim_start().starts_with(THINK));
        }
    }

    fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn is_billed(&self) -> bool {
        self.is_success() && self.failure.is_none()
    }

    pub fn notes(&self) -> Result<String, Cause> {
        let ran_on = self.events_left == 0;
        match (without_thinking(&self.text.text), self.text.whole) {
            _ if matches!(self.failure, Some(Failure::Overflow(_))) => Err(Cause::NoRoom),
            _ if !self.is_success() => Err(Cause::Status(self.status)),
            ("", whole) if whole == Some(true) || ran_on => Err(Cause::Blank),
            (notes, _) if ran_on => Ok(format!("{notes}{RAN_ON}")),
            (notes, Some(true)) if self.ended => Ok(notes.to_owned()),
            _ => Err(Cause::CutOff),
        }
    }
}

/// Open-weight servers may leave a model's reasoning in its answer.
fn without_thinking(answer: &str) -> &str {
    let answer = answer.trim();
    let reasoned = answer.strip_prefix(THINK).and_then(|rest| rest.split_once("</think>"));
    reasoned.map_or(answer, |(_, rest)| rest.trim())
}
