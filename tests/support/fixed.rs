//! Histories that are the same, byte for byte, in every run.
//!
//! Snapshots and the dump of a released store depend on these bytes, and on how `Agent` writes them.

use serde_json::{Value, json};

use super::{Agent, Api, mock::CONVERSATION_HEADER, png};

/// One word, `tokens` times. Snapshots show such a run as the word and its count.
pub fn filler(word: &str, tokens: usize) -> String {
    vec![word; tokens].join(" ")
}

/// Writes a prompt with an image, and one short round.
pub fn opening(agent: Agent) -> Agent {
    let mut agent = agent.header(CONVERSATION_HEADER, "fixed");
    agent.user_with("Fix the bug in this picture. Never touch vendor/.", Some(&png(64, 64, 33)));
    round(&mut agent, "first", "", "A small project.");
    agent
}

/// Adds a round in which the model thinks, says `text` and reads the file `name`.
/// The mock accepts the thinking only with `lenient_signatures`.
pub fn round(agent: &mut Agent, name: &str, text: &str, result: &str) {
    let start = agent.history.len();
    agent.round_with_id(&format!("call_{name}"), text, &format!("src/{name}.rs"), result);

    let thought = format!("A thought on {name}.");
    let mut message: Value = serde_json::from_str(&agent.history[start]).unwrap();
    let mut prepend = |field: &str, block| message[field].as_array_mut().unwrap().insert(0, block);
    match agent.api {
        Api::Chat => message["reasoning_content"] = json!(thought),
        Api::Ollama => message["thinking"] = json!(thought),
        Api::Anthropic => {
            prepend("content", json!({"type": "thinking", "thinking": thought, "signature": "signed"}))
        }
        Api::Gemini => prepend("parts", json!({"text": thought, "thought": true})),
        Api::Converse => {
            let reasoning = json!({"reasoningText": {"text": thought, "signature": "signed"}});
            prepend("content", json!({"reasoningContent": reasoning}));
        }
        Api::Responses => {
            let item = json!({
                "type": "reasoning", "id": format!("rs_{name}"), "encrypted_content": "sealed",
                "summary": [{"type": "summary_text", "text": thought}],
            });
            return agent.history.insert(start, item.to_string().into());
        }
    }
    agent.history[start] = message.to_string().into();
}

/// The number of filler words that the mock counts as about `tokens` for this agent's model.
pub fn words(agent: &Agent, tokens: usize) -> usize {
    if agent.model.contains("claude") { tokens * 2 / 3 } else { tokens }
}

/// Adds a round with a long tool result, which pruning can remove, and then a short round.
pub fn long_read(agent: &mut Agent, word: &str, tokens: usize) {
    round(agent, word, "", &filler(word, words(agent, tokens)));
    round(agent, &format!("after_{word}"), "", "ok");
}

/// Adds a round of the model's own long text, which only a summary can remove, and then a short round.
pub fn long_talk(agent: &mut Agent, word: &str, tokens: usize) {
    round(agent, word, &filler(word, words(agent, tokens)), "ok");
    round(agent, &format!("after_{word}"), "", "ok");
}
