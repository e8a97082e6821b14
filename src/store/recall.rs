//! Bringing one request's records in memory and in the shared store into step.
//!
//! The store is asked about the history's last few prefixes, and about those where memory holds a record.
//! That is usually all, however long the history is. If the answer shows that other prefixes may hold
//! something better, it is asked again with those.

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use plimsoll_core::{
    Time,
    conversation::{CHAINED, Found, Keys, Kind, RecordKey, Stored, stored_format},
    transcript::Prefix,
};
use redis::Script;
use serde::Serialize;

use super::{
    damage::Damage,
    records::{self, CHECKS, MAX_DEPTH},
    shared::Shared,
};

/// Enough prefixes to reach the two requests before this one, with several calls in each round.
const TAIL: usize = 24;
/// One call each for the tail, for what the indexes list, for version 1, and to look behind a bad record.
const MAX_CALLS: usize = 4;

static RECALL: LazyLock<Script> =
    LazyLock::new(|| Script::new(&[CHECKS, include_str!("recall.lua")].concat()));

#[derive(Serialize)]
struct Plan<'a> {
    /// Of each place: the prefixes in order, and then the other keys, which have position 0.
    positions: Vec<usize>,
    #[serde(skip)]
    keys: Vec<RecordKey>,
    bands: Vec<usize>,
    length: usize,
    most: usize,
    queries: Vec<Query<'a>>,
}

#[derive(Serialize)]
struct Query<'a> {
    kind: &'static str,
    chained: bool,
    /// The first and last place to look at, from 1.
    first: usize,
    last: usize,
    /// The revision that memory holds at the first place, or -1.
    known: i128,
    #[serde(skip)]
    wanted: Kind,
    #[serde(skip)]
    held: Option<&'a Stored>,
}

/// A query's number, a place from 0, a revision, and the record if it is better than any before it.
type Find = (usize, usize, u64, Option<Vec<u8>>);
/// The finds and the last position with a key; each query's number and position that the indexes list;
/// the first two again for version 1; and the numbers of bad keys and of bad records.
type Reply = (Vec<Find>, usize, Vec<(usize, usize)>, Vec<Find>, usize, u64, u64);

/// Returns the records that the store has and `ours` lacks, and sends it those that it lacks.
pub async fn exchange(
    shared: &Arc<Shared>,
    chain: &[Prefix],
    keys: Keys,
    ours: &Found,
) -> Vec<(RecordKey, Stored)> {
    let after = |position: usize| position.max(chain.len().saturating_sub(MAX_DEPTH)) + 1..=chain.len();
    let held = CHAINED.iter().filter_map(|kind| Some(ours.get(*kind)?.0.0));
    let mut positions: BTreeSet<_> = after(chain.len().saturating_sub(TAIL)).chain(held).collect();
    let mut calls = 0;
    loop {
        calls += 1;
        let plan = Plan::new(chain, &positions, keys, ours);
        let Some(reply) = plan.ask(shared, chain).await else { return Vec::new() };
        let (finds, latest, listed, old_finds, old_latest, bad_keys, bad_records) = reply;

        // Version 1 has no index, so all is searched while an earlier release serves the conversation too.
        let is_mixed = old_latest > 0 && old_latest + TAIL > latest;
        positions.extend(after(if is_mixed { 0 } else { latest }));
        let listed_positions = listed.iter().map(|(_, position)| *position);
        positions.extend(listed_positions.filter(|position| (1..=chain.len()).contains(position)));
        let is_complete = positions.iter().all(|position| plan.has(*position));
        shared.damage.report(Damage::Key, bad_keys);
        shared.damage.report(Damage::Record, bad_records);
        if !is_complete && calls < MAX_CALLS {
            continue;
        }

        let (mut news, mut lacking, mut discarded) = (Vec::new(), Vec::new(), false);
        for (number, query) in plan.queries.iter().enumerate() {
            let own = finds.iter().find(|find| find.0 == number);
            let mut best = query.held.map(|held| (query.first - 1, held.clone()));
            for (find, is_ours) in [(own, true), (old_finds.iter().find(|find| find.0 == number), false)] {
                let Some((_, place, revision, Some(bytes))) = find else { continue };
                let Some(key) = plan.keys.get(*place).copied() else { continue };
                match stored_format::decode(bytes, query.wanted) {
                    Ok(Some(record)) => {
                        let stored = Stored { record, revision: Time(*revision) };
                        news.push((key, stored.clone()));
                        best = Some((*place, stored));
                    }
                    Ok(None) => {}
                    Err(stored_format::Unreadable) => {
                        shared.damage.report(Damage::Record, 1);
                        if is_ours {
                            records::discard(shared, key, query.wanted, *revision).await;
                            discarded = true;
                        }
                    }
                }
            }
            let Some((place, best)) = best else { continue };
            let is_stored = own.is_some_and(|find| find.1 == place && find.2 >= best.revision.0);
            let is_listed = plan.positions.get(place).is_some_and(|at| listed.contains(&(number, *at)));
            if !is_stored || (query.chained && !is_listed) {
                lacking.extend(plan.keys.get(place).map(|key| (*key, best)));
            }
        }
        if !discarded || calls >= MAX_CALLS {
            if !lacking.is_empty() {
                records::push(shared, lacking, chain);
            }
            return news;
        }
    }
}

impl<'a> Plan<'a> {
    fn new(chain: &[Prefix], positions: &BTreeSet<usize>, keys: Keys, ours: &'a Found) -> Self {
        let place =
            |position: &usize| Some((*position, RecordKey::from(*chain.get(position.checked_sub(1)?)?)));
        let (mut positions, mut places): (Vec<_>, Vec<_>) = positions.iter().filter_map(place).unzip();
        let query = |wanted: Kind, first, last| {
            let held = ours.get(wanted).map(|(_, held)| held);
            let known = held.map_or(-1, |held| held.revision.0.into());
            Query {
                kind: wanted.into(),
                chained: CHAINED.contains(&wanted),
                first,
                last,
                known,
                wanted,
                held,
            }
        };
        let mut queries = Vec::new();
        for kind in CHAINED {
            let before = ours.get(kind).map_or(0, |(held, _)| positions.partition_point(|at| *at < held.0));
            queries.push(query(kind, before + 1, places.len()));
        }
        for (key, kind) in Found::unchained(keys) {
            positions.push(0);
            places.push(key);
            queries.push(query(kind, places.len(), places.len()));
        }
        let bands = records::bands(chain).map(|(start, _)| start).collect();
        Self { positions, keys: places, bands, length: chain.len(), most: MAX_DEPTH, queries }
    }

    fn has(&self, position: usize) -> bool {
        let next = self.positions.partition_point(|at| (1..position).contains(at));
        self.positions.get(next) == Some(&position)
    }

    async fn ask(&self, shared: &Shared, chain: &[Prefix]) -> Option<Reply> {
        let mut call = RECALL.arg(shared.idle_ms);
        call.arg(serde_json::to_string(self).ok()?);
        let own = self.keys.iter().copied().map(records::record_key);
        let old = self.keys.iter().copied().map(records::version_1_key);
        call.key(own.chain(old).chain(records::bands(chain).map(|(_, index)| index)).collect::<Vec<_>>());
        shared.run(&call).await
    }
}
