//! How the agent writes a request for each API.

use serde_json::{Value, json};

use super::{Agent, Api};

pub const TOOL: &str = "read_file";

/// Both Claude models bind their thinking to its history, and the Gemini model wants its signatures back.
pub fn model(api: Api) -> &'static str {
    match api {
        Api::Chat | Api::Responses => "gpt-5",
        Api::Anthropic => "claude-opus-5-6",
        Api::Gemini => "gemini-3-pro-preview",
        Api::Ollama => "qwen3:8b",
        Api::Converse => "us.anthropic.claude-opus-5-6-v1",
    }
}

pub fn path(&Agent { api, ref model, stream, .. }: &Agent) -> String {
    match api {
        Api::Chat => "/v1/chat/completions".into(),
        Api::Responses => "/v1/responses".into(),
        Api::Anthropic => "/v1/messages".into(),
        Api::Gemini if stream => format!("/v1beta/models/{model}:streamGenerateContent?alt=sse"),
        Api::Gemini => format!("/v1beta/models/{model}:generateContent"),
        Api::Ollama => "/api/chat".into(),
        Api::Converse => format!("/model/{model}/converse{}", if stream { "-stream" } else { "" }),
    }
}

pub fn body(agent: &Agent) -> String {
    let Agent { api, model, stream, system, .. } = agent;
    let description = "Reads a file of the project.";
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    let function = json!({"name": TOOL, "description": description, "parameters": schema});
    let chat_tools = json!([{"type": "function", "function": function}]);
    let (history_field, mut fields) = match api {
        Api::Chat => {
            let options = stream.then(|| json!({"include_usage": true}));
            (
                "messages",
                json!({"model": model, "stream": stream, "stream_options": options, "tools": chat_tools}),
            )
        }
        Api::Responses => (
            "input",
            json!({
                "model": model, "stream": stream, "store": false, "instructions": system, "reasoning": {"effort": "low"},
                "tools": [{"type": "function", "name": TOOL, "description": description, "parameters": schema}],
            }),
        ),
        Api::Anthropic => (
            "messages",
            json!({
                "model": model, "stream": stream, "max_tokens": 1024, "thinking": {"type": "adaptive"},
                "system": [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
                "tools": [{"name": TOOL, "description": description, "input_schema": schema}],
            }),
        ),
        Api::Gemini => (
            "contents",
            json!({
                "systemInstruction": {"parts": [{"text": system}]}, "tools": [{"functionDeclarations": [function]}],
            }),
        ),
        Api::Ollama => ("messages", json!({"model": model, "stream": stream, "tools": chat_tools})),
        Api::Converse => (
            "messages",
            json!({
                "system": [{"text": system}], "additionalModelRequestFields": {"thinking": {"type": "adaptive"}},
                "toolConfig": {"tools": [{"toolSpec": {"name": TOOL, "description": description, "inputSchema": {"json": schema}}}]},
            }),
        ),
    };
    let object = fields.as_object_mut().unwrap();
    object.extend(agent.fields.clone());
    object.retain(|_, value| !value.is_null());

    let opening = matches!(api, Api::Chat | Api::Ollama)
        .then(|| json!({"role": "system", "content": system}).to_string());
    let marked = agent.history.last().and_then(|last| with_cache_mark(*api, last));
    let unmarked = &agent.history[..agent.history.len() - usize::from(marked.is_some())];
    let items: Vec<_> = opening
        .as_deref()
        .into_iter()
        .chain(unmarked.iter().map(|item| &**item))
        .chain(marked.as_deref())
        .collect();
    let fields = fields.to_string();
    [&fields[..fields.len() - 1], ",\"", history_field, "\":[", &items.join(","), "]}"].concat()
}

/// Clients move their cache mark to the newest message with each request.
fn with_cache_mark(api: Api, item: &str) -> Option<String> {
    let parse = || serde_json::from_str::<Value>(item).unwrap();
    let mut item = matches!(api, Api::Anthropic | Api::Converse).then(parse)?;
    let blocks = item["content"].as_array_mut()?;
    match api {
        Api::Converse => blocks.push(json!({"cachePoint": {"type": "default"}})),
        _ => blocks.last_mut()?["cache_control"] = json!({"type": "ephemeral"}),
    }
    Some(item.to_string())
}

pub fn user(api: Api, text: &str, png: Option<&str>) -> Value {
    let url = |png| format!("data:image/png;base64,{png}");
    let (text, image) = match (api, png) {
        (Api::Chat | Api::Ollama, None) => return json!({"role": "user", "content": text}),
        (Api::Ollama, Some(png)) => return json!({"role": "user", "content": text, "images": [png]}),
        (Api::Chat, Some(png)) => (json!({"type": "text", "text": text}), Some(json!({"type": "image_url", "image_url": {"url": url(png)}}))),
        (Api::Responses, _) => (json!({"type": "input_text", "text": text}), png.map(|png| json!({"type": "input_image", "image_url": url(png)}))),
        (Api::Anthropic, _) => (
            json!({"type": "text", "text": text}),
            png.map(|png| json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png}})),
        ),
        (Api::Gemini, _) => (json!({"text": text}), png.map(|png| json!({"inlineData": {"mimeType": "image/png", "data": png}}))),
        (Api::Converse, _) => (json!({"text": text}), png.map(|png| json!({"image": {"format": "png", "source": {"bytes": png}}}))),
    };
    json!({"role": "user", blocks_field(api): Value::from_iter([text].into_iter().chain(image))})
}

