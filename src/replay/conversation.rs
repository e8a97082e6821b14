//! A conversation as a log records it, in one form for every client.

use std::iter;
use std::time::Duration;

use plimsoll_core::{api::Api, clients::Client};

/// The index of an item in its conversation.
pub type ItemId = usize;

/// The items form a tree, because a user can rewind. A request's history is one path from a root.
#[derive(Debug, Default)]
pub struct Conversation {
    pub client: Client,
    pub is_subagent: bool,
    /// The folder that the agent worked in.
    pub folder: String,
    /// The name that the client gave the conversation, or else its opening words.
    pub title: String,
    /// A parent comes before its children.
    pub items: Vec<Item>,
    pub steps: Vec<Step>,
    /// The provider refused one of the client's requests as too long.
    pub overflowed: bool,
}

#[derive(Debug)]
pub struct Item {
    pub parent: Option<ItemId>,
    /// A message or an input item, as the client sent it.
    pub json: String,
    /// The client compacted its own history up to and including this item.
    pub is_last_compacted: bool,
}

/// One request for which the log has the provider's usage.
#[derive(Debug)]
pub struct Step {
    /// Since the Unix epoch.
    pub time: Duration,
    pub model: String,
    pub last_item: ItemId,
    pub answer: Vec<ItemId>,
    pub usage: Usage,
    /// Equal for copies of this step in other logs.
    pub key: u64,
    /// Another log has the same step and is billed for it.
    pub is_copy: bool,
}

/// The tokens of one model call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Usage {
    /// The whole prompt, with its cached part.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    /// The cache was written for an hour, which costs more than for five minutes.
    pub long_cache: bool,
}

/// A title is for a row of a table, and a prompt can be megabytes long.
const TITLE_CHARACTERS: usize = 100;
/// User messages that the client wrote start with one of these.
const CLIENT_OPENINGS: [&str; 4] = ["<", "[Request interrupted", "Caveat:", "# AGENTS.md"];
/// Claude Code starts with this when the user accepts a plan. The plan's own heading follows.
const PLAN_OPENING: &str = "Implement the following plan:";

impl Conversation {
    pub fn api(&self) -> Api {
        if self.client == Client::Codex { Api::Responses } else { Api::Anthropic }
    }

    pub fn has_long_cache(&self) -> bool {
        self.steps.iter().any(|step| step.usage.long_cache)
    }

    pub fn push(&mut self, item: Item) -> ItemId {
        self.items.push(item);
        self.items.len() - 1
    }

    /// The history that ends with `last`, newest first.
    pub fn back_from(&self, last: ItemId) -> impl Iterator<Item = (ItemId, &Item)> {
        let entry = |id: ItemId| Some((id, self.items.get(id)?));
        iter::successors(entry(last), move |(_, item)| entry(item.parent?))
    }

    /// Takes the title from a user message, unless there is one already or the user did not write it.
    pub fn suggest_title(&mut self, message: &str) {
        let message = message.trim_start();
        if self.title.is_empty() && !CLIENT_OPENINGS.iter().any(|opening| message.starts_with(opening)) {
            let words = message.trim_start_matches(PLAN_OPENING).split_whitespace();
            let letters = words.filter(|word| !word.starts_with("##") && *word != "#");
            let letters = letters.flat_map(|word| iter::once(' ').chain(word.chars()));
            self.title = letters.skip(1).take(TITLE_CHARACTERS).collect();
        }
    }
}
