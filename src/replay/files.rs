//! Finding logs and reading them. Every file is opened for reading only.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::WalkDir;

use super::{Log, LogReader, Reason, Skipped};

const BUFFER_BYTES: usize = 256 << 10;

/// Where this user's Claude Code and Codex keep their logs.
pub fn default_folders() -> Vec<PathBuf> {
    let home_of = |variable: &str, default: &str| {
        let set = std::env::var_os(variable).filter(|path| !path.is_empty());
        set.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(default)))
    };
    let claude_code = home_of("CLAUDE_CONFIG_DIR", ".claude").map(|home| home.join("projects"));
    let codex = home_of("CODEX_HOME", ".codex")
        .map(|home| ["sessions", "archived_sessions"].map(|name| home.join(name)));
    claude_code.into_iter().chain(codex.into_iter().flatten()).collect()
}

/// The files that are named, and the `.jsonl` files under the folders that are, each once and in order.
/// A folder that cannot be listed is returned too, so that reading it reports why.
pub fn find(paths: &[PathBuf]) -> Vec<PathBuf> {
    let is_log = |path: &Path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("jsonl"));
    let entries = paths.iter().flat_map(|path| WalkDir::new(path).follow_links(true));
    let mut files: Vec<_> = entries
        .filter_map(|entry| match entry {
            Ok(entry) if entry.file_type().is_dir() => None,
            Ok(entry) if entry.depth() == 0 => Some(entry.into_path()),
            Ok(entry) => (entry.file_type().is_file() && is_log(entry.path())).then(|| entry.into_path()),
            Err(error) if error.loop_ancestor().is_some() => None,
            Err(error) => error.path().map(Path::to_owned),
        })
        .collect();
    files.sort();
    let mut seen = HashSet::new();
    files.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    files
}

pub fn read(path: &Path) -> Log {
    read_lines(path).unwrap_or_else(|error| Log {
        conversations: Vec::new(),
        skipped: vec![Skipped::file(Reason::Unreadable(error.to_string()))],
    })
}

fn read_lines(path: &Path) -> io::Result<Log> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?);
    let mut text = BufReader::with_capacity(BUFFER_BYTES, text);
    let mut reader = LogReader::default();
    let mut line = Vec::new();
    while text.read_until(b'\n', &mut line)? > 0 {
        reader.push(&line);
        // The rest of a line that is being written would be read as a line of its own.
        if !line.ends_with(b"\n") {
            break;
        }
        line.clear();
    }
    Ok(reader.finish())
}
