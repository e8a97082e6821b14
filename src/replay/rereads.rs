//! Which of a step's needs a compacted request lacks, and where the agent would find them again.

use memchr::memmem::{self, Finder};
use serde_json::Value;

use super::{
    Conversation, Step,
    contents::{Contents, Source},
};

#[derive(Default)]
pub struct Missing<'a> {
    /// Between them, these hold every need that is missing.
    pub sources: Vec<&'a Source>,
    /// How many of the step's edits quote a missing line.
    pub blind_edits: u64,
}

impl<'a> Missing<'a> {
    pub fn from(body: &[u8], step: &Step, conversation: &Conversation, contents: &'a [Contents]) -> Self {
        let mut missing = Self::default();
        let earlier = earlier_sources(step, conversation, contents);
        for needs in step.answer.iter().filter_map(|item| contents.get(*item)).flat_map(|item| &item.needs) {
            let mut is_blind = false;
            for line in &needs.lines {
                is_blind |= missing.look_for(line, body, earlier.iter().copied());
            }
            missing.blind_edits += u64::from(is_blind);
            for name in &needs.names {
                missing.look_for(name, body, earlier.iter().copied().filter(|source| !source.is_own));
            }
        }
        missing
    }

    /// Whether one of `sources` has the text and the request does not.
    fn look_for(&mut self, text: &str, body: &[u8], mut sources: impl Iterator<Item = &'a Source>) -> bool {
        let finder = Finder::new(text);
        let holds = |source: &&Source| finder.find(source.text.as_bytes()).is_some();
        let Some(source) = sources.find(holds) else { return false };
        // Arguments that are JSON inside a string are escaped twice.
        let escaped = escape(text);
        let is_sent = |form: &str| memmem::find(body, form.as_bytes()).is_some();
        if is_sent(&escaped) || is_sent(&escape(&escaped)) {
            return false;
        }
        if !self.sources.iter().any(holds) {
            self.sources.push(source);
        }
        true
    }
}

/// Newest first, and back to the client's own last compaction, before which the agent saw nothing.
fn earlier_sources<'a>(
    step: &Step,
    conversation: &Conversation,
    contents: &'a [Contents],
) -> Vec<&'a Source> {
    let in_view = conversation.back_from(step.last_item).take_while(|(_, item)| !item.is_last_compacted);
    in_view.filter_map(|(id, _)| contents.get(id)).flat_map(|item| item.sources.iter().rev()).collect()
}

/// The text as it stands inside a JSON string.
fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted.get(1..quoted.len() - 1).unwrap_or_default().to_owned()
}
