//! The names and paths that removed output alone held. An agent that cannot see a name must read its
//! source again, so listing the likeliest ones saves many reads for few tokens.

use std::{collections::BTreeMap, ops::Range};

use foldhash::HashMap;

use super::{entry::Entry, name_scan::names_in, outcome::without_reminders};
use crate::{Tokens, count::Counter};

/// What a name gains by standing again in the same entry.
const REPEAT_WEIGHT: f64 = 0.2;

/// Each name in the newer part of a history, and where it stands.
pub struct NameIndex {
    /// The first entry that was read.
    first: usize,
    /// For each name, its entry and its bytes there.
    spellings: Vec<(usize, Range<usize>)>,
    /// The names in each entry from `first` on.
    by_entry: Vec<Vec<u32>>,
    /// The names, most useful first.
    ranked: Vec<u32>,
}

impl NameIndex {
    /// Reads the entries from `first` on. `weight` says how much standing in an entry counts.
    pub fn new(entries: &[Entry], first: usize, weight: impl Fn(&Entry) -> f64) -> Self {
        let mut ids: HashMap<&str, u32> = HashMap::default();
        let mut index = Self { first, spellings: Vec::new(), by_entry: Vec::new(), ranked: Vec::new() };
        // For each name, its score and the last entry that added to that.
        let mut scores: Vec<(f64, usize)> = Vec::new();
        for (at, entry) in entries.iter().enumerate().skip(first) {
            let weight = weight(entry);
            let mut own = Vec::new();
            for range in names_in(without_reminders(&entry.text)) {
                let Some(name) = entry.text.get(range.clone()) else { continue };
                let id = *ids.entry(name).or_insert_with(|| {
                    index.spellings.push((at, range));
                    scores.push((0.0, usize::MAX));
                    scores.len() as u32 - 1
                });
                let Some((score, last)) = scores.get_mut(id as usize) else { continue };
                if std::mem::replace(last, at) == at {
                    *score += weight * REPEAT_WEIGHT;
                } else {
                    *score += weight;
                    own.push(id);
                }
            }
            index.by_entry.push(own);
        }
        // A long name costs more of the room.
        let values: Vec<_> = scores
            .iter()
            .zip(&index.spellings)
            .map(|((score, _), (_, range))| score / (range.len() as f64).sqrt())
            .collect();
        index.ranked = (0..values.len() as u32).collect();
        let value = |id: &u32| values.get(*id as usize).copied().unwrap_or_default();
        index.ranked.sort_by(|one, other| value(other).total_cmp(&value(one)));
        index
    }

    /// The most useful names that only hidden entries hold, within `room`. Each is listed under the
    /// newest entry that holds it. `shown` is other text that the model will see.
    pub fn choose<'a>(
        &self,
        entries: &'a [Entry],
        is_hidden: impl Fn(&Entry) -> bool,
        shown: &[&str],
        counter: &Counter,
        mut room: Tokens,
    ) -> BTreeMap<usize, Vec<&'a str>> {
        let mut holders = vec![None; self.spellings.len()];
        let mut visible = vec![false; self.spellings.len()];
        for (at, (entry, names)) in entries.iter().skip(self.first).zip(&self.by_entry).enumerate() {
            let is_hidden = is_hidden(entry);
            for id in names.iter().map(|id| *id as usize) {
                match (holders.get_mut(id), visible.get_mut(id)) {
                    (Some(holder), _) if is_hidden && (entry.is_output() || holder.is_none()) => {
                        *holder = Some(self.first + at)
                    }
                    (_, Some(visible)) if !is_hidden => *visible = true,
                    _ => {}
                }
            }
        }
        let shown: foldhash::HashSet<&str> =
            shown.iter().flat_map(|text| names_in(text).filter_map(|range| text.get(range))).collect();
        let mut chosen: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
        for id in self.ranked.iter().map(|id| *id as usize).filter(|id| visible.get(*id) == Some(&false)) {
            let spelling =
                self.spellings.get(id).and_then(|(at, range)| entries.get(*at)?.text.get(range.clone()));
            let (Some(name), Some(Some(holder))) = (spelling, holders.get(id)) else { continue };
            if shown.contains(name) {
                continue;
            }
            let Some(left) = room.checked_sub(counter.text(name).max(Tokens(2))) else { break };
            room = left;
            chosen.entry(*holder).or_default().push(name);
        }
        chosen
    }
}
