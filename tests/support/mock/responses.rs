//! OpenAI Responses.

use serde_json::{Value, json};

use super::{
    chat,
    model::Answer,
    prompt::{Block, Invalid, Message, Prompt, Role, content, list, require, string},
    reply::{Reply, halves},
    route::Route,
    rules,
};

const OVERFLOW: &str =
    "Your input exceeds the context window of this model. Please adjust your input and try again.";

pub fn read(body: &Value, prompt: Prompt, route: &Route) -> Result<Prompt, Invalid> {
    if route.counting {
        let extra = ["stream", "store", "max_output_tokens", "include", "metadata", "prompt_cache_key"];
        if let Some(name) = extra.iter().find(|name| body.get(name).is_some()) {
            return Err(format!("Unknown parameter: '{name}'."));
        }
    }
    let items = list(&body["input"]);
    let messages: Vec<_> = match body["input"].as_str() {
        Some(text) => vec![Message { role: Role::User, blocks: vec![Block::Text(text.into())] }],
        None => items.iter().map(item).collect::<Result<_, _>>()?,
    };
    require(!messages.is_empty(), "Missing required parameter: 'input'.")?;
    let added =
        items.iter().filter(|item| item["type"] == "additional_tools").flat_map(|item| list(&item["tools"]));
    let tools: Vec<_> = list(&body["tools"]).iter().chain(added).cloned().collect();
    // With state on the server, the other half of a pair may be there.
    let stored = !body["previous_response_id"].is_null() || !body["conversation"].is_null();
    if !stored && items.iter().all(|item| item["type"] != "item_reference") {
        check_calls(&messages, &tools)?;
        rules::hosted_results_have_calls(&messages)?;
        check_reasoning(items, &messages)?;
    }
    Ok(Prompt {
        max_output: body["max_output_tokens"].as_u64(),
        system: body["instructions"].as_str().map(str::to_owned).into_iter().collect(),
        thinks: body["reasoning"].is_object(),
        schema: body["text"]["format"].get("schema").cloned(),
        tools,
        messages,
        ..prompt
    })
}

fn item(item: &Value) -> Result<Message, Invalid> {
    let (role, block) = match item["type"].as_str().unwrap_or("message") {
        "message" => {
            let role = chat::role(item)?;
            require(role != Role::Tool, "Invalid value: 'tool'.")?;
            return Ok(Message { role, blocks: content(&item["content"], |block| part(block, role))? });
        }
        "function_call" => {
            require(item["arguments"].is_string(), "Invalid type for 'arguments': expected a string.")?;
            (Role::Assistant, Block::call(&item["call_id"], &item["name"], &item["arguments"]))
        }
        "custom_tool_call" => {
            require(item["input"].is_string(), "Invalid type for 'input': expected a string.")?;
            (Role::Assistant, Block::call(&item["call_id"], &item["name"], &item["input"]))
        }
        "function_call_output" | "custom_tool_call_output" => (
            Role::Tool,
            Block::result(&item["call_id"], content(&item["output"], |block| part(block, Role::Tool))?),
        ),
        "reasoning" => {
            let signature = string(&item["encrypted_content"]);
            require(
                signature.is_empty() || signature.starts_with("sealed"),
                "The encrypted content could not be verified.",
            )?;
            (Role::Assistant, Block::Thinking { text: string(&item["summary"][0]["text"]), signature })
        }
        "program" => (Role::Assistant, Block::hosted(&item["call_id"], false, &item["code"])),
        "program_output" => {
            require(item["result"].is_string(), "Invalid type for 'result': expected a string.")?;
            (Role::Tool, Block::hosted(&item["call_id"], true, &item["result"]))
        }
        "agent_message" => {
            let parts = item["content"].as_array().ok_or("Invalid type for 'content': expected an array.")?;
            let blocks = parts.iter().map(|part| Block::text(&part["text"])).collect();
            return Ok(Message { role: Role::Tool, blocks });
        }
        other => (Role::System, Block::Opaque(other.into())),
    };
    Ok(Message { role, blocks: vec![block] })
}

