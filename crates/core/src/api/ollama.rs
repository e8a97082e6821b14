//! Ollama's native `/api/chat`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Answer, Dialect, Endpoint, Excess, Fields, MediaKind, Message, Options, Part, Prompt, Refusal, Role,
    Source, ToolCall, Usage,
    chat::{self, Chat},
    json::{list, set, text},
};

pub struct Ollama;

impl Dialect for Ollama {
    fn options(&self, fields: &Fields) -> Options {
        let options = fields.value("options").unwrap_or_default();
        let window = options["num_ctx"].as_u64().filter(|window| *window > 0);
        Options { output_cap: options["num_predict"].as_u64(), window, ..Options::default() }
    }

    fn read<'a>(&self, item: &'a Value) -> Message<'a> {
        let role = chat::role(item);
        let mut parts: Vec<_> = item["content"].as_str().map(Part::Text).into_iter().collect();
        let images = list(&item["images"]).iter();
        parts.extend(images.map(|image| Part::media(MediaKind::Image, Source::of_inline(image), image)));
        // Ids and names are optional on results, so calls pair by order alone.
        if role == Role::Tool {
            parts = vec![Part::result("", parts)];
        }
        parts.extend(item["thinking"].as_str().map(|thinking| Part::thinking(thinking, "")));
        parts.extend(list(&item["tool_calls"]).iter().map(|call| {
            Part::Call(ToolCall {
                id: "",
                name: text(&call["function"]["name"]),
                arguments: &call["function"]["arguments"],
            })
        }));
        Message { role, parts }
    }

    fn text_block(&self, text: &str) -> Value {
        json!({"text": text})
    }

    fn user_message(&self, blocks: Vec<Value>) -> Value {
        let (images, texts): (Vec<_>, Vec<_>) = blocks.into_iter().partition(Value::is_string);
        let content: String = texts.iter().map(|block| text(&block["text"])).collect();
        let mut message = json!({"role": "user", "content": content});
        if !images.is_empty() {
            set(&mut message, "images", images);
        }
        message
    }

    fn set_result(&self, item: &mut Value, _back: usize, text: &str) -> Option<()> {
        item.as_object_mut()?.shift_remove("images");
        set(item, "content", text)
    }

    fn arguments_mut<'a>(&self, item: &'a mut Value, back: usize) -> Option<&'a mut Value> {
        Chat.arguments_mut(item, back)
    }

    fn lower_output_cap(&self, fields: &Fields, output_cap: u64) -> Vec<(&'static str, Value)> {
        let mut options = fields.value("options").unwrap_or_default();
        set(&mut options, "num_predict", output_cap).map(|()| ("options", options)).into_iter().collect()
    }

    fn error_body(&self, refusal: &Refusal) -> Value {
        let message = refusal.message(|Excess { input, maximum, output }| {
            let output = output.map(|output| format!(" + {output}")).unwrap_or_default();
            format!("the input length exceeds the context length ({input}{output} > {maximum} tokens).")
        });
        json!({"error": message})
    }

    fn prompt_body(&self, prompt: &Prompt, _endpoint: &Endpoint, fields: &Fields) -> Value {
        let mut options = json!({"num_predict": prompt.output_cap});
        // Another window would reload the model.
        if let Some(window) = self.options(fields).window {
            set(&mut options, "num_ctx", window);
        }
        let mut body = json!({
            "model": prompt.model,
            "messages": chat::prompt_messages(prompt),
            "stream": true,
            "think": false,
            "truncate": false,
            "options": options,
        });
        fields.copy_into(&mut body, &["keep_alive"]);
        body
    }

    fn usage_marker(&self) -> &'static str {
        "prompt_eval_count"
    }

    fn read_usage(&self, event: &[u8], usage: &mut Usage) -> Option<()> {
        #[derive(Deserialize)]
        struct Event {
            prompt_eval_count: u64,
            #[serde(default)]
            eval_count: u64,
        }
        let event: Event = serde_json::from_slice(event).ok()?;
        *usage = Usage { input: Some(event.prompt_eval_count), cached: 0, output: event.eval_count };
        Some(())
    }

    fn read_answer(&self, event: &Value, answer: &mut Answer) {
        answer.push(&event["message"]["content"]);
        answer.stop(&event["done_reason"], &["stop"]);
    }
}
