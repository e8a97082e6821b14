//! Claude Code's log, in which each line names its parent. This file finds each line's place.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde_json::{Value, json};

use super::{
    claude_code_thread::{NodeId, Thread},
    line::{Line, object},
};
use crate::replay::{Conversation, Reason};
use plimsoll_core::api::json::{list, text};

/// Types of line that hold nothing that was sent. `progress` also has copies of a subagent's messages.
const BOOKKEEPING: [&str; 14] = [
    "agent-color",
    "agent-name",
    "agent-setting",
    "ai-title",
    "custom-title",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "queue-operation",
    "summary",
    "tag",
];
const OVERFLOW: &str = "Prompt is too long";

/// Where a history stands after a line.
#[derive(Clone, Copy)]
struct Place {
    thread: usize,
    node: Option<NodeId>,
}

#[derive(Default)]
pub struct Reader {
    threads: Vec<Thread>,
    places: HashMap<String, Place>,
    /// The newest thread of each agent, by whether it is a subagent and by its id.
    agents: HashMap<(bool, Option<String>), usize>,
    /// Each line's id and time. A published log may have had its ids replaced by one word.
    seen: HashSet<(String, Option<String>)>,
    title: Option<String>,
    time: Duration,
}

impl Reader {
    pub fn push(&mut self, line: &Line) -> Result<(), Reason> {
        if line.custom_title.is_some() {
            self.title.clone_from(&line.custom_title);
        }
        let is_message = matches!(line.kind.as_str(), "user" | "assistant");
        if line.uuid.is_none() && !is_message {
            return add_nothing(line);
        }
        if line.uuid.as_ref().is_some_and(|uuid| !self.seen.insert((uuid.clone(), line.timestamp.clone()))) {
            return Err(Reason::RepeatedLine);
        }
        self.time = line.time().unwrap_or(self.time);
        let mut place = self.place_before(line);
        let Some(thread) = self.threads.get_mut(place.thread) else { return Ok(()) };
        let added = add(thread, place.node, line, self.time);
        if let Ok(Some(node)) = added {
            place.node = Some(node);
        }
        // A line that adds nothing is still a link in the chain.
        self.places.extend(line.uuid.clone().map(|uuid| (uuid, place)));
        added.map(drop)
    }

    fn place_before(&mut self, line: &Line) -> Place {
        if let Some(place) = line.parent_uuid.as_ref().and_then(|parent| self.places.get(parent)) {
            return *place;
        }
        // Any other line follows the newest one: its parent was not logged, or the client compacted.
        let is_root = line.parent_uuid.is_none() && line.uuid.is_some() && !is_compaction(line);
        let agent = (line.is_sidechain, line.agent_id.clone());
        let starts_subagent = is_root && line.is_sidechain;
        if starts_subagent || !self.agents.contains_key(&agent) {
            self.agents.insert(agent.clone(), self.threads.len());
            self.threads.push(Thread::new(line.is_sidechain, line.cwd.clone().unwrap_or_default()));
        }
        let thread = self.agents.get(&agent).copied().unwrap_or_default();
        let newest = self.threads.get(thread).and_then(Thread::newest);
        Place { thread, node: if is_root { None } else { newest } }
    }

    pub fn finish(self) -> Vec<Conversation> {
        let mut conversations: Vec<_> = self.threads.into_iter().map(Thread::finish).collect();
        let main = conversations.iter_mut().find(|conversation| !conversation.is_subagent);
        if let Some((main, title)) = main.zip(self.title) {
            main.title = title;
        }
        conversations
    }
}

/// The node at which the history stands after the line, if the line moves it.
fn add(
    thread: &mut Thread,
    parent: Option<NodeId>,
    line: &Line,
    time: Duration,
) -> Result<Option<NodeId>, Reason> {
    match line.kind.as_str() {
        // The replay keeps the history that this summary replaced.
        "user" if line.is_compact_summary => Ok(None),
        "user" => Ok(thread.add_user(parent, &blocks(&object(line.message)?["content"]), line.is_meta)),
        // The client shows an error as an answer, but never sends it.
        "assistant" if line.is_api_error_message => {
            let content = blocks(&object(line.message)?["content"]);
            thread.conversation.overflowed |=
                content.iter().any(|block| text(&block["text"]).starts_with(OVERFLOW));
            Ok(None)
        }
        "assistant" => {
            let message = object(line.message)?;
            thread.add_answer(parent, &message, &blocks(&message["content"]), time)
        }
        "system" if is_compaction(line) => Ok(Some(thread.add_compaction(parent))),
        // The log lacks the text that most attachments become. This one is a message typed mid-turn.
        "attachment" => {
            let attachment = object(line.attachment)?;
            if attachment["type"] != "queued_command" {
                return Ok(None);
            }
            Ok(thread.add_user(parent, &blocks(&attachment["prompt"]), true))
        }
        _ => add_nothing(line).map(|()| None),
    }
}

fn add_nothing(line: &Line) -> Result<(), Reason> {
    let is_known = line.kind == "system" || BOOKKEEPING.contains(&line.kind.as_str());
    if is_known { Ok(()) } else { Err(Reason::UnknownLine(line.kind.clone())) }
}

fn is_compaction(line: &Line) -> bool {
    line.subtype.as_deref() == Some("compact_boundary")
}

fn blocks(content: &Value) -> Vec<Value> {
    let block = |block: &Value| match block {
        Value::String(text) => json!({"type": "text", "text": text}),
        block => block.clone(),
    };
    list(content).iter().map(block).collect()
}
