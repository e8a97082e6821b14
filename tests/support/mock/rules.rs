//! Rules of structure that several APIs share.

use super::prompt::{Block, Invalid, Message, Role, require};

/// Each call is answered directly after its message, and each result has its call.
/// A call stays open, and may be answered at any later point, while its latest result says `running`.
pub fn results_follow_calls(messages: &[Message]) -> Result<(), Invalid> {
    let (mut waiting, mut open) = (Vec::<&str>::new(), Vec::<&str>::new());
    let unanswered = |waiting: &[&str]| match waiting.first() {
        Some(id) => Err(format!("the tool call {id} has no result immediately after it")),
        None => Ok(()),
    };
    for message in messages {
        for block in &message.blocks {
            let Block::Result { id, running, .. } = block else { continue };
            require(message.role != Role::Assistant, "a tool result cannot be in an assistant message")?;
            if !take(&mut waiting, id) && !take(&mut open, id) {
                return Err(format!("the tool result {id} has no corresponding call"));
            }
            if *running {
                open.push(id);
            }
        }
        if message.role != Role::Tool {
            unanswered(&waiting)?;
        }
        for block in &message.blocks {
            let Block::Call { id, .. } = block else { continue };
            require(message.role == Role::Assistant, "a tool call must be in an assistant message")?;
            waiting.push(id);
        }
    }
    unanswered(&waiting)
}

/// A hosted tool's result may come messages after its call, but never without it.
pub fn hosted_results_have_calls(messages: &[Message]) -> Result<(), Invalid> {
    let mut calls = Vec::new();
    for block in messages.iter().flat_map(|message| &message.blocks) {
        match block {
            Block::Hosted { id, is_result: false, .. } => calls.push(id.as_str()),
            Block::Hosted { id, .. } if !take(&mut calls, id) => {
                return Err(format!("the hosted tool's result {id} has no corresponding call before it"));
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn take(ids: &mut Vec<&str>, id: &str) -> bool {
    ids.iter().position(|known| *known == id).map(|at| ids.remove(at)).is_some()
}

pub fn user_first_and_last(messages: &[Message]) -> Result<(), Invalid> {
    let is_user = |message: Option<&Message>| message.is_some_and(|message| message.role == Role::User);
    require(is_user(messages.first()), "a conversation must start with a user message")?;
    require(is_user(messages.last()), "a conversation must end with a user message")
}

pub fn roles_alternate(messages: &[Message]) -> Result<(), Invalid> {
    require(messages.windows(2).all(|pair| pair[0].role != pair[1].role), "roles must alternate")
}

pub fn nothing_empty(messages: &[Message]) -> Result<(), Invalid> {
    // A system message may carry settings alone.
    messages.iter().filter(|message| message.role != Role::System).try_for_each(|message| {
        require(!message.blocks.is_empty(), "all messages must have non-empty content")?;
        let blank = message.blocks.iter().filter_map(Block::as_text).any(|text| text.trim().is_empty());
        require(!blank, "text content blocks must be non-empty")
    })
}

pub fn call_ids_are_unique(messages: &[Message]) -> Result<(), Invalid> {
    let mut ids = std::collections::BTreeSet::new();
    let repeated = messages.iter().flat_map(|message| &message.blocks).any(|block| match block {
        Block::Call { id, .. } => !ids.insert(id),
        _ => false,
    });
    require(!repeated, "tool call ids must be unique")
}

/// Joins neighbouring messages that have the same role.
pub fn merged(messages: &[Message]) -> Vec<Message> {
    let join = |run: &[Message]| Message {
        role: run[0].role,
        blocks: run.iter().flat_map(|m| m.blocks.clone()).collect(),
    };
    messages.chunk_by(|a, b| a.role == b.role).map(join).collect()
}
