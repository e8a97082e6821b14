//! Which of a request's fields its summary call inherits.
//!
//! Gateways and local servers mix the fields of several APIs, and add their own. So there is one set of
//! rules for all APIs, at any depth, and it goes by the words of a name, in any case.

use serde_json::{Map, Value};

use super::{Fields, json, output_cap::is_budget};

/// Guardrails, billing and routing. They hold for any model, and their values are never looked into.
const ACCOUNT: Names = Names {
    words: "guardrail guardrails safety armor moderation billing routing metadata",
    whole: "safe_prompt user user_id user_profile_id workspace_id project_identifier labels tags service_tier \
            provider inference_geo store cache_salt anthropic_version stream_options",
};

/// Switches for thinking stay, whatever other words they have.
const THINKING: Names = Names { words: "think thinking reasoning", whole: "" };

const DROPPED: [Names; 6] = [
    // Prompt content, and state that stands for it.
    Names {
        words: "prompt prefill continuation",
        whole: "messages input contents system system_instruction instructions documents attachments files \
                prediction continue_final_message previous_response_id conversation thread container \
                resumption fallback_credit_token diagnostics",
    },
    // Tools and their options. Persistent reasoning needs a clock tool.
    Names {
        words: "tool tools function functions mcp search",
        whole: "plugins data_sources multi_agent include persistent",
    },
    // Sampling.
    Names {
        words: "temperature top seed penalty logit mirostat dynatemp xtc dry samplers",
        whole: "min_p typical_p tfs_z repeat_last_n penalize_newline do_sample",
    },
    // What constrains or multiplies the output.
    Names {
        words: "stop format schema grammar guided structured mime modalities audio speech image logprobs",
        whole: "n best_of candidate_count n_probs echo verbosity regex ebnf bad_words allowed_token_ids min_tokens \
                ignore_eos task_budget translation_config output_uri_prefix max_tokens max_completion_tokens \
                max_output_tokens max_new_tokens max_gen_len num_predict n_predict",
    },
    // What edits the context, or writes a cache.
    Names {
        words: "compaction truncate truncation cache cached",
        whole: "context_management transforms num_keep n_keep",
    },
    // When and how the answer comes.
    Names { words: "background deferred webhook", whole: "stream generate" },
];

/// Both lists are separated by spaces.
struct Names {
    /// Any name that has one of these words.
    words: &'static str,
    whole: &'static str,
}

impl Names {
    fn has(&self, name: &str) -> bool {
        self.whole.split(' ').any(|listed| listed == name)
            || self.words.split_whitespace().any(|listed| name.split('_').any(|word| word == listed))
    }
}

pub(super) fn snake_case(key: &str) -> String {
    let mut name = String::with_capacity(key.len());
    let mut after_lowercase = false;
    for letter in key.chars() {
        name.extend((after_lowercase && letter.is_ascii_uppercase()).then_some('_'));
        name.push(if letter == '-' { '_' } else { letter.to_ascii_lowercase() });
        after_lowercase = letter.is_ascii_lowercase();
    }
    name
}

/// The fields for a call to the request's own model, or only the account's if the model is another.
pub(super) fn fields(fields: &Fields, same_model: bool) -> Map<String, Value> {
    // The history is among what is dropped, and must not be parsed first.
    let wanted = fields.0.iter().filter(|(key, _)| key != "model" && !is_dropped("", key));
    let parsed = wanted.filter_map(|(key, raw)| Some((key.to_string(), json::parse(raw).ok()?)));
    let mut kept: Map<_, _> = parsed.filter(|(_, value)| !value.is_null()).collect();
    kept.retain(|key, value| sift("", key, value, same_model));
    kept
}

fn is_dropped(parent: &str, key: &str) -> bool {
    let name = snake_case(key);
    DROPPED.iter().any(|names| names.has(&name))
        && !(ACCOUNT.has(&name) || THINKING.has(&name) || is_budget(parent, key))
}

/// Removes what is not inherited from `value`, the member `key` of `parent`. False if nothing is left.
fn sift(parent: &str, key: &str, value: &mut Value, same_model: bool) -> bool {
    match value {
        _ if ACCOUNT.has(&snake_case(key)) => true,
        _ if is_dropped(parent, key) => false,
        Value::Object(members) if !members.is_empty() => {
            members.retain(|inner, value| sift(key, inner, value, same_model));
            !members.is_empty()
        }
        Value::Array(values) if !values.is_empty() => {
            values.retain_mut(|value| sift(parent, key, value, same_model));
            !values.is_empty()
        }
        _ => same_model,
    }
}
