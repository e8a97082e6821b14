//! The cost of one top-level field, and what it says about the rest of the request.

use serde_json::Value;

use super::{
    Cost, Counter,
    render::{CONSTRAINTS, UNSHOWN_KEYWORDS, Words, indented, without},
    rules::SchemaForm,
    tools::Toolbox,
};
use crate::Tokens;
use crate::api::{
    PromptField,
    json::{either, list, text},
};

const GEMINI_SCHEMAS: [&str; 5] = [
    "responseSchema",
    "response_schema",
    "responseJsonSchema",
    "response_json_schema",
    "_responseJsonSchema",
];

#[derive(Clone, Debug, Default)]
pub struct FieldCost {
    pub(super) cost: Cost,
    pub(super) toolbox: Toolbox,
    /// Counts only beside tools.
    pub(super) tool_option: Cost,
    pub(super) is_system: bool,
    pub(super) is_schema: bool,
    /// Replaces the model's own share of earlier turns' reasoning.
    pub(super) earlier_reasoning: Option<Cost>,
    /// The provider will drop an unknown part of the history before it counts.
    pub(super) clears_history: bool,
}

impl FieldCost {
    /// Roughly the memory that it holds.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + size_of_val(self.toolbox.deferred.as_slice())
    }

    pub fn system_tokens(&self) -> Tokens {
        if self.is_system { self.cost.tokens() } else { Tokens::ZERO }
    }
}

impl Counter {
    /// Whether a top-level field other than the history costs tokens or changes the rules.
    pub fn reads_field(&self, name: &str) -> bool {
        self.format.prompt_field(name).is_some()
    }

    pub fn field(&self, name: &str, json: &Value) -> FieldCost {
        let mut field = FieldCost::default();
        match self.format.prompt_field(name).filter(|_| !json.is_null()) {
            Some(PromptField::System) => {
                field.cost = self.system(json);
                field.is_system = field.cost != Cost::ZERO;
            }
            Some(PromptField::Tools) => field.toolbox = self.toolbox(json),
            Some(PromptField::ToolChoice) => field.tool_option = self.tool_choice(json),
            Some(PromptField::ParallelCalls) if *json == false => field.tool_option = self.rules.tools.serial,
            Some(PromptField::ToolConfig) => {
                field.toolbox = self.toolbox(&json["tools"]);
                field.tool_option = self.tool_choice(&json["toolChoice"]);
            }
            Some(PromptField::OutputSchema) => {
                field.cost = self.output_schema(json);
                field.is_schema = field.cost != Cost::ZERO;
            }
            Some(PromptField::Thinking) => match text(&json.get("thinking").unwrap_or(json)["type"]) {
                "enabled" => field.cost = self.rules.reasoning.budgeted,
                "adaptive" => field.cost = self.rules.reasoning.adaptive,
                _ => {}
            },
            Some(PromptField::ReasoningContext) => match text(&json["context"]) {
                "all_turns" => field.earlier_reasoning = Some(self.rules.reasoning.current),
                "current_turn" => field.earlier_reasoning = Some(Cost::ZERO),
                _ => {}
            },
            Some(PromptField::ContextEdits) => {
                for edit in list(&json["edits"]) {
                    field.clears_history |= text(&edit["type"]).starts_with("clear_tool_uses");
                    if text(&edit["type"]).starts_with("clear_thinking") {
                        let keeps_all = edit["keep"] == "all" || edit["keep"]["type"] == "all";
                        field.earlier_reasoning = Some(Cost::new(0.0, f64::from(keeps_all), 1.0));
                    }
                }
            }
            Some(PromptField::ParallelCalls) | None => {}
        }
        field
    }

    fn system(&self, prompt: &Value) -> Cost {
        let blocks = list(prompt.get("parts").unwrap_or(prompt));
        let texts = blocks.iter().map(|block| block.as_str().unwrap_or(text(&block["text"])));
        let framed =
            |(index, text)| self.cost(text) + if index == 0 { self.rules.system } else { self.rules.block };
        texts.filter(|text| !text.is_empty()).enumerate().map(framed).sum()
    }

    fn tool_choice(&self, choice: &Value) -> Cost {
        let rules = &self.rules.tools;
        // Converse names the kind by its only key.
        let only_key = || Some(choice.as_object()?.keys().next()?.as_str());
        match choice.as_str().or(choice["type"].as_str()).or_else(only_key) {
            Some("required" | "any") => rules.required,
            Some("function" | "tool" | "custom" | "name") => rules.named,
            // Measured: Claude's preamble shrinks only when the choice is free.
            _ if choice["disable_parallel_tool_use"] == true => rules.serial,
            _ => Cost::ZERO,
        }
    }

    fn output_schema(&self, field: &Value) -> Cost {
        let format = Some(either(field, &["format", "json_schema"]))
            .filter(|inner| inner.is_object())
            .unwrap_or(field);
        let schema = format.get("schema").unwrap_or(either(field, &GEMINI_SCHEMAS));
        if schema.is_null() {
            return Cost::ZERO;
        }
        let rules = &self.rules.output_schema;
        let compact = |dropped: &[&[&str]]| {
            let shown = without(schema, &|keyword, _| dropped.iter().any(|list| list.contains(&keyword)));
            self.cost(&[text(&format["name"]), text(&format["description"]), &shown.to_string()].concat())
        };
        let written = match rules.form {
            SchemaForm::Indented => self.cost(&indented(schema)),
            SchemaForm::Words => {
                let mut words = Words::default();
                words.outline(schema);
                self.words(&words)
            }
            SchemaForm::WholeIfStrict if format["strict"] == true => compact(&[]) * Cost::new(0.5, 1.0, 1.0),
            SchemaForm::Abridged | SchemaForm::WholeIfStrict => {
                let abridged = compact(&[&UNSHOWN_KEYWORDS, &CONSTRAINTS, &["required"]]);
                Cost { high: compact(&[&UNSHOWN_KEYWORDS]).high, ..abridged }
            }
        };
        rules.preamble + written * rules.share
    }
}
