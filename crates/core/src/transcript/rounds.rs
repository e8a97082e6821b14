//! Where a history's rounds and turns begin.

use super::{Item, Kind, Position, Prefix, TextKind, Transcript};
use crate::api::Role;

impl Transcript {
    /// The history before the first assistant message, then each assistant message with all that
    /// follows it up to the next. In Responses one message is a run of items.
    pub fn rounds(&self) -> (&[Item], Vec<&[Item]>) {
        let mut in_answer = false;
        let mut starts = Vec::new();
        for (index, item) in self.history().iter().enumerate() {
            match item.role() {
                _ if item.is_answer() && !in_answer => {
                    starts.push(index);
                    in_answer = true;
                }
                // What we do not understand may be part of the answer.
                Role::Assistant | Role::Reference | Role::Lasting => {}
                _ => in_answer = false,
            }
        }
        let mut rest = self.history();
        let mut rounds = Vec::with_capacity(starts.len());
        for start in starts.into_iter().rev() {
            let (before, round) = rest.split_at(start);
            rounds.push(round);
            rest = before;
        }
        rounds.reverse();
        (rest, rounds)
    }

    pub fn has_answer(&self) -> bool {
        self.answered_since(Position::START)
    }

    /// Whether the model has spoken at or after `position`.
    pub fn answered_since(&self, position: Position) -> bool {
        let later = self.history().iter().rev().take_while(|item| item.start >= position);
        later.into_iter().any(Item::is_answer)
    }

    /// Just past the model's first words: the shortest prefix that other conversations do not share.
    pub fn first_answer_end(&self) -> Option<Position> {
        let mut answers = self.history().iter().filter(|item| item.is_answer());
        answers.find(|item| item.end() > item.start).map(Item::end)
    }

    /// Where the closing messages begin: those after the last answer or result. A client may leave them
    /// out of its next request, or send them in another form.
    pub fn stem(&self) -> Position {
        let mut stem = self.end();
        for item in self.history().iter().rev() {
            for (position, block) in item.blocks().rev() {
                if !matches!(item.role(), Role::User | Role::System)
                    || matches!(block.kind, Kind::Result { .. })
                {
                    return stem;
                }
                stem = position;
            }
        }
        self.history().last().map_or(stem, |last| last.start)
    }

    /// The fingerprint of the history before its closing messages. None if it has none, or only those.
    pub fn stem_prefix(&self) -> Option<Prefix> {
        Some(self.stem()).filter(|stem| *stem < self.end()).and_then(|stem| self.prefix(stem))
    }

    /// A test of whether a block in a user or system message is a machine's output.
    pub fn output_test(&self) -> impl Fn(Position, Kind) -> bool + use<> {
        /// An opening that a person might type counts as a machine's once this many messages have one.
        const REPEATS: usize = 3;
        let observations = self.history().iter().flat_map(|item| &item.info.blocks);
        let count = observations
            .filter(|block| matches!(block.kind, Kind::Text(TextKind::Observation { .. })))
            .count();
        let first = if count > 0 && !self.has_tools() { self.first_answer_end() } else { None };
        move |position, kind| match kind {
            Kind::Text(TextKind::Report) | Kind::Report => position > Position::START,
            Kind::Text(TextKind::Observation { sure }) => {
                first.is_some_and(|first| position >= first) && (sure || count >= REPEATS)
            }
            _ => false,
        }
    }

    /// The first block of the prompt that began the running turn. `refused` is where the longest
    /// request that we refused ended: text added to it is a new prompt, not steering.
    pub fn turn_start(&self, refused: Option<Position>) -> Position {
        let is_output = self.output_test();
        let mut start = Position::START;
        let mut awaits_prompt = true;
        let mut answer_calls = false;
        let mut in_answer = false;
        for item in self.history() {
            for (position, block) in item.blocks() {
                awaits_prompt |= refused == Some(position);
                if item.is_answer() {
                    answer_calls = (in_answer && answer_calls) || matches!(block.kind, Kind::Call { .. });
                    in_answer = true;
                    awaits_prompt = !answer_calls;
                } else if matches!(block.kind, Kind::Result { .. }) || item.role() == Role::User {
                    let is_result =
                        matches!(block.kind, Kind::Result { .. }) || is_output(position, block.kind);
                    if awaits_prompt && !is_result {
                        start = position;
                    }
                    in_answer = false;
                    // A report may come between an answer and the user's next prompt.
                    awaits_prompt &= is_result && block.kind == Kind::Text(TextKind::Report);
                }
            }
        }
        start
    }
}
