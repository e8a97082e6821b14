//! The user's own messages in a summary. Models keep few standing instructions, so these never
//! pass through one.

use std::collections::HashSet;

use super::{checkpoint::Segment, text};
use crate::{
    Tokens,
    api::{Part, Role},
    count::Counter,
    transcript::{Fingerprint, Item, Kind, Position, Transcript},
};

/// No message is shortened below this many characters, so that short rules outlive pasted logs.
const FLOOR: usize = 400;
/// The tags around a message, and a marker.
const FRAME_TOKENS: Tokens = Tokens(8);
const TAG: &str = "user-message";

struct Entry {
    position: Position,
    identity: Fingerprint,
    /// None for an attachment.
    text: Option<String>,
    tokens: Tokens,
    /// Part of the newest user message, which stays whole and is outside the budget.
    newest: bool,
    shortened: bool,
    dropped: bool,
}

impl Entry {
    fn is_budgeted(&self) -> bool {
        !self.newest && !self.dropped
    }

    fn cost(&self) -> Tokens {
        self.tokens + FRAME_TOKENS
    }
}

/// What the user said and attached in `items`, in order, within `room` tokens.
pub fn user_words(transcript: &Transcript, items: &[&Item], room: Tokens) -> Vec<Segment> {
    let mut entries = collect(transcript, items);
    let mut seen = HashSet::new();
    let repeats: Vec<_> = entries
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, entry)| !seen.insert(entry.identity))
        .map(|(at, _)| at)
        .collect();
    drop_until_within(&mut entries, room, repeats.into_iter().rev());
    let attachments = indices(&entries, |entry| entry.text.is_none());
    drop_until_within(&mut entries, room, attachments);
    shorten(&mut entries, room, &transcript.reader.counter);
    // The first message states the task, so it outlasts the other long ones.
    let long = indices(&entries, |entry| entry.shortened).into_iter().filter(|at| *at > 0).collect();
    drop_until_within(&mut entries, room, middle_first(long));
    let rest = indices(&entries, |_| true);
    drop_until_within(&mut entries, room, middle_first(rest));
    render(&entries)
}

fn collect(transcript: &Transcript, items: &[&Item]) -> Vec<Entry> {
    let is_users = |kind| matches!(kind, Kind::Text | Kind::Attachment);
    let speaks =
        |item: &Item| item.role() == Role::User && item.info.blocks.iter().any(|block| is_users(block.kind));
    let newest = transcript.history().iter().rfind(|item| speaks(item)).map(|item| item.start);
    let mut entries = Vec::new();
    for item in items.iter().filter(|item| speaks(item)) {
        let json = transcript.parse(item);
        let parts = transcript.reader.api.dialect().read(&json).parts;
        for (position, block) in item.blocks().filter(|(_, block)| is_users(block.kind)) {
            let text = match parts.get(block.part) {
                None | Some(Part::Text("")) => continue,
                Some(Part::Text(text)) => Some((*text).to_owned()),
                Some(_) => None,
            };
            let (identity, tokens, newest) =
                (block.identity, item.info.tokens_of(block), newest == Some(item.start));
            entries.push(Entry {
                position,
                identity,
                text,
                tokens,
                newest,
                shortened: false,
                dropped: false,
            });
        }
    }
    entries
}

fn total(entries: &[Entry]) -> Tokens {
    entries.iter().filter(|entry| entry.is_budgeted()).map(Entry::cost).sum()
}

fn indices(entries: &[Entry], wanted: impl Fn(&Entry) -> bool) -> Vec<usize> {
    entries
        .iter()
        .enumerate()
        .filter(|(_, entry)| entry.is_budgeted() && wanted(entry))
        .map(|(at, _)| at)
        .collect()
}

fn middle_first(indices: Vec<usize>) -> impl Iterator<Item = usize> {
    let count = indices.len();
    let mut ranked: Vec<_> = indices.into_iter().enumerate().collect();
    ranked.sort_by_key(|(rank, _)| (2 * rank).abs_diff(count));
    ranked.into_iter().map(|(_, at)| at)
}

fn drop_until_within(entries: &mut [Entry], room: Tokens, order: impl IntoIterator<Item = usize>) {
    let mut total = total(entries);
    for at in order {
        if let Some(entry) = entries.get_mut(at).filter(|entry| total > room && entry.is_budgeted()) {
            total -= entry.cost();
            entry.dropped = true;
        }
    }
}

/// Cuts the longest messages to one common length, the greatest that fits.
fn shorten(entries: &mut [Entry], room: Tokens, counter: &Counter) {
    if total(entries) <= room {
        return;
    }
    let originals: Vec<_> = entries
        .iter_mut()
        .map(|entry| {
            entry
                .text
                .clone()
                .filter(|_| entry.is_budgeted())
                .map(|text| (text.chars().count(), entry.tokens, text))
        })
        .collect();
    let estimate = |max_chars: usize| -> Tokens {
        let share = |(length, tokens, _): &(usize, Tokens, String)| {
            *tokens * max_chars.min(*length) as u64 / *length as u64
        };
        originals.iter().flatten().map(|original| share(original) + FRAME_TOKENS).sum()
    };
    let mut max_chars = originals.iter().flatten().map(|(length, ..)| *length).max().unwrap_or(0);
    loop {
        max_chars = FLOOR.max(max_chars - max_chars / 10);
        if max_chars > FLOOR && estimate(max_chars) > room {
            continue;
        }
        for (entry, original) in entries.iter_mut().zip(&originals) {
            let Some((_, _, text)) = original.as_ref().filter(|(length, ..)| *length > max_chars) else {
                continue;
            };
            let head = text::opening(text, max_chars.div_ceil(2)).len();
            let tail = text.chars().rev().take(max_chars.div_ceil(2)).map(char::len_utf8).sum::<usize>();
            let short = text::clip_middle(text, 2 * head.max(tail));
            (entry.tokens, entry.shortened) = (counter.text(&short), short.len() < text.len());
            entry.text = Some(short.into_owned());
        }
        if max_chars == FLOOR || total(entries) <= room {
            return;
        }
    }
}

fn render(entries: &[Entry]) -> Vec<Segment> {
    // The text stays verbatim, so where it holds our tag, the tag gives way to one it cannot know.
    let clash = entries.iter().find(|entry| entry.text.as_ref().is_some_and(|text| text.contains(TAG)));
    let tag = clash.map_or(TAG.to_owned(), |entry| format!("{TAG}-{:08x}", entry.identity.short() >> 32));
    let segments = entries.chunk_by(|one, next| one.dropped && next.dropped).filter_map(|run| {
        let entry = run.first()?;
        Some(match &entry.text {
            _ if entry.dropped => {
                Segment::Text(format!("[{} user messages or attachments removed]\n", run.len()))
            }
            Some(text) => Segment::Text(format!("<{tag}>\n{text}\n</{tag}>\n")),
            None => Segment::Attachment(entry.position),
        })
    });
    segments.collect()
}
