//! The endpoints that state each server's window. They also list larger numbers that are easily mistaken for it.

use serde_json::{Value, json};

use super::{
    record::Seen,
    reply::Reply,
    settings::{Health, Server, Settings},
};

pub fn answer(seen: &Seen, settings: &Settings) -> Reply {
    if settings.discovery_health == Health::Failing {
        return Reply::new(500, "text/plain", "discovery is down");
    }
    if settings.discovery_health == Health::Denying {
        return Reply::new(401, "text/plain", "wrong key");
    }
    let path = seen.path.split('?').next().unwrap_or_default();
    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    match settings.discovery.and_then(|server| describe(server, &path, settings)) {
        Some(description) => Reply::json(200, &description),
        None => Reply::json(404, &json!({"error": {"message": "Not found", "type": "not_found_error"}})),
    }
}

fn describe(server: Server, path: &str, settings: &Settings) -> Option<Value> {
    let (window, trained) = (settings.window, settings.window * 16);
    let entry = |name: &String| match server {
        Server::Anthropic => {
            json!({"type": "model", "id": name, "max_input_tokens": window, "max_tokens": 64_000})
        }
        Server::Gemini => {
            json!({"name": format!("models/{name}"), "inputTokenLimit": window, "outputTokenLimit": 65_536})
        }
        Server::LlamaCpp => {
            json!({"id": name, "owned_by": "llamacpp", "meta": {"n_ctx": window, "n_ctx_train": trained}})
        }
        Server::Ollama if path == "/api/ps" => json!({"name": name, "model": name, "context_length": window}),
        Server::Ollama => json!({"id": name, "name": name, "object": "model", "owned_by": "library"}),
        Server::OpenRouter => {
            json!({"id": name, "context_length": window, "top_provider": {"context_length": window}})
        }
        Server::Vllm => json!({"id": name, "object": "model", "owned_by": "vllm", "max_model_len": window}),
    };
    let all: Value = settings.models.iter().map(entry).collect();
    let one = |prefix| {
        settings.models.iter().find(|name| path.strip_prefix(prefix) == Some(name.as_str())).map(entry)
    };
    match (server, path) {
        (Server::Gemini, "/v1beta/models") | (Server::Ollama, "/api/ps" | "/api/tags") => {
            Some(json!({"models": all}))
        }
        (Server::Gemini, _) => one("/v1beta/models/"),
        (Server::OpenRouter, "/api/v1/models" | "/openai/v1/models") | (_, "/v1/models") => {
            Some(json!({"object": "list", "data": all}))
        }
        (Server::Anthropic, _) => one("/v1/models/"),
        (Server::LlamaCpp, "/props") => {
            Some(json!({"default_generation_settings": {"n_ctx": window}, "total_slots": 1}))
        }
        (Server::Ollama, "/api/version") => Some(json!({"version": "0.24.0"})),
        (Server::Ollama, "/api/show") => Some(json!({"model_info": {"llama.context_length": trained}})),
        _ => None,
    }
}
