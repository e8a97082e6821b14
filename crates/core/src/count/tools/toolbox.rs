//! The cost of tool definitions, in any API's form.

use serde_json::{Value, json};

use super::{python, tool::Tool, typescript::Namespace};
use crate::api::json::{either, list, text};
use crate::count::{
    Cost, Counter,
    counter::hash,
    render::{UNSHOWN_KEYWORDS, Words, delimit, spaced, without},
    rules::Style,
};

const SCHEMAS: [&str; 5] =
    ["parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema"];
const GROUPS: [&str; 3] = ["functionDeclarations", "function_declarations", "tools"];
/// A tool that the provider defines and the rules do not list.
const UNLISTED_HOSTED: Cost = Cost::new(0.0, 300.0, 3000.0);
/// The share that the model reads of constraints and examples. Few recordings have any.
const REMARKS_SHOWN: Cost = Cost::new(0.0, 1.0, 1.3);

#[derive(Clone, Debug, Default)]
pub struct Toolbox {
    pub declared: Cost,
    /// Whether there is a tool for the preamble to introduce.
    pub any: bool,
    /// Tools that cost nothing until the history refers to them, sorted by the hash of the name.
    pub deferred: Vec<(u64, Cost)>,
}

impl Counter {
    pub(in crate::count) fn toolbox(&self, definitions: &Value) -> Toolbox {
        let (mut toolbox, mut tools) = (Toolbox::default(), Vec::new());
        self.gather(definitions, &mut tools, &mut toolbox);
        if self.rules.style == Style::TypeScript {
            // The model still sees what a deferred tool is for.
            tools.iter_mut().filter(|tool| tool.deferred).for_each(|tool| tool.schema = &Value::Null);
        } else {
            let deferred = tools.extract_if(.., |tool| tool.deferred);
            toolbox.deferred = deferred.map(|tool| (hash(tool.name), self.declarations(&[tool]))).collect();
            toolbox.deferred.sort_by_key(|(name, _)| *name);
        }
        if !tools.is_empty() {
            toolbox.any = true;
            toolbox.declared += self.declarations(&tools);
        }
        toolbox
    }

    /// Tools that an item of the history loads.
    pub(in crate::count) fn loaded_tools(&self, definitions: &Value) -> Cost {
        let (mut toolbox, mut tools) = (Toolbox::default(), Vec::new());
        self.gather(definitions, &mut tools, &mut toolbox);
        toolbox.declared + self.declarations(&tools)
    }

    fn gather<'a>(&self, definitions: &'a Value, tools: &mut Vec<Tool<'a>>, toolbox: &mut Toolbox) {
        for outer in list(definitions).iter().filter(|outer| outer.get("cachePoint").is_none()) {
            let wrapped = either(outer, &["function", "custom", "toolSpec"]);
            let definition = if wrapped.is_object() { wrapped } else { outer };
            let (kind, group) = (text(&outer["type"]), either(definition, &GROUPS));
            if !group.is_null() {
                toolbox.declared += self.cost(text(&definition["description"]));
                self.gather(group, tools, toolbox);
            } else if definition["name"].is_string() && matches!(kind, "" | "function" | "custom") {
                let schema = either(definition, &SCHEMAS);
                // A custom tool's grammar is shown as it is.
                toolbox.declared += self.cost(text(&definition["format"]["definition"]));
                if let Some(examples) = definition.get("input_examples").filter(|list| list.is_array()) {
                    toolbox.declared += self.value(examples) * REMARKS_SHOWN;
                }
                tools.push(Tool {
                    name: text(&definition["name"]),
                    description: text(&definition["description"]),
                    schema: schema.get("json").unwrap_or(schema),
                    deferred: outer["defer_loading"] == true,
                });
            } else {
                let listed = self.rules.tools.hosted.iter().find(|(start, _)| kind.starts_with(start));
                toolbox.declared += listed.map_or(UNLISTED_HOSTED, |(_, cost)| *cost);
                toolbox.any = true;
            }
        }
    }

    fn declarations(&self, tools: &[Tool]) -> Cost {
        let written = match self.rules.style {
            Style::TypeScript => {
                let namespace = Namespace::of(tools);
                self.cost(&namespace.source) + self.cost(&namespace.remarks) * REMARKS_SHOWN
            }
            Style::Tags | Style::Json => self.cost(&tools.iter().map(spaced).collect::<String>()),
            Style::Python => self.cost(&python::module(tools)),
            Style::Delimited => {
                let drops =
                    |keyword: &str, value: &Value| UNSHOWN_KEYWORDS.contains(&keyword) || is_empty(value);
                let mut written = String::new();
                for tool in tools {
                    let declaration = json!({"description": tool.description, "parameters": tool.schema});
                    written.extend(["declaration:", tool.name]);
                    delimit(&without(&declaration, &drops), &mut written);
                }
                self.cost(&written)
            }
            Style::Words => {
                let mut words = Words::default();
                for tool in tools {
                    words.push(tool.name);
                    words.push(tool.description);
                    words.outline(tool.schema);
                }
                self.words(&words)
            }
        };
        written * self.rules.tools.share + self.rules.tools.each * tools.len() as f64
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(values) => values.is_empty(),
        Value::Object(members) => members.is_empty(),
        other => other.is_null(),
    }
}
