//! Leads a real coding agent through `Settings::files`, with the agent's own read tool.
//!
//! The mock remembers which file is next, because a compaction may remove that from the history.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    State,
    model::{Answer, Call},
    prompt::{Block, Prompt, list},
    record::Seen,
};

const CALL_PREFIX: &str = "call_file_";
const CLIENT_SUMMARY: &str = "The user asked for files to be read, and some have been. Carry on reading.";

#[derive(Default)]
pub struct Progress {
    /// The number of requests answered. A resent request counts once.
    steps: usize,
    previous: Option<u64>,
    returned: BTreeSet<String>,
}

/// The next step for the agent, or `None` for a side request.
pub fn answer(seen: &Seen, prompt: &Prompt, state: &mut State) -> Option<Answer> {
    let State { settings, record, progress, .. } = state;
    for (_, block) in prompt.blocks() {
        match block {
            Block::Result { id, .. } if id.contains(CALL_PREFIX) => progress.returned.insert(id.clone()),
            _ => false,
        };
    }
    record.stats.files_returned = progress.returned.len();

    if let Some(answer) = own_compaction(seen, prompt) {
        record.stats.client_compactions += 1;
        return Some(answer);
    }
    let read = reader(&prompt.tools).filter(|_| !settings.files.is_empty())?;
    let request = prompt.prefixes().pop();
    if std::mem::replace(&mut progress.previous, request) != request {
        progress.steps += 1;
    }
    let Some(file) = settings.files.get(progress.steps - 1) else {
        record.stats.finished = true;
        return Some(Answer::text(format!("FINISHED: all {} files were read.", settings.files.len())));
    };
    record.stats.files_requested = progress.steps;
    let (name, input) = read(file);
    let call = Call { id: format!("{CALL_PREFIX}{:04}", progress.steps), name: name.into(), input };
    Some(Answer { calls: vec![call], ..Answer::default() })
}

fn own_compaction(seen: &Seen, prompt: &Prompt) -> Option<Answer> {
    let user_says = |marker: &str| prompt.last_user_texts().any(|text| text.contains(marker));
    let system_says =
        |marker: &str| prompt.tools.is_empty() && prompt.instructions().any(|text| text.contains(marker));
    if matches!(prompt.blocks().last(), Some((_, Block::Opaque(kind))) if kind == "compaction_trigger") {
        Some(Answer { compaction: true, ..Answer::default() })
    } else if user_says("CRITICAL: Respond with TEXT ONLY")
        || seen.header("x-claude-code-request-class") == "compaction"
    {
        Some(Answer::text(format!("<summary>{CLIENT_SUMMARY}</summary>")))
    } else if system_says("<state_snapshot>") {
        Some(Answer::text(format!("<state_snapshot>{CLIENT_SUMMARY}</state_snapshot>")))
    } else {
        let codex = user_says("CONTEXT CHECKPOINT COMPACTION")
            || seen.header("x-codex-turn-metadata").contains(r#""request_kind":"compaction""#);
        (codex || system_says("You are a context summarization agent")).then(|| Answer::text(CLIENT_SUMMARY))
    }
}

type Reader = fn(&str) -> (&'static str, Value);

/// The read tools of Claude Code, OpenCode, Gemini CLI and Codex.
fn reader(tools: &[Value]) -> Option<Reader> {
    let readers: [Reader; 5] = [
        |file| ("Read", json!({"file_path": file})),
        |file| ("read", json!({"filePath": file})),
        |file| ("read_file", json!({"file_path": file})),
        |file| {
            let command = json!(format!("cat {file}"));
            ("exec", json!(format!("text((await tools.exec_command({{cmd:{command}}})).output)")))
        },
        |file| ("exec_command", json!({"cmd": format!("cat {file}")})),
    ];
    readers.into_iter().find(|read| offers(tools, read("").0))
}

fn offers(tools: &[Value], name: &str) -> bool {
    tools.iter().any(|tool| {
        tool["name"] == name || tool["function"]["name"] == name || offers(list(&tool["tools"]), name)
    })
}