fn part(part: &Value, role: Role) -> Result<Block, Invalid> {
    match (part["type"].as_str(), role == Role::Assistant) {
        (Some("input_text"), false) | (Some("output_text"), true) => Ok(Block::text(&part["text"])),
        (Some("refusal"), true) => Ok(Block::text(&part["refusal"])),
        (Some("input_image" | "input_file"), false) => Ok(Block::Media(string(&part["image_url"]))),
        (other, _) => Err(format!("Invalid content type for {role:?}: {other:?}")),
    }
}

/// An output may come any time after its call, and an asynchronous tool's need not have come yet.
fn check_calls(messages: &[Message], tools: &[Value]) -> Result<(), Invalid> {
    let (mut waiting, mut open) = (Vec::<&str>::new(), Vec::<&str>::new());
    for block in messages.iter().flat_map(|message| &message.blocks) {
        match block {
            Block::Call { id, name, .. }
                if tools.iter().any(|tool| tool["name"] == **name && tool["async"] == true) =>
            {
                open.push(id)
            }
            Block::Call { id, .. } => waiting.push(id),
            Block::Result { id, .. } if !rules::take(&mut waiting, id) && !rules::take(&mut open, id) => {
                return Err(format!("No tool call found for function call output with call_id {id}."));
            }
            _ => {}
        }
    }
    waiting.first().map_or(Ok(()), |id| Err(format!("No tool output found for function call {id}.")))
}

/// An item made after reasoning has the id `KIND_SERIAL_rN`, and needs `rs_SERIAL` before it.
fn check_reasoning(items: &[Value], messages: &[Message]) -> Result<(), Invalid> {
    let mut reasoning = None;
    for (at, item) in items.iter().enumerate() {
        let (id, kind) =
            (item["id"].as_str().unwrap_or_default(), item["type"].as_str().unwrap_or("message"));
        if kind == "reasoning" {
            reasoning = id.strip_prefix("rs_");
            if messages.get(at + 1).is_none_or(|next| next.role != Role::Assistant) {
                return Err(format!(
                    "Item '{id}' of type 'reasoning' was provided without its required following item."
                ));
            }
        } else if let [_, serial, place] = id.split('_').collect::<Vec<_>>()[..]
            && place.starts_with('r')
            && reasoning != Some(serial)
        {
            return Err(format!(
                "Item '{id}' of type '{kind}' was provided without its required 'reasoning' item."
            ));
        }
    }
    Ok(())
}

fn output(answer: &Answer) -> Vec<Value> {
    let serial = answer.serial;
    if answer.compaction {
        return vec![
            json!({"id": format!("cmp_{serial}"), "type": "compaction", "encrypted_content": "sealed".repeat(100)}),
        ];
    }
    let id = |kind: &str, n: usize| {
        format!("{kind}_{serial}_{}{n}", if answer.thought.is_some() { "r" } else { "" })
    };
    let reasoning = answer.thought.iter().map(|thought| {
        json!({
            "id": format!("rs_{serial}"), "type": "reasoning", "summary": [{"type": "summary_text", "text": thought}],
            // This is as long as real encrypted content for a few reasoning tokens.
            "encrypted_content": format!("sealed{serial:0>1520}"),
        })
    });
    let message = (!answer.text.is_empty()).then(|| {
        let content = json!([{"type": "output_text", "text": answer.text, "annotations": []}]);
        json!({"id": id("msg", 0), "type": "message", "role": "assistant", "status": "completed", "content": content})
    });
    let calls = answer.calls.iter().enumerate().map(|(n, call)| {
        let (prefix, kind, field, input) = match call.input.as_str() {
            Some(input) => ("ctc", "custom_tool_call", "input", input.to_owned()),
            None => ("fc", "function_call", "arguments", call.input.to_string()),
        };
        json!({"id": id(prefix, n), "type": kind, "status": "completed", "call_id": call.id, "name": call.name, field: input})
    });
    reasoning.chain(message).chain(calls).collect()
}

fn unfinished(serial: u64, prompt: &Prompt) -> Value {
    json!({
        "id": format!("resp_{serial}"), "object": "response", "created_at": 1_800_000_000, "model": prompt.model,
        "status": "in_progress", "error": null, "incomplete_details": null, "output": [], "usage": null,
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    })
}

