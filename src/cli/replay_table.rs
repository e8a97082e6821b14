//! A replay's report for a person: a headline, the totals, and the conversations that matter most.

use std::cmp::Reverse;
use std::num::NonZeroU64;

use super::{
    replay_notes::{self, counted},
    terminal::{grouped, printable, table},
};
use crate::replay::{Comparison, ConversationReport, Figures, Report, Stop};

const MOST_SHOWN: usize = 8;
/// With the other columns, this keeps a row within 100.
const NAME_WIDTH: usize = 44;
const FOLDER_WIDTH: usize = 16;

pub fn describe(report: &Report, window: Option<NonZeroU64>) -> String {
    let window = match window {
        Some(tokens) => format!("a window of {} tokens", grouped(tokens.get())),
        None => "each model's own window".to_owned(),
    };
    let conversations = counted(report.sessions, "conversation");
    let scope =
        format!("Replayed {conversations} ({}) with {window}.\n", counted(report.requests, "request"));
    let parts = [
        scope + &headline(report),
        totals(&report.totals),
        most_changed(&report.conversations),
        replay_notes::notes(report),
        replay_notes::skipped(report),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Only conversations that were replayed to their end can be compared.
fn headline(report: &Report) -> String {
    let stopped = |stop| report.conversations.iter().filter(|row| row.stopped == Some(stop)).count() as u64;
    let mut lines = String::new();
    for (stop, verb) in
        [(Stop::Refused, "ended in a refusal"), (Stop::Signalled, "been signalled to compact")]
    {
        if stopped(stop) > 0 {
            let count = counted(stopped(stop), "conversation");
            lines += &format!("With Plimsoll, {count} would have {verb}. A replay stops there.\n");
        }
    }
    let mut finished = Comparison::default();
    report.conversations.iter().filter(|row| row.stopped.is_none()).for_each(|row| finished += row.figures);
    if finished.recorded.steps == 0 {
        return lines;
    }
    let Comparison { recorded, replayed, .. } = finished;
    let subject = if lines.is_empty() { "With Plimsoll" } else { "For the rest," };
    let bill = in_words(percent_change(recorded.bill(), replayed.bill()));
    let rereads = counted(replayed.rereads, "re-read");
    lines += &format!("{subject} the bill would have been about {bill} recorded, with {rereads}.\n");
    // A model's own prices for its cache can make the same tokens a loss.
    if let Some((recorded, replayed)) = recorded.dollars.zip(replayed.dollars) {
        let change = in_words(percent_change(recorded, replayed));
        lines += &format!("In dollars, at list prices, it is about {change} recorded.\n");
    }
    lines
}

fn in_words(percent: i64) -> String {
    match percent {
        0 => "the same as".to_owned(),
        ..0 => format!("{}% lower than", -percent),
        _ => format!("{percent}% higher than"),
    }
}

fn totals(totals: &Comparison) -> String {
    let row = |name: &str, figures: &Figures| {
        [
            name.to_owned(),
            tokens(figures.bill()),
            figures.dollars.map_or("no price".to_owned(), dollars),
            grouped(figures.compactions),
            grouped(figures.rereads),
            format!("{} of {}", grouped(figures.blind_edits), grouped(figures.edits)),
            grouped(figures.refused),
        ]
    };
    let rows = [
        row("As recorded", &totals.recorded),
        row("Never compacted", &totals.uncompacted),
        row("With Plimsoll", &totals.replayed),
    ];
    table(["", "BILL", "DOLLARS", "COMPACTIONS", "RE-READS", "BLIND EDITS", "REFUSED"], 1, rows)
}

/// Those that stopped come first, and then those whose bill changed most, either way.
fn most_changed(conversations: &[ConversationReport]) -> String {
    let mut ranked: Vec<_> = conversations.iter().collect();
    ranked.sort_by_key(|row| {
        let Comparison { recorded, replayed, .. } = row.figures;
        Reverse((
            row.stopped.is_some(),
            recorded.input_cost.abs_diff(replayed.input_cost),
            recorded.input_cost,
        ))
    });
    let rows = ranked.iter().take(MOST_SHOWN).map(|row| {
        let Comparison { recorded, replayed, .. } = row.figures;
        let (bill, change) = match (row.stopped, percent_change(recorded.bill(), replayed.bill())) {
            (Some(Stop::Refused), _) => ("refused".to_owned(), "-".to_owned()),
            (Some(Stop::Signalled), _) => ("signalled".to_owned(), "-".to_owned()),
            (None, 0) => (tokens(replayed.bill()), "0%".to_owned()),
            (None, change) => (tokens(replayed.bill()), format!("{change:+}%")),
        };
        let day = row.started.split('T').next().unwrap_or_default();
        [day.to_owned(), name(row), tokens(recorded.bill()), bill, change, grouped(replayed.rereads)]
    });
    let shown = table(["STARTED", "CONVERSATION", "RECORDED", "PLIMSOLL", "CHANGE", "RE-READS"], 2, rows);
    match conversations.len().saturating_sub(MOST_SHOWN) {
        0 => shown,
        more => format!("{shown}... and {} more. --json has them all.\n", grouped(more as u64)),
    }
}

/// The folder's name and the opening words.
fn name(row: &ConversationReport) -> String {
    let last_part = |path: &str| path.rsplit(['/', '\\']).find(|part| !part.is_empty()).map(str::to_owned);
    let folder: String = last_part(&row.folder).unwrap_or_default().chars().take(FOLDER_WIDTH).collect();
    let place = [folder.as_str(), if row.subagent { "(subagent)" } else { "" }].join(" ");
    let title =
        if row.title.is_empty() { last_part(&row.path).unwrap_or_default() } else { row.title.clone() };
    let name = if place.trim().is_empty() { title } else { format!("{}: {title}", place.trim()) };
    printable(&name, NAME_WIDTH)
}

fn percent_change(before: f64, after: f64) -> i64 {
    (100.0 * (after / before - 1.0)).round() as i64
}

fn tokens(tokens: f64) -> String {
    match tokens {
        ..999.5 => format!("{tokens:.0}"),
        ..999_500.0 => format!("{:.0}k", tokens / 1e3),
        ..999_950_000.0 => format!("{:.1}M", tokens / 1e6),
        _ => format!("{:.2}B", tokens / 1e9),
    }
}

fn dollars(dollars: f64) -> String {
    if dollars < 100.0 { format!("${dollars:.2}") } else { format!("${}", grouped(dollars.round() as u64)) }
}
