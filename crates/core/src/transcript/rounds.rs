//! Where a history's rounds and turns begin.

use super::{Item, Kind, Position, Transcript};
use crate::api::Role;

impl Transcript {
    /// The history before the first assistant message, then each assistant message with all that
    /// follows it up to the next. In Responses one message is a run of items.
    pub fn rounds(&self) -> (&[Item], Vec<&[Item]>) {
        let mut in_answer = false;
        let mut starts = Vec::new();
        for (index, item) in self.history().iter().enumerate() {
            match item.role() {
                Role::Assistant if !in_answer => {
                    starts.push(index);
                    in_answer = true;
                }
                // What we do not understand may be part of the answer.
                Role::Assistant | Role::Lasting => {}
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
        later.into_iter().any(|item| item.role() == Role::Assistant)
    }

    /// Just past the model's first words: the shortest prefix that other conversations do not share.
    pub fn first_answer_end(&self) -> Option<Position> {
        let mut answers = self.history().iter().filter(|item| item.role() == Role::Assistant);
        answers.find(|item| item.end() > item.start).map(Item::end)
    }

    /// The first block of the prompt that began the running turn. `refused` is where the longest
    /// request that we refused ended: text added to it is a new prompt, not steering.
    pub fn turn_start(&self, refused: Option<Position>) -> Position {
        let (mut start, mut awaits_prompt, mut answer_calls, mut in_answer) =
            (Position::START, true, false, false);
        for item in self.history() {
            for (position, block) in item.blocks() {
                awaits_prompt |= refused == Some(position);
                match (item.role(), block.kind) {
                    (Role::Assistant, kind) => {
                        answer_calls = (in_answer && answer_calls) || matches!(kind, Kind::Call { .. });
                        (in_answer, awaits_prompt) = (true, !answer_calls);
                    }
                    (_, Kind::Result { .. }) => (in_answer, awaits_prompt) = (false, false),
                    (Role::User, _) => {
                        start = if awaits_prompt { position } else { start };
                        (in_answer, awaits_prompt) = (false, false);
                    }
                    _ => {}
                }
            }
        }
        start
    }
}