pub fn write(answer: &Answer, prompt: &Prompt) -> Reply {
    let (items, status) = (output(answer), answer.stop("completed", "completed", "incomplete"));
    let mut response = unfinished(answer.serial, prompt);
    let mut events = opening(&response);
    response["status"] = json!(status);
    response["incomplete_details"] = json!(answer.cut_off.then(|| json!({"reason": "max_output_tokens"})));
    response["output"] = json!(items);
    response["usage"] = json!({
        "input_tokens": answer.input, "input_tokens_details": {"cached_tokens": answer.cached},
        "output_tokens": answer.output, "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": answer.input + answer.output,
    });
    if !prompt.stream {
        return Reply::json(200, &response);
    }
    events.extend(items.iter().enumerate().flat_map(|(index, item)| item_events(index, item)));
    events.push(json!({"type": format!("response.{status}"), "response": response}));
    numbered(events)
}

fn item_events(index: usize, item: &Value) -> Vec<Value> {
    let event = |kind: &str, mut fields: Value| {
        fields["type"] = json!(format!("response.{kind}"));
        fields["output_index"] = json!(index);
        fields["item_id"] = item["id"].clone();
        fields
    };
    let mut begun = item.clone();
    let mut middle = Vec::new();
    if item["type"] == "message" {
        let (part, text) = (&item["content"][0], string(&item["content"][0]["text"]));
        begun["content"] = json!([]);
        let empty = json!({"type": "output_text", "text": "", "annotations": []});
        middle.push(event("content_part.added", json!({"content_index": 0, "part": empty})));
        middle.extend(halves(&text).map(|half| {
            event("output_text.delta", json!({"content_index": 0, "delta": half, "logprobs": []}))
        }));
        middle.push(event("output_text.done", json!({"content_index": 0, "text": text, "logprobs": []})));
        middle.push(event("content_part.done", json!({"content_index": 0, "part": part})));
    } else if item["type"] == "function_call" {
        begun["arguments"] = json!("");
        middle.push(event("function_call_arguments.delta", json!({"delta": item["arguments"]})));
        middle.push(event(
            "function_call_arguments.done",
            json!({"arguments": item["arguments"], "name": item["name"]}),
        ));
    } else if item["type"] == "reasoning" {
        begun["summary"] = json!([]);
        let part = &item["summary"][0];
        middle.push(event(
            "reasoning_summary_part.added",
            json!({"summary_index": 0, "part": {"type": "summary_text", "text": ""}}),
        ));
        middle
            .push(event("reasoning_summary_text.delta", json!({"summary_index": 0, "delta": part["text"]})));
        middle.push(event("reasoning_summary_part.done", json!({"summary_index": 0, "part": part})));
    }
    let added = event("output_item.added", json!({"item": begun}));
    [added].into_iter().chain(middle).chain([event("output_item.done", json!({"item": item}))]).collect()
}

/// A stream has begun, with a 200, by the time that the overflow is found.
pub fn overflow(prompt: &Prompt) -> Reply {
    let code = "context_length_exceeded";
    if !prompt.stream {
        return chat::error(400, OVERFLOW, json!("input"), json!(code));
    }
    let mut response = unfinished(0, prompt);
    let mut events = opening(&response);
    response["status"] = json!("failed");
    response["error"] = json!({"code": code, "message": OVERFLOW});
    let error = json!({"type": "invalid_request_error", "code": code, "message": OVERFLOW, "param": "input"});
    events.extend([
        json!({"type": "error", "error": error}),
        json!({"type": "response.failed", "response": response}),
    ]);
    numbered(events)
}

fn opening(response: &Value) -> Vec<Value> {
    ["response.created", "response.in_progress"]
        .map(|kind| json!({"type": kind, "response": response}))
        .into()
}

fn numbered(mut events: Vec<Value>) -> Reply {
    events.iter_mut().enumerate().for_each(|(n, event)| event["sequence_number"] = json!(n));
    Reply::named_events(&events)
}
