//! Codex's log: the items of its history in order, with events between them.

use std::time::Duration;

use serde_json::Value;

use super::line::{Line, object, step_key, tokens};
use crate::replay::{Conversation, Item, ItemId, Reason, Step, Usage};
use plimsoll_core::{
    api::json::{list, text},
    clients::Client,
};

/// Items that Codex keeps in its history for itself.
const UNSENT_ITEMS: [&str; 1] = ["ghost_snapshot"];

/// An answer whose usage has not been logged yet.
struct OpenAnswer {
    last_item: Option<ItemId>,
    items: Vec<ItemId>,
    time: Duration,
}

#[derive(Default)]
pub struct Reader {
    conversation: Conversation,
    newest: Option<ItemId>,
    /// The newest item at the start of each turn.
    turns: Vec<Option<ItemId>>,
    open: Option<OpenAnswer>,
    /// The conversation's total usage, as last logged.
    total: Value,
    model: String,
    time: Duration,
}

impl Reader {
    pub fn push(&mut self, line: &Line) -> Result<(), Reason> {
        self.time = line.time().unwrap_or(self.time);
        match line.kind.as_str() {
            "response_item" => self.add_item(&object(line.payload)?),
            "event_msg" => self.add_event(&object(line.payload)?)?,
            "turn_context" => text(&object(line.payload)?["model"]).clone_into(&mut self.model),
            // The replay keeps the history that this line replaces.
            "compacted" => {
                if let Some(item) = self.newest.and_then(|id| self.conversation.items.get_mut(id)) {
                    item.is_last_compacted = true;
                }
            }
            // A fork's log repeats its parent's `session_meta` after its own.
            "session_meta" if self.conversation.folder.is_empty() => {
                let session = object(line.payload)?;
                self.conversation.folder = text(&session["cwd"]).to_owned();
                self.conversation.is_subagent = !session["source"]["subagent"].is_null();
            }
            "session_meta" => {}
            unknown => return Err(Reason::UnknownLine(unknown.to_owned())),
        }
        Ok(())
    }

    fn add_item(&mut self, item: &Value) {
        let kind = text(&item["type"]);
        if UNSENT_ITEMS.contains(&kind) {
            return;
        }
        let parent = self.newest;
        let id = self.conversation.push(Item { parent, json: item.to_string(), is_last_compacted: false });
        self.newest = Some(id);
        if item["role"] == "assistant" || kind == "reasoning" || kind.ends_with("_call") {
            let new = OpenAnswer { last_item: parent, items: Vec::new(), time: self.time };
            self.open.get_or_insert(new).items.push(id);
        } else if item["role"] == "user" {
            // An answer that the user interrupted never gets its usage.
            self.open = None;
            list(&item["content"])
                .iter()
                .for_each(|part| self.conversation.suggest_title(text(&part["text"])));
        }
    }

    fn add_event(&mut self, event: &Value) -> Result<(), Reason> {
        match text(&event["type"]) {
            "token_count" => self.add_usage(&event["info"])?,
            "task_started" => self.turns.push(self.newest),
            "thread_rolled_back" => {
                let turns = usize::try_from(event["num_turns"].as_u64().unwrap_or(0)).unwrap_or(usize::MAX);
                if let Some(start) = self.turns.drain(self.turns.len().saturating_sub(turns)..).next() {
                    self.newest = start;
                    self.open = None;
                }
            }
            "error" => {
                self.conversation.overflowed |= event["codex_error_info"] == "context_window_exceeded";
            }
            _ => {}
        }
        Ok(())
    }

    /// Codex repeats this event whenever its rate limits change, so only a new total marks a request.
    fn add_usage(&mut self, info: &Value) -> Result<(), Reason> {
        let total = &info["total_token_usage"];
        let last = &info["last_token_usage"];
        let input = tokens(&last["input_tokens"])?;
        if input == 0 || *total == self.total {
            return Ok(());
        }
        let cached = tokens(&last["cached_input_tokens"])?.min(input);
        let usage = Usage { input, cached, output: tokens(&last["output_tokens"])?, long_cache: false };
        self.total = total.clone();
        let empty = OpenAnswer { last_item: self.newest, items: Vec::new(), time: self.time };
        let answer = self.open.take().unwrap_or(empty);
        let Some(last_item) = answer.last_item else { return Ok(()) };
        // A fork's copy of a step has another time.
        let json = |id: &ItemId| self.conversation.items.get(*id).map(|item| &item.json);
        let key = step_key(usage, (total, json(&last_item), answer.items.last().map(json)));
        self.conversation.steps.push(Step {
            time: answer.time,
            model: self.model.clone(),
            last_item,
            answer: answer.items,
            usage,
            key,
            is_copy: false,
        });
        Ok(())
    }

    pub fn finish(self) -> Conversation {
        Conversation { client: Client::Codex, ..self.conversation }
    }
}
