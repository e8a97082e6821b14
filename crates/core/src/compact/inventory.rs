//! A history, parsed once into what compaction needs to know of each block.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
    sync::OnceLock,
};

use super::{
    calls::Call,
    entry::{Content, Entry},
    names::NameIndex,
    pins, text,
};
use crate::{
    Tokens,
    api::{Part, Role, Source},
    transcript::{Kind, Position, Transcript},
};

pub struct Inventory {
    /// One for each block, so that a block's position is its index.
    pub(super) entries: Vec<Entry>,
    /// The entries of each round. Round 0 is all that comes before the first answer.
    pub(super) rounds: Vec<Range<usize>>,
    /// The size of each round's thinking and framing, which no entry holds.
    pub(super) overheads: Vec<Tokens>,
    pub(super) names: OnceLock<NameIndex>,
}

impl Inventory {
    pub fn new(transcript: &Transcript, keep_tools: &[String]) -> Self {
        let mut inventory =
            Self { entries: Vec::new(), rounds: Vec::new(), overheads: Vec::new(), names: OnceLock::new() };
        let is_output = transcript.output_test();
        let (opening, rounds) = transcript.rounds();
        let mut index = 0;
        for (round, items) in [opening].into_iter().chain(rounds).enumerate() {
            let start = inventory.entries.len();
            let mut overhead = Tokens::ZERO;
            for item in items {
                let json = transcript.parse(item);
                let message = transcript.reader.api.dialect().read(&json);
                overhead += item.info.cost.tokens();
                for (position, block) in item.blocks() {
                    let (content, text) = read(
                        message.parts.get(block.part),
                        item.role(),
                        block.kind,
                        is_output(position, block.kind),
                    );
                    let tokens = item.info.tokens_of(block);
                    overhead -= tokens;
                    inventory.entries.push(Entry {
                        position,
                        item: index,
                        round,
                        role: item.role(),
                        kind: block.kind,
                        tokens,
                        text,
                        speaker: message.name.map(str::to_owned),
                        content,
                        pin: None,
                    });
                }
                index += 1;
            }
            inventory.rounds.push(start..inventory.entries.len());
            inventory.overheads.push(overhead);
        }
        inventory.pair_calls();
        let pins = pins::find(&inventory.entries, keep_tools);
        inventory.entries.iter_mut().zip(pins).for_each(|(entry, pin)| entry.pin = pin);
        inventory
    }

    pub(super) fn between(&self, start: Position, end: Position) -> &[Entry] {
        self.entries.get(start.0..end.0.min(self.entries.len())).unwrap_or_default()
    }

    pub(super) fn round(&self, round: usize) -> &[Entry] {
        self.rounds.get(round).and_then(|range| self.entries.get(range.clone())).unwrap_or_default()
    }

    /// The call that an output answers, or the prose that stands for one.
    pub(super) fn cause_of(&self, output: &Entry) -> Option<&Entry> {
        match output.content {
            Content::Output { call, .. } => self.entries.get(call?),
            _ => None,
        }
    }

    pub(super) fn result_of(&self, call: &Entry) -> Option<&Entry> {
        match call.content {
            Content::Call { result, .. } => self.entries.get(result?),
            _ => None,
        }
    }

    /// The files that an entry names, or that its call named.
    pub(super) fn files_of<'a>(&'a self, entry: &'a Entry) -> &'a [String] {
        self.cause_of(entry).unwrap_or(entry).call().map_or(&[], |call| &call.files)
    }

    /// Calls with one link, or with none, pair with results in order.
    fn pair_calls(&mut self) {
        let mut open: HashMap<Option<u64>, VecDeque<usize>> = HashMap::new();
        let mut last_prose = None;
        let mut pairs = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            match (entry.kind, &entry.content) {
                (Kind::Call { link }, _) => open.entry(link).or_default().push_back(index),
                (Kind::Result { link, pins_round, .. }, _) => {
                    let calls = open.entry(link).or_default();
                    pairs.extend(
                        if pins_round { calls.front().copied() } else { calls.pop_front() }.zip(Some(index)),
                    );
                }
                (_, Content::Prose) => last_prose = Some(index),
                (_, Content::Output { .. }) => pairs.extend(last_prose.take().zip(Some(index))),
                _ => {}
            }
        }
        for (caller, output) in pairs {
            if let Some(Content::Call { result, .. }) =
                self.entries.get_mut(caller).map(|entry| &mut entry.content)
            {
                *result = Some(output);
            }
            if let Some(Content::Output { call, .. }) =
                self.entries.get_mut(output).map(|entry| &mut entry.content)
            {
                *call = Some(caller);
            }
        }
    }
}

fn read(part: Option<&Part>, role: Role, kind: Kind, is_output: bool) -> (Content, String) {
    let output = |is_error, media| Content::Output { call: None, is_error, media };
    let content = match (part, role) {
        (Some(Part::Call(call)), _) => {
            let (call, arguments) = Call::read(call);
            return (Content::Call { call: Box::new(call), result: None }, arguments);
        }
        (Some(Part::Result(result)), _) => output(
            result.is_error,
            result.content.iter().filter(|part| matches!(part, Part::Media(_))).count(),
        ),
        _ if is_output || (role == Role::Lasting && matches!(kind, Kind::ServerResult { .. })) => {
            output(false, 0)
        }
        _ if matches!(kind, Kind::ServerCall { .. }) => Content::Other,
        (_, Role::System) => Content::System,
        (Some(Part::Text(_)), Role::User) => Content::Words,
        (Some(_), Role::User) => Content::Attachment,
        (Some(Part::Text(_)), Role::Assistant) => Content::Prose,
        (_, Role::Assistant | Role::User | Role::Tool) => Content::Other,
        _ => Content::Lasting,
    };
    let text = match part {
        Some(Part::Media(media)) if let Source::Text(document) = media.source => document.to_owned(),
        Some(part) => text::of_part(part).into_owned(),
        None => String::new(),
    };
    (content, text)
}
