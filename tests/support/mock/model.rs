//! What the model says.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::{
    State, driver,
    prompt::{Prompt, list, string},
    record::{Kind, Seen},
    settings::Summariser,
};

/// A request header that scripts the answer: `{"text": "...", "calls": [{"name": "...", "input": {...}}]}`.
pub const SAY_HEADER: &str = "x-mock-say";

#[derive(Default)]
pub struct Answer {
    /// A number for ids, unique in this process.
    pub serial: u64,
    pub thought: Option<String>,
    pub text: String,
    pub calls: Vec<Call>,
    pub cut_off: bool,
    pub word_by_word: bool,
    /// The answer is an encrypted `compaction` item.
    pub compaction: bool,
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

pub struct Call {
    pub id: String,
    pub name: String,
    /// The arguments: an object, or a string for a free-form tool.
    pub input: Value,
}

impl Answer {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Picks the API's word for why the answer ended.
    pub fn stop<'a>(&self, done: &'a str, calling: &'a str, cut_off: &'a str) -> &'a str {
        match (self.cut_off, self.calls.is_empty()) {
            (true, _) => cut_off,
            (false, true) => done,
            (false, false) => calling,
        }
    }
}

pub fn answer(seen: &Seen, prompt: &Prompt, state: &mut State) -> Answer {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
    let answer = if seen.kind == Kind::Summary {
        summary(state)
    } else if let Ok(script) = serde_json::from_str(seen.header(SAY_HEADER)) {
        scripted(&script, serial)
    } else if let Some(answer) = driver::answer(seen, prompt, state) {
        answer
    } else {
        Answer::text(
            prompt
                .schema
                .as_ref()
                .map_or("Hello from the mock provider.".into(), |schema| instance(schema).to_string()),
        )
    };
    // Summaries think too, so that a reader has to tell thought from text.
    let thought = (prompt.thinks || seen.kind == Kind::Summary).then(|| format!("THOUGHT-{serial}"));
    Answer { serial, thought, ..answer }
}

fn summary(state: &State) -> Answer {
    let stock = format!("SUMMARY-{}: some work was done, and more remains.", state.record.stats.summaries);
    match state.settings.summariser {
        Summariser::Blank => Answer::text(" \n"),
        Summariser::CutOff => Answer { cut_off: true, ..Answer::text(stock) },
        Summariser::Ramble => Answer {
            cut_off: true,
            word_by_word: true,
            ..Answer::text(stock + &" more".repeat(state.settings.window as usize / 4))
        },
        Summariser::Huge => Answer::text("and then more ".repeat(state.settings.window as usize * 2 / 3)),
        _ => Answer::text(state.settings.summary_text.clone().unwrap_or(stock)),
    }
}

fn scripted(script: &Value, serial: u64) -> Answer {
    let call = |(n, call): (usize, &Value)| Call {
        id: format!("call_{serial}_{n}"),
        name: string(&call["name"]),
        input: call["input"].clone(),
    };
    Answer {
        calls: list(&script["calls"]).iter().enumerate().map(call).collect(),
        ..Answer::text(string(&script["text"]))
    }
}

/// The plainest value that fits a schema, for the titles and routing questions that clients ask on the side.
fn instance(schema: &Value) -> Value {
    if let Some(first) = list(&schema["enum"]).first() {
        return first.clone();
    }
    match string(&schema["type"]).to_lowercase().as_str() {
        "string" => json!("mock"),
        "integer" => json!(1),
        "number" => json!(0),
        "boolean" => json!(false),
        "array" => json!([]),
        _ => {
            let properties = schema["properties"].as_object().into_iter().flatten();
            Value::Object(properties.map(|(name, schema)| (name.clone(), instance(schema))).collect())
        }
    }
}
