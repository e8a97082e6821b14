//! Anthropic Messages, also as Vertex and Bedrock serve it.

use base64::prelude::*;
use serde_json::{Value, json};

use super::{
    chat,
    model::Answer,
    prompt::{Block, Invalid, Message, Prompt, Role, content, list, require, string},
    provider::Overflow,
    reply::{Reply, halves},
    route::{Host, Route},
    rules, signatures,
};

pub fn read(body: &Value, prompt: Prompt, route: &Route) -> Result<Prompt, Invalid> {
    check_fields(body, route)?;
    let messages: Vec<_> = list(&body["messages"]).iter().map(message).collect::<Result<_, _>>()?;
    let marks = cache_marks(body);
    require(
        marks <= 4,
        &format!("A maximum of 4 blocks with cache_control may be provided. Found {marks}."),
    )?;
    rules::nothing_empty(&messages)?;
    rules::call_ids_are_unique(&messages)?;
    rules::hosted_results_have_calls(&messages)?;
    check_turns(&rules::merged(&messages), route)?;

    let mut tools = list(&body["tools"]).to_vec();
    for tool in tools.iter_mut().filter_map(Value::as_object_mut) {
        tool.shift_remove("cache_control");
    }
    Ok(Prompt {
        max_output: body["max_tokens"].as_u64(),
        system: content(&body["system"], block)?
            .iter()
            .filter_map(Block::as_text)
            .map(str::to_owned)
            .collect(),
        thinks: body["thinking"].is_object() && body["thinking"]["type"] != "disabled",
        schema: body["output_config"]["format"].get("schema").cloned(),
        tools,
        messages,
        ..prompt
    })
}

fn check_fields(body: &Value, route: &Route) -> Result<(), Invalid> {
    let forbidden: &[&str] = match route.host {
        _ if route.counting => &["max_tokens", "stream", "metadata", "temperature"],
        Host::Bedrock => &["model", "stream"],
        Host::Vertex => &["model"],
        Host::Native => &["anthropic_version"],
    };
    if let Some(name) = forbidden.iter().find(|name| body.get(name).is_some()) {
        return Err(format!("{name}: Extra inputs are not permitted"));
    }
    if route.counting {
        return Ok(());
    }
    require(
        route.host == Host::Native || body["anthropic_version"].is_string(),
        "anthropic_version: Field required",
    )?;
    let max_tokens = body["max_tokens"].as_u64().ok_or("max_tokens: Field required")?;
    let budget = body["thinking"]["budget_tokens"].as_u64();
    require(
        budget.is_none_or(|budget| budget < max_tokens),
        "`max_tokens` must be greater than `thinking.budget_tokens`",
    )
}

pub fn check_version(body: &Value, version: &str) -> Result<(), Invalid> {
    let samples = ["temperature", "top_p", "top_k"].iter().any(|name| body.get(name).is_some());
    require(!samples || version != "2026-10-21", "sampling parameters are not supported in this API version")
}

/// `turns` has neighbours of one role merged, so a run of system messages is judged as one.
fn check_turns(turns: &[Message], route: &Route) -> Result<(), Invalid> {
    let last = turns.last().ok_or("messages: at least one message is required")?;
    require(
        route.counting || last.role != Role::Assistant,
        "This model does not support assistant message prefill.",
    )?;
    for (at, turn) in turns.iter().enumerate() {
        if turn.role == Role::System {
            require(at > 0 && turns[at - 1].role == Role::User, "a system message must follow a user turn")?;
            let next = turns.get(at + 1);
            require(
                next.is_none_or(|next| next.role == Role::Assistant),
                "a system message must be last or precede an assistant turn",
            )?;
        }
    }
    let mut running = Vec::new();
    for turn in turns {
        let mut leading = true;
        for block in &turn.blocks {
            let Block::Result { id, running: still, .. } = block else {
                leading = false;
                continue;
            };
            require(
                rules::take(&mut running, id) || leading,
                "`tool_result` blocks must come before any other content",
            )?;
            running.extend(still.then_some(id.as_str()));
        }
    }
    rules::results_follow_calls(turns)
}

fn cache_marks(value: &Value) -> usize {
    let inner = ["tools", "system", "messages", "content"].iter().flat_map(|field| list(&value[field]));
    usize::from(value["cache_control"].is_object()) + inner.map(cache_marks).sum::<usize>()
}

fn message(message: &Value) -> Result<Message, Invalid> {
    require(message["role"] != "tool" && message["role"] != "developer", "Unexpected role")?;
    Ok(Message { role: chat::role(message)?, blocks: content(&message["content"], block)? })
}