fn blocks_field(api: Api) -> &'static str {
    if api == Api::Gemini { "parts" } else { "content" }
}

/// Where roles alternate, new user content joins the last message if that is also the user's.
pub fn join_user(api: Api, mut last: Value, more: &Value) -> Option<Value> {
    if !matches!(api, Api::Anthropic | Api::Gemini | Api::Converse) || last["role"] != "user" {
        return None;
    }
    last[blocks_field(api)].as_array_mut()?.extend(more[blocks_field(api)].as_array()?.clone());
    Some(last)
}

/// `call` is the id and path of a read.
pub fn assistant(api: Api, text: &str, call: Option<(&str, &str)>) -> Vec<Value> {
    let call = call.map(|(id, path)| {
        let input = json!({"path": path});
        match api {
            Api::Chat => json!({"id": id, "type": "function", "function": {"name": TOOL, "arguments": input.to_string()}}),
            Api::Responses => json!({"type": "function_call", "call_id": id, "name": TOOL, "arguments": input.to_string()}),
            Api::Anthropic => json!({"type": "tool_use", "id": id, "name": TOOL, "input": input}),
            Api::Gemini => json!({
                "functionCall": {"id": id, "name": TOOL, "args": input}, "thoughtSignature": "skip_thought_signature_validator",
            }),
            Api::Ollama => json!({"function": {"name": TOOL, "arguments": input}}),
            Api::Converse => json!({"toolUse": {"toolUseId": id, "name": TOOL, "input": input}}),
        }
    });
    let said = match api {
        Api::Chat | Api::Ollama => {
            let mut message = json!({"role": "assistant", "content": text});
            if let Some(call) = call {
                message["tool_calls"] = json!([call]);
            }
            return vec![message];
        }
        Api::Responses => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Api::Anthropic => json!({"type": "text", "text": text}),
        Api::Gemini | Api::Converse => json!({"text": text}),
    };
    let blocks: Vec<_> = (!text.is_empty()).then_some(said).into_iter().chain(call).collect();
    match api {
        Api::Responses => blocks,
        Api::Gemini => vec![json!({"role": "model", "parts": blocks})],
        _ => vec![json!({"role": "assistant", "content": blocks})],
    }
}

pub fn result(api: Api, id: &str, text: &str) -> Value {
    match api {
        Api::Chat => json!({"role": "tool", "tool_call_id": id, "content": text}),
        Api::Responses => json!({"type": "function_call_output", "call_id": id, "output": text}),
        Api::Anthropic => {
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": text}]})
        }
        Api::Gemini => {
            json!({"role": "user", "parts": [{"functionResponse": {"id": id, "name": TOOL, "response": {"output": text}}}]})
        }
        Api::Ollama => json!({"role": "tool", "tool_name": TOOL, "content": text}),
        Api::Converse => {
            json!({"role": "user", "content": [{"toolResult": {"toolUseId": id, "content": [{"text": text}]}}]})
        }
    }
}
