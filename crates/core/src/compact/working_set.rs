//! Which files the agent is working on, and so which old output it will need next.

use std::collections::{HashMap, HashSet};

use super::{Inventory, entry::Entry, names::NameIndex, sizes::knob};
use crate::{Tokens, transcript::Kind};

/// How much the agent has lately had to do with each file.
#[derive(Default)]
struct Attention {
    edits: f64,
    mentions: f64,
}

impl Inventory {
    /// Falls from 1 with the number of rounds since the entry.
    fn recency(&self, entry: &Entry, half_life: f64) -> f64 {
        1.0 / (1.0 + (self.rounds.len() - entry.round) as f64 / half_life).powf(knob("POW", 1.0))
    }

    fn attention(&self) -> HashMap<&str, Attention> {
        let mut files: HashMap<&str, Attention> = HashMap::new();
        for entry in &self.entries {
            let Some(call) = entry.call() else { continue };
            for file in &call.files {
                let attention = files.entry(file).or_default();
                *if call.is_edit { &mut attention.edits } else { &mut attention.mentions } +=
                    self.recency(entry, knob("FHALF", 10.0));
            }
        }
        files
    }

    /// The names in the newest `horizon` tokens of the history.
    pub(super) fn name_index(&self, horizon: Tokens) -> &NameIndex {
        self.names.get_or_init(|| {
            let mut room = horizon;
            let first = self.entries.iter().rposition(|entry| {
                room -= entry.tokens;
                room == Tokens::ZERO
            });
            let attention = self.attention();
            NameIndex::new(&self.entries, first.unwrap_or(0), |entry| {
                let files = self.files_of(entry).iter().filter_map(|file| attention.get(file.as_str()));
                let heat =
                    files.map(|file| knob("NEDIT", 2.0) * file.edits + file.mentions).fold(0.0, f64::max);
                // What the agent or the user wrote is what they are thinking about.
                let weight =
                    if entry.is_output() { 1.0 + knob("NHEAT", 1.0) * heat.sqrt() } else { knob("OWN", 3.0) };
                weight * self.recency(entry, knob("NHALF", 10.0))
            })
        })
    }

    /// The entries before `end` that show the contents of the files being worked on, most useful first.
    /// Each comes with the edits of its files that were made after it.
    pub(super) fn working_set(&self, end: usize) -> Vec<(&Entry, Vec<&Entry>)> {
        let attention = self.attention();
        let mut later_edits: HashMap<&str, Vec<&Entry>> = HashMap::new();
        let mut later_calls = HashSet::new();
        let mut later_contents = HashSet::new();
        let mut ranked = Vec::new();
        for (index, entry) in self.entries.iter().enumerate().rev() {
            let Some(call) = self.cause_of(entry).unwrap_or(entry).call() else { continue };
            let is_source = match entry.kind {
                Kind::Call { .. } => call.is_edit,
                // Output that a later call repeats or replaces is not worth keeping.
                Kind::Result { content, points_back: false, .. } if !call.is_edit && !entry.is_error() => {
                    entry.is_long_output()
                        && (later_contents.insert(content) & later_calls.insert(&call.description))
                }
                _ => false,
            };
            let files = call.files.iter().filter_map(|file| attention.get(file.as_str()));
            let heat = files
                .map(|file| {
                    file.edits
                        + if file.edits > 0.0 { knob("MENTION", 0.3) } else { knob("UNEDITED", 0.3) }
                            * file.mentions
                })
                .fold(0.0, f64::max);
            if is_source && index < end && heat > 0.0 {
                let edits = call.files.iter().filter_map(|file| later_edits.get(file.as_str())).flatten();
                let value = heat.powf(knob("HPOW", 1.0)) * self.recency(entry, knob("WHALF", 10.0))
                    / entry.tokens.as_f64().max(200.0).powf(knob("SIZE", 0.0));
                ranked.push((value, entry, edits.take(MAX_EDITS + 1).copied().collect::<Vec<_>>()));
            }
            if is_source && call.is_edit {
                call.files.iter().for_each(|file| later_edits.entry(file).or_default().push(entry));
            }
        }
        ranked.retain(|(_, _, edits)| edits.len() <= MAX_EDITS);
        ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
        ranked.into_iter().map(|(_, entry, edits)| (entry, edits)).collect()
    }
}

/// A read with more edits after it than this says little about the file as it is now.
const MAX_EDITS: usize = 40;
