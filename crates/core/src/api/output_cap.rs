//! A request's output cap, and the thinking budget that must fit under it.

use serde_json::{Value, json};

use super::{
    Fields, Format, Vendor,
    json::{text, tokens},
};
use crate::Tokens;

/// With less room than this, most answers and calls would be cut off.
const LEAST_ANSWER: Tokens = Tokens(256);
/// Anthropic refuses a smaller thinking budget. No other provider's least is higher.
const LEAST_BUDGET: Tokens = Tokens(1024);
/// OpenAI refuses a smaller cap.
const LEAST_ON_OPENAI: Tokens = Tokens(16);
const CLAUDE_BUDGET: &str = "budget_tokens";
/// Gateways take each other's names, so these hold for every API.
const BUDGETS: [&str; 7] = [
    CLAUDE_BUDGET,
    "thinkingBudget",
    "thinking_budget",
    "thinking_budget_tokens",
    "thinking_token_budget",
    "reasoning_budget",
    "max_thinking_tokens",
];
/// The top-level fields that may have a budget somewhere inside.
const BUDGET_HOLDERS: [&str; 8] = [
    "thinking",
    "reasoning",
    "generationConfig",
    "generation_config",
    "additionalModelRequestFields",
    "chat_template_kwargs",
    "extra_body",
    "google",
];

impl Format {
    pub(super) fn output_cap(&self, fields: &Fields) -> Option<Tokens> {
        self.output_caps.iter().find_map(|(name, pointer)| tokens(fields.value(name)?.pointer(pointer)?))
    }

    /// The least cap that leaves this request room to reason and answer. It is never above the request's own.
    pub fn least_output_cap(&self, fields: &Fields) -> Tokens {
        let least = LEAST_ANSWER + if fields.asks_to_reason() { LEAST_BUDGET } else { Tokens::ZERO };
        self.output_cap(fields).map_or(least, |own| own.min(least))
    }

    /// The top-level fields to replace, so that the request asks for no more output than `cap`, or than the
    /// least that the API takes.
    pub(super) fn lower_output_cap(&self, fields: &Fields, cap: Tokens) -> Vec<(&'static str, Value)> {
        let cap = if self.vendor == Vendor::OpenAi { cap.max(LEAST_ON_OPENAI) } else { cap };
        let mut changes: Vec<(&str, Value)> = Vec::new();
        for name in self.output_caps.iter().map(|(name, _)| *name).chain(BUDGET_HOLDERS).chain(BUDGETS) {
            let is_done = changes.iter().any(|(changed, _)| *changed == name);
            let Some(old) = fields.value(name).filter(|_| !is_done) else { continue };
            let mut new = old.clone();
            for (_, pointer) in self.output_caps.iter().filter(|(holder, _)| *holder == name) {
                if let Some(place) = new.pointer_mut(pointer).filter(|place| tokens(place) > Some(cap)) {
                    *place = cap.0.into();
                }
            }
            fit_budgets("", name, &mut new, cap, LEAST_ANSWER);
            changes.extend((new != old).then_some((name, new)));
        }
        changes
    }
}

impl Fields<'_> {
    /// Whether the request turns reasoning on. Some models also reason unasked.
    pub fn asks_to_reason(&self) -> bool {
        let mut names =
            BUDGET_HOLDERS.iter().chain(&BUDGETS).chain(&["reasoning_effort", "think", "enable_thinking"]);
        names.any(|name| self.value(name).is_some_and(|value| turns_on("", name, &value)))
    }
}

fn turns_on(parent: &str, key: &str, value: &Value) -> bool {
    match (key, value) {
        ("thinking", _) if matches!(text(&value["type"]), "enabled" | "adaptive") => true,
        (_, Value::Object(members)) => members.iter().any(|(inner, value)| turns_on(key, inner, value)),
        (
            "effort" | "reasoning_effort" | "think" | "thinkingLevel" | "thinking_level",
            Value::String(level),
        ) => level != "none",
        ("think" | "thinking" | "enable_thinking", Value::Bool(on)) => *on,
        _ => is_budget(parent, key) && value.as_i64().is_some_and(|budget| budget != 0),
    }
}

/// OpenRouter's budget has the name of a cap.
pub(super) fn is_budget(parent: &str, key: &str) -> bool {
    BUDGETS.contains(&key) || (parent, key) == ("reasoning", "max_tokens")
}

/// Lowers each thinking budget in `value`, the member `key` of `parent`, that leaves `cap` no room for `answer`.
pub(super) fn fit_budgets(parent: &str, key: &str, value: &mut Value, cap: Tokens, answer: Tokens) {
    let is_too_large = |budget: &Value| tokens(budget).is_some_and(|budget| budget + answer > cap);
    let has_room = LEAST_BUDGET + answer <= cap;
    match value {
        _ if !has_room && is_too_large(&value[CLAUDE_BUDGET]) => *value = json!({"type": "disabled"}),
        Value::Object(members) => {
            members.iter_mut().for_each(|(inner, value)| fit_budgets(key, inner, value, cap, answer));
        }
        Value::Array(values) => {
            values.iter_mut().for_each(|value| fit_budgets(parent, key, value, cap, answer))
        }
        _ if is_budget(parent, key) && is_too_large(value) => {
            let lowered = if has_room { (cap / 2).min(cap - answer).max(LEAST_BUDGET) } else { cap / 2 };
            *value = tokens(value).map_or(lowered, |old| old.min(lowered)).0.into();
        }
        _ => {}
    }
}