fn block(value: &Value) -> Result<Block, Invalid> {
    Ok(match value["type"].as_str().ok_or("content.type: Field required")? {
        "text" => Block::text(&value["text"]),
        "document" if value["source"]["type"] == "text" => Block::text(&value["source"]["data"]),
        "image" | "document" => Block::Media(string(&value["source"]["data"])),
        "tool_use" => {
            require(value["input"].is_object(), "tool_use.input: Input should be an object")?;
            Block::call(&value["id"], &value["name"], &value["input"])
        }
        "tool_result" => Block::Result {
            id: string(&value["tool_use_id"]),
            content: content(&value["content"], block)?,
            running: value["status"] == "running",
        },
        "thinking" => {
            Block::Thinking { text: string(&value["thinking"]), signature: string(&value["signature"]) }
        }
        "redacted_thinking" => Block::Thinking { text: String::new(), signature: string(&value["data"]) },
        "server_tool_use" | "mcp_tool_use" => Block::hosted(&value["id"], false, &Value::Null),
        kind if kind.ends_with("_tool_result") => {
            Block::hosted(&value["tool_use_id"], true, &value["content"]["content"]["source"]["data"])
        }
        other => Block::Opaque(other.into()),
    })
}

pub fn write(answer: &Answer, prompt: &Prompt, route: &Route) -> Reply {
    let thinking = answer.thought.iter().map(
        |text| json!({"type": "thinking", "thinking": text, "signature": signatures::sign(prompt, text)}),
    );
    let text = (!answer.text.is_empty()).then(|| json!({"type": "text", "text": answer.text}));
    let calls = answer
        .calls
        .iter()
        .map(|call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}));
    let blocks: Vec<_> = thinking.chain(text).chain(calls).collect();
    let stop = answer.stop("end_turn", "tool_use", "max_tokens");
    let fresh = answer.input - answer.cached;
    let message = |content: &[Value], stop: Option<&str>, output: u64| {
        json!({
            "id": format!("msg_{}", answer.serial), "type": "message", "role": "assistant", "model": prompt.model,
            "content": content, "stop_reason": stop, "stop_sequence": null,
            "usage": {
                "input_tokens": fresh - fresh / 2, "cache_creation_input_tokens": fresh / 2,
                "cache_read_input_tokens": answer.cached, "output_tokens": output,
            },
        })
    };
    if !prompt.stream {
        return Reply::json(200, &message(&blocks, Some(stop), answer.output));
    }

    let mut events =
        vec![json!({"type": "message_start", "message": message(&[], None, 1)}), json!({"type": "ping"})];
    events.extend(blocks.iter().enumerate().flat_map(|(index, block)| block_events(index, block)));
    let delta = json!({"stop_reason": stop, "stop_sequence": null});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": answer.output}}));
    events.push(json!({"type": "message_stop"}));
    if route.host == Host::Bedrock {
        let wrapped =
            events.iter().map(|event| ("chunk", json!({"bytes": BASE64_STANDARD.encode(event.to_string())})));
        return Reply::amazon_events(wrapped);
    }
    Reply::named_events(&events)
}

fn block_events(index: usize, block: &Value) -> Vec<Value> {
    let (start, deltas): (Value, Vec<Value>) = match block["type"].as_str() {
        Some("thinking") => (
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            vec![
                json!({"type": "thinking_delta", "thinking": block["thinking"]}),
                json!({"type": "signature_delta", "signature": block["signature"]}),
            ],
        ),
        Some("text") => (
            json!({"type": "text", "text": ""}),
            halves(&string(&block["text"])).map(|half| json!({"type": "text_delta", "text": half})).collect(),
        ),
        _ => (
            json!({"type": "tool_use", "id": block["id"], "name": block["name"], "input": {}}),
            halves(&block["input"].to_string())
                .map(|half| json!({"type": "input_json_delta", "partial_json": half}))
                .collect(),
        ),
    };
    let mut events = vec![json!({"type": "content_block_start", "index": index, "content_block": start})];
    events.extend(
        deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
    );
    events.push(json!({"type": "content_block_stop", "index": index}));
    events
}

pub fn overflow(&Overflow { input, window, output }: &Overflow) -> String {
    match output {
        Some(output) => format!(
            "input length and `max_tokens` exceed context limit: {input} + {output} > {window}, \
             decrease input length or `max_tokens` and try again"
        ),
        None => format!("prompt is too long: {input} tokens > {window} maximum"),
    }
}

pub fn error(status: u16, message: &str) -> Reply {
    let kind = match status {
        404 => "not_found_error",
        413 => "request_too_large",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    let body =
        json!({"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_mock"});
    Reply::json(status, &body).header("x-should-retry", (status >= 500).to_string())
}
