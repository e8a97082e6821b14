//! One agent's lines in a Claude Code log, put together into the messages that it sent.
//!
//! An answer has a line for each block, and the results of its first calls may come between them.

use std::time::Duration;

use serde_json::Value;

use super::line::{step_key, tokens};
use crate::replay::{Conversation, Item, ItemId, Reason, Step, Usage};
use plimsoll_core::{api::json::text, clients::Client};

pub type NodeId = usize;

struct Node {
    parent: Option<NodeId>,
    content: Content,
}

/// Blocks are kept as JSON text, which takes far less memory than a tree.
enum Content {
    Prompt(Vec<String>),
    Answer(Answer),
    Compaction,
}

struct Answer {
    id: String,
    model: String,
    time: Duration,
    /// All zero for a message that the client made up, such as "No response requested".
    usage: Usage,
    blocks: Vec<String>,
    results: Vec<String>,
}

pub struct Thread {
    pub conversation: Conversation,
    nodes: Vec<Node>,
    newest_answer: Option<NodeId>,
}

impl Thread {
    pub fn new(is_subagent: bool, folder: String) -> Self {
        let conversation =
            Conversation { client: Client::ClaudeCode, is_subagent, folder, ..Conversation::default() };
        Self { conversation, nodes: Vec::new(), newest_answer: None }
    }

    pub fn newest(&self) -> Option<NodeId> {
        self.nodes.len().checked_sub(1)
    }

    pub fn add_compaction(&mut self, parent: Option<NodeId>) -> NodeId {
        self.push(parent, Content::Compaction)
    }

    pub fn add_user(&mut self, parent: Option<NodeId>, blocks: &[Value], is_meta: bool) -> Option<NodeId> {
        let written = blocks.iter().map(Value::to_string);
        let is_result = blocks.iter().any(|block| block["type"] == "tool_result");
        // The result of a parallel call names that call as its parent, and is no fork.
        if is_result
            && parent >= self.newest_answer
            && let Some(answer) = self.newest_answer_mut()
        {
            answer.results.extend(written);
            return self.newest();
        }
        if !is_meta {
            blocks.iter().for_each(|block| self.conversation.suggest_title(text(&block["text"])));
        }
        Some(self.push(parent, Content::Prompt(written.collect())))
    }

    pub fn add_answer(
        &mut self,
        parent: Option<NodeId>,
        message: &Value,
        blocks: &[Value],
        time: Duration,
    ) -> Result<Option<NodeId>, Reason> {
        let id = text(&message["id"]);
        let usage = usage(&message["usage"])?;
        let blocks = blocks.iter().map(Value::to_string);
        // Each line of an answer repeats its input usage, which also tells apart answers with redacted ids.
        let is_same = |answer: &&mut Answer| answer.id == id && answer.usage.input == usage.input;
        if let Some(answer) = self.newest_answer_mut().filter(is_same) {
            answer.blocks.extend(blocks);
            answer.usage.output = answer.usage.output.max(usage.output);
            return Ok(self.newest());
        }
        let answer = Answer {
            id: id.to_owned(),
            model: text(&message["model"]).to_owned(),
            time,
            usage,
            blocks: blocks.collect(),
            results: Vec::new(),
        };
        self.newest_answer = Some(self.push(parent, Content::Answer(answer)));
        Ok(self.newest_answer)
    }

    fn push(&mut self, parent: Option<NodeId>, content: Content) -> NodeId {
        self.nodes.push(Node { parent, content });
        self.nodes.len() - 1
    }

    fn newest_answer_mut(&mut self) -> Option<&mut Answer> {
        match &mut self.nodes.get_mut(self.newest_answer?)?.content {
            Content::Answer(answer) => Some(answer),
            _ => None,
        }
    }

    /// Makes two items of each answer: the user message before it, and the answer itself.
    pub fn finish(self) -> Conversation {
        let Self { mut conversation, nodes, .. } = self;
        let mut answer_items: Vec<Option<ItemId>> = vec![None; nodes.len()];
        for (id, node) in nodes.iter().enumerate() {
            let Content::Answer(answer) = &node.content else { continue };
            let gap = Gap::before(node, &nodes);
            let mut last_item = gap.previous_answer.and_then(|previous| *answer_items.get(previous)?);
            // A log that starts with an answer has lost the message that it answers.
            if !gap.blocks.is_empty() || gap.has_compaction || last_item.is_none() {
                let json = message("user", &gap.blocks);
                let item = Item { parent: last_item, json, is_last_compacted: gap.has_compaction };
                last_item = Some(conversation.push(item));
            }
            let json = message("assistant", &answer.blocks);
            let item = conversation.push(Item { parent: last_item, json, is_last_compacted: false });
            answer_items[id] = Some(item);
            if let Some(last_item) = last_item
                && answer.usage.input > 0
            {
                conversation.steps.push(Step {
                    time: answer.time,
                    model: answer.model.clone(),
                    last_item,
                    answer: vec![item],
                    usage: answer.usage,
                    key: step_key(answer.usage, (&answer.id, answer.time, answer.blocks.first())),
                    is_copy: false,
                });
            }
        }
        conversation
    }
}

/// What lies between two answers. The client sends it as one user message.
#[derive(Default)]
struct Gap<'a> {
    previous_answer: Option<NodeId>,
    blocks: Vec<&'a str>,
    has_compaction: bool,
}

impl<'a> Gap<'a> {
    fn before(answer: &Node, nodes: &'a [Node]) -> Self {
        let mut gap = Self::default();
        let mut next = answer.parent;
        while let Some(node) = next.and_then(|id| nodes.get(id)) {
            match &node.content {
                Content::Compaction => gap.has_compaction = true,
                Content::Prompt(blocks) => gap.blocks.extend(blocks.iter().rev().map(String::as_str)),
                Content::Answer(previous) => {
                    gap.blocks.extend(previous.results.iter().rev().map(String::as_str));
                    gap.previous_answer = next;
                    break;
                }
            }
            next = node.parent;
        }
        gap.blocks.reverse();
        gap
    }
}

fn message(role: &str, blocks: &[impl std::borrow::Borrow<str>]) -> String {
    format!(r#"{{"role":"{role}","content":[{}]}}"#, blocks.join(","))
}

fn usage(reported: &Value) -> Result<Usage, Reason> {
    let cached = tokens(&reported["cache_read_input_tokens"])?;
    Ok(Usage {
        input: cached
            + tokens(&reported["input_tokens"])?
            + tokens(&reported["cache_creation_input_tokens"])?,
        cached,
        output: tokens(&reported["output_tokens"])?,
        long_cache: tokens(&reported["cache_creation"]["ephemeral_1h_input_tokens"])? > 0,
    })
}
