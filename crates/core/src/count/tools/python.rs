//! Tools as Gemini 2.5 is shown them: Python functions, and a dataclass for each object within
//! their parameters. With Gemma's vocabulary this gives the recorded counts to the token.

use std::collections::HashSet;

use serde_json::Value;

use super::tool::{Tool, choices, properties};
use crate::api::json::{list, text};

/// A class is named after the path to it, which could otherwise repeat a huge key in every class.
const MAX_NAME: usize = 80;

pub fn module(tools: &[Tool]) -> String {
    let mut module = Module::default();
    for tool in tools {
        let class = class_name("", tool.name);
        for (name, schema) in tool.schema["$defs"].as_object().into_iter().flatten() {
            module.annotation(schema, &class_name(&class, name), &mut String::new());
        }
        let parameters = module.fields(tool.schema, &class, "    ", ",\n");
        module.source.extend(["def ", tool.name, "(\n", &parameters, ") -> dict:\n"]);
        module.docstring(tool.description, "Args", tool.schema);
        module.source.push('\n');
    }
    module.source
}

#[derive(Default)]
struct Module {
    source: String,
}

impl Module {
    fn docstring(&mut self, description: &str, heading: &str, schema: &Value) {
        self.source.extend(["  \"\"\"", description, "\n\n  ", heading, ":\n"]);
        for (name, property) in properties(schema) {
            self.source.extend(["    ", name, ": ", text(&property["description"]), "\n"]);
        }
        self.source.push_str("  \"\"\"\n");
    }

    /// A line for each property. The classes that they need are added to the module.
    fn fields(&mut self, schema: &Value, class: &str, indent: &str, end: &str) -> String {
        let required: HashSet<_> = list(&schema["required"]).iter().map(text).collect();
        let mut lines = String::new();
        for (name, property) in properties(schema) {
            lines.extend([indent, name, ": "]);
            self.annotation(property, &class_name(class, name), &mut lines);
            lines.extend([if required.contains(name.as_str()) { "" } else { " | None = None" }, end]);
        }
        lines
    }

    fn annotation(&mut self, schema: &Value, class: &str, line: &mut String) {
        if let Some(literals) = schema["enum"].as_array() {
            let literals: Vec<_> = literals.iter().map(Value::to_string).collect();
            line.extend(["Literal[", &literals.join(", "), "]"]);
        } else if properties(schema).next().is_some() {
            let fields = self.fields(schema, class, "  ", "\n");
            self.source.extend(["@dataclasses.dataclass(kw_only=True)\nclass ", class, ":\n"]);
            self.docstring(text(&schema["description"]), "Attributes", schema);
            self.source.extend([&fields, "\n\n"]);
            line.push_str(class);
        } else if let Some(items) = schema.get("items") {
            line.push_str("list[");
            self.annotation(items, class, line);
            line.push(']');
        } else if choices(schema).is_empty() {
            line.push_str(if schema["$ref"].is_string() { class } else { scalar(schema) });
        } else {
            for (index, choice) in choices(schema).iter().enumerate() {
                line.push_str(if index == 0 { "" } else { " | " });
                self.annotation(choice, class, line);
            }
        }
    }
}

fn scalar(schema: &Value) -> &'static str {
    let names =
        [("string", "str"), ("integer", "int"), ("number", "float"), ("boolean", "bool"), ("null", "None")];
    let kind = list(&schema["type"]).first().map_or("", text);
    names.into_iter().find(|(json, _)| kind.eq_ignore_ascii_case(json)).map_or("dict", |(_, python)| python)
}

fn class_name(outer: &str, key: &str) -> String {
    let capitalised = key.split('_').flat_map(|word| {
        word.chars()
            .enumerate()
            .map(|(at, letter)| if at == 0 { letter.to_ascii_uppercase() } else { letter })
    });
    outer.chars().chain(capitalised).take(MAX_NAME).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn source(schema: &Value) -> String {
        module(&[Tool { name: "ship_box", description: "Sends it.", schema, deferred: false }])
    }

    #[test]
    fn an_inner_object_becomes_a_class_and_an_optional_parameter_has_a_default() {
        let schema = json!({"required": ["to"], "properties": {
            "to": {"required": ["zip"], "properties": {"zip": {"type": "INTEGER", "format": "int32"}}},
            "tags": {"type": "array", "items": {"type": "string"}, "description": "Labels."},
        }});
        let source = source(&schema);
        assert!(source.contains("class ShipBoxTo:\n") && source.contains("  zip: int\n"), "{source}");
        let function = "def ship_box(\n    to: ShipBoxTo,\n    tags: list[str] | None = None,\n) -> dict:\n  \
                        \"\"\"Sends it.\n\n  Args:\n    to: \n    tags: Labels.\n  \"\"\"\n\n";
        assert!(source.ends_with(function), "{source}");
    }

    #[test]
    fn a_huge_key_is_not_repeated_in_the_classes_below_it() {
        let inner: Value = (0..100).map(|n| (n.to_string(), json!({"properties": {"a": {}}}))).collect();
        let schema = json!({"properties": {"k".repeat(100_000): {"properties": inner}}});
        assert!(source(&schema).len() < 300_000);
    }
}
