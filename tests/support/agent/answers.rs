//! How the agent turns an answer of each API, streamed or not, into history.

use base64::prelude::*;
use serde_json::{Value, json};

use super::{Api, Response};

/// The history items in an answer, or `None` if the answer is incomplete.
pub fn items(api: Api, stream: bool, response: &Response) -> Option<Vec<Value>> {
    if !stream {
        let answer = response.json();
        let item = match api {
            Api::Chat => answer["choices"][0]["message"].clone(),
            Api::Responses => return answer["output"].as_array().cloned(),
            Api::Anthropic => json!({"role": answer["role"], "content": answer["content"]}),
            Api::Gemini => answer["candidates"][0]["content"].clone(),
            Api::Ollama => answer["message"].clone(),
            Api::Converse => answer["output"]["message"].clone(),
        };
        return item["role"].is_string().then(|| vec![item]);
    }
    let item = match api {
        Api::Chat => {
            let events = response.events();
            response
                .body
                .ends_with(b"data: [DONE]\n\n")
                .then(|| message(events.iter().map(|event| &event["choices"][0]["delta"])))
        }
        Api::Responses => {
            let events = response.events();
            let once = events.iter().filter(|event| event["type"] == "response.created").count() == 1;
            let last = events.last().filter(|event| once && event["type"] == "response.completed")?;
            return last["response"]["output"].as_array().cloned();
        }
        Api::Anthropic if response.header("content-type").contains("amazon") => {
            let unwrap = |(_, chunk): (_, Value)| {
                serde_json::from_slice(&BASE64_STANDARD.decode(chunk["bytes"].as_str()?).ok()?).ok()
            };
            anthropic(&amazon_events(&response.body)?.into_iter().map(unwrap).collect::<Option<Vec<_>>>()?)
        }
        Api::Anthropic => anthropic(&response.events()),
        Api::Gemini => {
            let events = response.events();
            events.last()?["candidates"][0].get("finishReason")?;
            let parts = events.iter().flat_map(|event| list(&event["candidates"][0]["content"]["parts"]));
            Some(json!({"role": "model", "parts": Value::from_iter(parts.cloned())}))
        }
        Api::Ollama => {
            let lines: Vec<Value> =
                response.text().lines().map(serde_json::from_str).collect::<Result<_, _>>().ok()?;
            (lines.last()?["done"] == true).then(|| message(lines.iter().map(|line| &line["message"])))
        }
        Api::Converse => converse(&amazon_events(&response.body)?),
    };
    Some(vec![item?])
}

pub fn call_ids(api: Api, item: &Value) -> Vec<String> {
    let (blocks, id) = match api {
        Api::Chat => (list(&item["tool_calls"]), "/id"),
        Api::Responses => (std::slice::from_ref(item), "/call_id"),
        Api::Anthropic => (list(&item["content"]), "/id"),
        Api::Gemini => (list(&item["parts"]), "/functionCall/id"),
        Api::Ollama => (list(&item["tool_calls"]), "/function/name"),
        Api::Converse => (list(&item["content"]), "/toolUse/toolUseId"),
    };
    blocks.iter().filter_map(|block| Some(block.pointer(id)?.as_str()?.to_owned())).collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn append(text: &mut Value, more: &Value) {
    *text = json!([text.as_str(), more.as_str()].into_iter().flatten().collect::<String>());
}

fn message<'a>(deltas: impl Iterator<Item = &'a Value>) -> Value {
    let (mut message, mut calls) = (json!({"role": "assistant"}), Vec::new());
    for delta in deltas {
        append(&mut message["content"], &delta["content"]);
        calls.extend(list(&delta["tool_calls"]));
    }
    if !calls.is_empty() {
        message["tool_calls"] = json!(calls);
    }
    message
}

fn anthropic(events: &[Value]) -> Option<Value> {
    let (mut blocks, mut input) = (Vec::<Value>::new(), String::new());
    for event in events {
        let delta = &event["delta"];
        blocks.extend(event.get("content_block").cloned());
        for field in ["text", "thinking", "signature"].into_iter().filter(|field| delta[field].is_string()) {
            append(&mut blocks.last_mut()?[field], &delta[field]);
        }
        input.extend(delta["partial_json"].as_str());
        if event["type"] == "content_block_stop" && !input.is_empty() {
            blocks.last_mut()?["input"] = serde_json::from_str(&std::mem::take(&mut input)).ok()?;
        }
    }
    (events.last()?["type"] == "message_stop").then(|| json!({"role": "assistant", "content": blocks}))
}

fn converse(events: &[(String, Value)]) -> Option<Value> {
    let (mut blocks, mut block) = (Vec::new(), json!({}));
    for (kind, event) in events {
        let delta = &event["delta"];
        if kind == "contentBlockStart" {
            block = event["start"].clone();
        } else if kind == "contentBlockStop" {
            blocks.push(std::mem::replace(&mut block, json!({})));
        } else if let Some(input) = delta["toolUse"]["input"].as_str() {
            block["toolUse"]["input"] = serde_json::from_str(input).ok()?;
        } else if let Some(reasoning) = delta["reasoningContent"].as_object() {
            reasoning.iter().for_each(|(field, more)| {
                append(&mut block["reasoningContent"]["reasoningText"][field], more)
            });
        } else if delta["text"].is_string() {
            append(&mut block["text"], &delta["text"]);
        }
    }
    (events.last()?.0 == "metadata").then(|| json!({"role": "assistant", "content": blocks}))
}

/// The type and payload of each frame, if all the checksums are right. The type is the first header.
fn amazon_events(mut stream: &[u8]) -> Option<Vec<(String, Value)>> {
    let number = |bytes: &[u8]| Some(u32::from_be_bytes(*bytes.first_chunk()?));
    let sealed = |bytes: &[u8]| {
        let (data, sum) = bytes.split_at(bytes.len() - 4);
        let mut crc = flate2::Crc::new();
        crc.update(data);
        (number(sum)? == crc.sum()).then_some(())
    };
    let mut events = Vec::new();
    while !stream.is_empty() {
        let frame = stream.split_off(..number(stream)? as usize)?;
        sealed(&frame[..12]).and(sealed(frame))?;
        let (headers, payload) = frame[12..frame.len() - 4].split_at(number(&frame[4..])? as usize);
        let (length, kind) = headers.strip_prefix(b"\x0b:event-type\x07\0")?.split_first()?;
        events.push((
            String::from_utf8(kind[..usize::from(*length)].to_vec()).ok()?,
            serde_json::from_slice(payload).ok()?,
        ));
    }
    Some(events)
}
