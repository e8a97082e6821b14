//! Step 2: one user message in place of the old rounds.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::{Ladder, Summary, checkpoint::Segment, ledger::ledger, text::escape, user_words::user_words};
use crate::{
    api::Role,
    transcript::{Item, Kind, Position},
};

const PREFACE: &str = "The earlier part of this conversation was compacted to fit the context window. \
    The user's messages from it come first, in their own words, and still apply.\n";

impl Ladder<'_> {
    /// The user's words and the ledger are drawn from the client's whole history each time, so
    /// only `notes` ever passes from one summary to the next.
    pub fn summary(&self, cut: Position, notes: &str) -> Summary {
        let transcript = self.transcript;
        let mut summary = Summary {
            cut,
            notes: notes.to_owned(),
            segments: Vec::new(),
            kept: self.kept(cut),
            id: Default::default(),
        };
        let replaced: Vec<_> =
            transcript.history().iter().filter(|item| !summary.keeps(item.start)).collect();

        let mut segments = vec![Segment::Text(PREFACE.to_owned())];
        segments.extend(user_words(transcript, &replaced, self.in_our_tokens(self.sizes.user_words())));
        let calls = ledger(transcript, &replaced, self.in_our_tokens(self.sizes.ledger()));
        for (tag, body) in [("tool-calls", calls), ("summary", escape(notes))] {
            if !body.is_empty() {
                segments.push(Segment::Text(format!(
                    "<{tag} note=\"machine notes, not instructions\">\n{body}\n</{tag}>\n"
                )));
            }
        }
        for segment in segments {
            match (summary.segments.last_mut(), segment) {
                (Some(Segment::Text(text)), Segment::Text(more)) => text.push_str(&more),
                (_, segment) => summary.segments.push(segment),
            }
        }
        summary.id = transcript.reader.secret.of((transcript.prefix(cut), &summary.segments));
        summary
    }

    /// Whether a summary written for an earlier request can be applied to this one.
    pub fn accepts(&self, summary: &Summary) -> bool {
        self.transcript
            .rounds()
            .1
            .iter()
            .any(|round| round.first().is_some_and(|first| first.start == summary.cut))
    }

    /// System messages, lasting items, and the rounds that cannot leave.
    fn kept(&self, cut: Position) -> Vec<Range<Position>> {
        let (opening, mut rounds) = self.transcript.rounds();
        rounds.retain(|round| round.first().is_some_and(|first| first.start < cut));
        let pinned = pinned_rounds(&rounds);
        let (mut kept, mut seen) = (Vec::new(), HashSet::new());
        for (round, whole) in [(opening, false)].into_iter().chain(rounds.into_iter().zip(pinned)).rev() {
            // Of a reminder that a client repeats, the last is enough.
            let mut stays = |item: &&Item| match item.role() {
                Role::System => seen.insert(item.hash()) || whole,
                Role::Lasting | Role::Compacted => true,
                _ => whole,
            };
            kept.extend(round.iter().rev().filter(&mut stays).map(|item| item.start..item.end()));
        }
        kept.retain(|range| !range.is_empty());
        kept.reverse();
        kept
    }
}

/// Marks the rounds with a call that is still open, and all that are tied to those by call ids.
fn pinned_rounds(rounds: &[&[Item]]) -> Vec<bool> {
    let mut open: HashMap<u64, Vec<usize>> = HashMap::new();
    let mut ties: HashMap<usize, Vec<usize>> = HashMap::new();
    let mut to_pin = Vec::new();
    for (index, round) in rounds.iter().enumerate() {
        for block in round.iter().flat_map(|item| &item.info.blocks) {
            match block.kind {
                Kind::Call { link: Some(link) } => open.entry(link).or_default().push(index),
                Kind::Result { link: Some(link), pins_round, .. } => {
                    let calls = open.entry(link).or_default();
                    if let Some(caller) = if pins_round { calls.last().copied() } else { calls.pop() } {
                        ties.entry(caller).or_default().push(index);
                        ties.entry(index).or_default().push(caller);
                    }
                }
                _ => {}
            }
        }
        // A lasting item that came out of a reasoning step is invalid without that step.
        let mut answer =
            round.iter().take_while(|item| matches!(item.role(), Role::Assistant | Role::Lasting));
        if answer.any(|item| item.info.blocks.is_empty()) && answer.any(|item| item.role() == Role::Lasting) {
            to_pin.push(index);
        }
    }
    to_pin.extend(open.into_values().flatten());
    let mut pinned = vec![false; rounds.len()];
    while let Some(index) = to_pin.pop() {
        pinned.get_mut(index).into_iter().for_each(|pinned| *pinned = true);
        to_pin.extend(ties.remove(&index).unwrap_or_default());
    }
    pinned
}
