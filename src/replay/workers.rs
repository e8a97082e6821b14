//! Replaying many logs on several threads, with the same result as on one.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::thread;

use super::{Log, Reason, Report, Settings, Skipped, files, run::run};

/// Each thread holds one log in memory, and more could not be kept busy by reading one at a time.
const MAX_THREADS: usize = 4;

/// `progress` is told how many of the files are done.
pub fn replay(
    paths: &[PathBuf],
    settings: &Settings,
    mut progress: impl FnMut(usize),
) -> anyhow::Result<Report> {
    // Logs are read in order, so that the same log is always billed for a step that several hold.
    let mut seen_steps = HashSet::new();
    let logs = paths.iter().map(move |path| (path, mark_copies(files::read(path), &mut seen_steps)));
    let logs = Mutex::new(logs.enumerate());
    let next_log = || logs.lock().ok()?.next();
    let (sender, finished) = mpsc::channel();
    let mut reports = BTreeMap::new();
    thread::scope(|scope| {
        let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MAX_THREADS);
        for sender in vec![sender; threads] {
            scope.spawn(move || {
                while let Some((index, (path, log))) = next_log() {
                    let _ = sender.send((index, replay_log(path, log, settings)));
                }
            });
        }
        for (index, report) in finished {
            reports.insert(index, report);
            progress(reports.len());
        }
    });
    let mut all = Report::default();
    for report in reports.into_values() {
        all.append(report?);
    }
    Ok(all)
}

/// A resumed or forked conversation's log starts with a copy of the one that it came from.
fn mark_copies(mut log: Log, seen: &mut HashSet<u64>) -> Log {
    let mut copies = 0;
    for step in log.conversations.iter_mut().flat_map(|conversation| &mut conversation.steps) {
        step.is_copy = !seen.insert(step.key);
        copies += u64::from(step.is_copy);
    }
    log.conversations.retain(|conversation| conversation.steps.iter().any(|step| !step.is_copy));
    if copies > 0 {
        log.skipped.push(Skipped { reason: Reason::CopiedRequest, count: copies, first_line: None });
    }
    log
}

fn replay_log(path: &Path, log: Log, settings: &Settings) -> anyhow::Result<Report> {
    let path = path.to_string_lossy();
    let mut report = Report::default();
    for skipped in log.skipped {
        report.add_skipped(&path, skipped);
    }
    for conversation in log.conversations {
        let outcome = run(&conversation, settings)?;
        report.add_conversation(&path, conversation, outcome);
    }
    Ok(report)
}
