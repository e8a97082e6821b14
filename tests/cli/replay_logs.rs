//! Made-up logs in the shapes that Claude Code and Codex write.

use serde_json::{Value, json};

/// What the client sends and does not log.
pub const SYSTEM_TOKENS: u64 = 3_000;
/// The reported growth of a round that reads one file.
pub const ROUND_TOKENS: u64 = 1_500;
pub const OUTPUT_TOKENS: u64 = 40;

/// A conversation in which the agent reads files. Each request finds the one before it in the cache.
pub struct Log {
    is_codex: bool,
    name: String,
    model: String,
    lines: Vec<Value>,
    /// The size of the next request, and of the last.
    input: u64,
    previous_input: u64,
    total_input: u64,
    /// By the weights in the manual.
    pub bill: f64,
}

/// The line that only file `number` has.
pub fn line_of(number: u64) -> String {
    format!("let sounding_at_buoy_{number} = chart.depth();")
}

impl Log {
    pub fn claude_code(name: &str) -> Self {
        Self::new(false, name, "claude-opus-4-6")
    }

    pub fn codex(name: &str) -> Self {
        Self::new(true, name, "gpt-5.5")
    }

    pub fn new(is_codex: bool, name: &str, model: &str) -> Self {
        let mut log = Self {
            is_codex,
            name: name.to_owned(),
            model: model.to_owned(),
            lines: Vec::new(),
            input: SYSTEM_TOKENS,
            previous_input: 0,
            total_input: 0,
            bill: 0.0,
        };
        if is_codex {
            log.push("session_meta", json!({"cwd": "/home/a/harbour"}));
            log.push("turn_context", json!({"model": model}));
        }
        log.user(name)
    }

    pub fn user(mut self, text: &str) -> Self {
        if self.is_codex {
            let content = json!([{"type": "input_text", "text": text}]);
            self.push("response_item", json!({"type": "message", "role": "user", "content": content}));
        } else {
            self.push("user", json!({"role": "user", "content": text}));
        }
        self
    }

    pub fn reads(self, files: std::ops::Range<u64>) -> Self {
        files.fold(self, |log, number| {
            let prose = "the tide turns and the boats swing round on their moorings once more\n".repeat(95);
            log.call("Read", json!({"file_path": format!("f{number}")}), &(prose + &line_of(number)))
        })
    }

    /// An edit that quotes the line of file `number`.
    pub fn edits(self, number: u64) -> Self {
        let line = line_of(number);
        if self.is_codex {
            let patch = format!("*** Begin Patch\n*** Update File: f\n-{line}\n*** End Patch");
            return self.call("apply_patch", json!({"input": patch}), "done");
        }
        self.call("Edit", json!({"old_string": line, "new_string": ""}), "done")
    }

    /// The client replaces its history with a summary.
    pub fn compacts(mut self) -> Self {
        if self.is_codex {
            self.push("compacted", json!({"replacement_history": []}));
        } else {
            self.push("system", Value::Null)["subtype"] = "compact_boundary".into();
            self.push("user", json!({"role": "user", "content": "So far..."}))["isCompactSummary"] =
                true.into();
        }
        self.input = SYSTEM_TOKENS + 500;
        self.misses_cache()
    }

    pub fn misses_cache(mut self) -> Self {
        self.previous_input = 0;
        self
    }

    /// The provider counts this much more than the log holds, from the next request on.
    pub fn unlogged(mut self, tokens: i64) -> Self {
        self.input = self.input.checked_add_signed(tokens).unwrap();
        self.previous_input = self.previous_input.min(self.input / 2);
        self
    }

    pub fn call(mut self, tool: &str, arguments: Value, output: &str) -> Self {
        let id = format!("{}-{}", self.name.len(), self.lines.len());
        let cached = self.previous_input;
        self.total_input += self.input;
        if self.is_codex {
            let arguments = arguments.to_string();
            let last = json!({"input_tokens": self.input, "cached_input_tokens": cached, "output_tokens": OUTPUT_TOKENS});
            let info =
                json!({"last_token_usage": last, "total_token_usage": {"input_tokens": self.total_input}});
            self.push(
                "response_item",
                json!({"type": "function_call", "call_id": id, "name": tool, "arguments": arguments}),
            );
            self.push(
                "response_item",
                json!({"type": "function_call_output", "call_id": id, "output": output}),
            );
            self.push("event_msg", json!({"type": "token_count", "info": info}));
        } else {
            let usage = json!({
                "cache_read_input_tokens": cached,
                "cache_creation_input_tokens": self.input - cached,
                "output_tokens": OUTPUT_TOKENS,
            });
            let call = json!([{"type": "tool_use", "id": id, "name": tool, "input": arguments}]);
            self.push("assistant", json!({"id": id, "model": self.model, "content": call, "usage": usage}));
            self.push(
                "user",
                json!({"content": [{"type": "tool_result", "tool_use_id": id, "content": output}]}),
            );
        }
        self.bill += 0.1 * cached as f64 + 1.25 * (self.input - cached) as f64 + 5.0 * OUTPUT_TOKENS as f64;
        self.previous_input = self.input;
        self.input += if tool == "Read" { ROUND_TOKENS } else { 60 };
        self
    }

    fn push(&mut self, kind: &str, content: Value) -> &mut Value {
        let number = self.lines.len();
        let time = format!("2026-03-01T10:{:02}:{:02}.000Z", number / 60, number % 60);
        let parent = number.checked_sub(1).map(|parent| parent.to_string());
        self.lines.push(if self.is_codex {
            json!({"timestamp": time, "type": kind, "payload": content})
        } else {
            json!({
                "parentUuid": parent, "cwd": "/home/a/harbour", "type": kind, "message": content,
                "uuid": number.to_string(), "timestamp": time,
            })
        });
        &mut self.lines[number]
    }

    pub fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }
}
