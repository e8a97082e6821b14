//! Reading a model's window out of what servers say about themselves.

use serde_json::Value;

use super::{Output, Window};
use crate::{
    Tokens,
    api::json::{either, list, text},
};

/// Each server's key for the window in its list of models, and how it treats output.
const LISTED: [(&str, Output); 5] = [
    ("max_model_len", Output::Checked),     // vLLM
    ("context_length", Output::Checked),    // OpenRouter
    ("max_context_length", Output::Shared), // Mistral
    ("context_window", Output::Shared),     // Groq
    ("max_input_tokens", Output::Shared),   // Anthropic
];

fn window(tokens: &Value, output: Output) -> Option<Window> {
    Some(Window { tokens: tokens.as_u64().filter(|tokens| *tokens > 1).map(Tokens)?, output })
}

/// llama.cpp takes a prompt only below its window.
fn llama_window(n_ctx: &Value) -> Option<Window> {
    window(n_ctx, Output::Shared).map(|window| Window { tokens: window.tokens - Tokens(1), ..window })
}

/// From llama.cpp's `/props`. In router mode it gives none.
pub fn from_props(props: &Value) -> Option<Window> {
    llama_window(&props["default_generation_settings"]["n_ctx"])
}

/// From `/v1/models`.
pub fn from_list(listing: &Value, model: &str) -> Option<Window> {
    let entries = list(listing.get("data").unwrap_or(listing));
    let named = |name: &str| {
        entries
            .iter()
            .find(|entry| entry["id"] == name || list(&entry["aliases"]).iter().any(|alias| alias == name))
    };
    match (variants(model).find_map(named), entries) {
        (Some(entry), _) => from_entry(entry),
        // llama.cpp answers to any name.
        (None, [only]) => llama_window(&only["meta"]["n_ctx"]),
        (None, _) => None,
    }
}

/// The name, and then the same with fewer suffixes. OpenRouter lists a variant that has a window of its
/// own, such as `:free`, but none that only steers routing, such as `:nitro`. Its ids have a slash;
/// in a name without one, the suffix is a tag that tells models apart.
fn variants(model: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(model), |name| {
        Some(name.rsplit_once(':')?.0).filter(|base| base.contains('/'))
    })
}

/// From one model's description, as Anthropic and Gemini give it.
pub fn from_entry(entry: &Value) -> Option<Window> {
    let listed = || LISTED.iter().find_map(|(key, output)| window(&entry[key], *output));
    llama_window(&entry["meta"]["n_ctx"])
        .or_else(listed)
        .or_else(|| window(&entry["inputTokenLimit"], Output::Separate))
}

/// Whether this is an answer to Ollama's `/api/ps`.
pub fn is_ollama(running: &Value) -> bool {
    running["models"].is_array()
}

/// From `/api/ps`, which lists only loaded models.
pub fn from_running(running: &Value, model: &str) -> Option<Window> {
    let bare = |name: &str| name.strip_suffix(":latest").unwrap_or(name).to_lowercase();
    let entry = list(&running["models"])
        .iter()
        .find(|entry| bare(text(either(entry, &["name", "model"]))) == bare(model))?;
    window(&entry["context_length"], Output::Shared)
}

/// From Ollama's `/api/show`: the window that the model was trained with, which caps any other.
pub fn trained_window(shown: &Value) -> Option<Window> {
    let info = &shown["model_info"];
    window(&info[format!("{}.context_length", text(&info["general.architecture"]))], Output::Shared)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn llama_cpp_is_read_by_its_effective_window_under_any_name() {
        let listing = json!({"data": [{"id": "smol", "meta": {"n_ctx": 2048, "n_ctx_train": 8192}}]});
        assert_eq!(from_list(&listing, "any"), Some(Window { tokens: Tokens(2047), output: Output::Shared }));
    }

    #[test]
    fn another_models_window_is_not_taken() {
        let listing = json!({"data": [{"id": "a", "max_model_len": 4096}]});
        assert_eq!(from_list(&listing, "a"), Some(Window { tokens: Tokens(4096), output: Output::Checked }));
        assert_eq!(from_list(&listing, "b"), None);
    }

    #[test]
    fn a_routing_suffix_has_the_window_of_the_variant_that_is_listed() {
        let entry = |id, tokens| json!({"id": id, "context_length": tokens});
        let listing = json!({"data": [entry("a/b", 8000), entry("a/b:free", 2000), entry("c", 500)]});
        let tokens = |model| from_list(&listing, model).map(|window| window.tokens.0);
        let found = ["a/b:nitro", "a/b:online:floor", "a/b:free", "a/b:free:exacto", "c:70b"].map(tokens);
        assert_eq!(found, [Some(8000), Some(8000), Some(2000), Some(2000), None]);
    }

    #[test]
    fn ollama_names_match_with_or_without_latest() {
        let running = json!({"models": [{"name": "smol:latest", "context_length": 2048}]});
        assert_eq!(from_running(&running, "Smol").map(|window| window.tokens.0), Some(2048));
        assert_eq!(from_running(&running, "smol:7b"), None);
    }
}
