//! Tools as OpenAI shows them to its models: a TypeScript namespace.

use std::collections::HashSet;

use serde_json::Value;

use super::tool::{Tool, choices, properties};
use crate::{
    api::json::{either, list, text},
    count::render::{CONSTRAINTS, spaced},
};

/// References are written out in place, so a small schema could grow without end. Past this many
/// bytes of references, or this depth, a type is `any`.
const MAX_REFERENCED: usize = 1 << 18;
const MAX_DEPTH: usize = 32;
/// The same as a multiple of the definitions' own size, since a request can hold many sets of them.
const MAX_GROWTH: usize = 16;

#[derive(Default)]
pub struct Namespace {
    pub source: String,
    /// More comments, of which we are less sure: constraints, examples and repeated descriptions.
    pub remarks: String,
    /// The references being written out, innermost last.
    open: Vec<String>,
    referenced: usize,
    most_referenced: usize,
}

impl Namespace {
    pub fn of(tools: &[Tool]) -> Self {
        let most_referenced = MAX_REFERENCED.min(MAX_GROWTH * spaced(&tools).len());
        let mut namespace = Self { most_referenced, ..Self::default() };
        namespace.write("namespace functions {\n\n");
        for tool in tools {
            namespace.comment(tool.description);
            namespace.source.extend(["type ", tool.name, " = ("]);
            if has_properties(tool.schema) || tool.schema["$ref"].is_string() {
                namespace.write("_: ");
                namespace.heading(tool.schema);
                namespace.kind(tool.schema, tool.schema, 0);
            }
            namespace.write(") => any;\n\n");
        }
        namespace.write("} // namespace functions");
        namespace
    }

    fn write(&mut self, source: &str) {
        self.source.push_str(source);
        self.spend(source.len() + 1);
    }

    /// Work within a reference can be repeated, so it comes out of the allowance.
    fn spend(&mut self, work: usize) {
        if !self.open.is_empty() {
            self.referenced += work;
        }
    }

    fn comment(&mut self, comment: &str) {
        self.spend(comment.len());
        for line in comment.lines().map(str::trim).filter(|line| !line.is_empty()) {
            self.source.extend(["// ", line, "\n"]);
        }
    }

    fn heading(&mut self, schema: &Value) {
        self.comment(text(&schema["title"]));
        self.comment(text(&schema["description"]));
    }

    fn remark(&mut self, pieces: &[&str]) {
        self.remarks.extend(pieces.iter().copied());
        self.spend(pieces.iter().map(|piece| piece.len()).sum());
    }

    fn constraints(&mut self, schema: &Value) {
        // Formats such as `int32` are left out.
        let shown = |keyword: &&str| *keyword != "format" || schema["type"] == "string";
        let keywords = CONSTRAINTS.into_iter().filter(shown).chain(["examples"]);
        let present = keywords.filter_map(|keyword| Some((keyword, schema.get(keyword)?)));
        for (index, (keyword, value)) in present.enumerate() {
            self.remark(&[if index == 0 { " // " } else { ", " }, keyword, ": ", &value.to_string()]);
        }
    }

    fn union<T>(&mut self, members: &[T], mut write: impl FnMut(&mut Self, &T)) {
        for (index, member) in members.iter().enumerate() {
            self.write(if index == 0 { "" } else { " | " });
            write(self, member);
        }
    }

    fn kind(&mut self, schema: &Value, root: &Value, depth: usize) {
        let choices = choices(schema);
        let literals = list(either(schema, &["enum", "const"]));
        if depth > MAX_DEPTH || !self.open.is_empty() && self.referenced > self.most_referenced {
            return self.write("any");
        }
        self.constraints(schema);
        if let Some(reference) = schema["$ref"].as_str() {
            self.reference(reference, root, depth);
        } else if !choices.is_empty() {
            self.union(choices, |this, choice| {
                this.heading(choice);
                this.kind(choice, root, depth + 1);
            });
        } else if !literals.is_empty() {
            self.union(literals, |this, literal| this.write(&literal.to_string()));
        } else {
            let listed = list(&schema["type"]);
            self.spend(listed.len());
            // Going by the known names writes each type once, however often it is listed.
            let known = ["object", "array", "string", "integer", "number", "boolean", "null"];
            let implied = |name| name == "object" && listed.is_empty() && has_properties(schema);
            let names: Vec<_> = known
                .into_iter()
                .filter(|name| implied(*name) || listed.iter().any(|kind| kind == name))
                .collect();
            self.write(if names.is_empty() { "any" } else { "" });
            if let (Some(description), 2..) = (schema["description"].as_str(), names.len()) {
                // A list of types becomes a union whose every member has the description.
                names.iter().for_each(|_| self.remark(&["\n// ", description, "\n"]));
            }
            self.union(&names, |this, name| this.named(name, schema, root, depth));
        }
    }

    fn reference(&mut self, reference: &str, root: &Value, depth: usize) {
        self.referenced += reference.len();
        let target = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
        let has_allowance = self.referenced <= self.most_referenced;
        match target.filter(|_| has_allowance && !self.open.iter().any(|open| open == reference)) {
            Some(target) => {
                self.open.push(reference.to_owned());
                self.remark(&[text(&target["title"]), " ", text(&target["description"])]);
                self.kind(target, root, depth + 1);
                self.open.pop();
            }
            None => self.write("any"),
        }
    }

    fn named(&mut self, name: &str, schema: &Value, root: &Value, depth: usize) {
        match name {
            "integer" => self.write("number"),
            "array" => {
                let items = &schema["items"];
                self.spend(properties(items).count());
                let is_long =
                    has_comment(items) || has_commented_property(items) || items["$ref"].is_string();
                let (open, close) = if is_long { ("Array<\n", "\n>") } else { ("", "[]") };
                self.write(open);
                self.heading(items);
                self.kind(items, root, depth + 1);
                self.write(close);
            }
            "object" if has_properties(schema) => self.object(schema, root, depth),
            "object" if schema["additionalProperties"].is_object() => {
                self.write("{ [key: string]: ");
                self.kind(&schema["additionalProperties"], root, depth + 1);
                self.write(" }");
            }
            _ => self.write(name),
        }
    }

    fn object(&mut self, schema: &Value, root: &Value, depth: usize) {
        let required: HashSet<_> = list(&schema["required"]).iter().map(text).collect();
        self.spend(list(&schema["required"]).iter().map(|name| text(name).len() + 1).sum());
        let one_line = !has_commented_property(schema);
        self.write(if one_line { "{ " } else { "{\n" });
        for (index, (name, property)) in properties(schema).enumerate() {
            self.write(if one_line && index > 0 { ", " } else { "" });
            self.heading(property);
            self.write(name);
            self.write(if required.contains(name.as_str()) { ": " } else { "?: " });
            self.kind(property, root, depth + 1);
            match property.get("default") {
                _ if one_line => {}
                Some(default) => self.write(&format!(", // default: {default}\n")),
                None => self.write(",\n"),
            }
        }
        self.write(if one_line { " }" } else { "}" });
    }
}

fn has_properties(schema: &Value) -> bool {
    properties(schema).next().is_some()
}

fn has_comment(schema: &Value) -> bool {
    ["title", "description", "default"].iter().any(|keyword| schema.get(keyword).is_some())
}

fn has_commented_property(schema: &Value) -> bool {
    properties(schema).any(|(_, property)| has_comment(property))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn namespace(schema: &Value) -> Namespace {
        Namespace::of(&[Tool { name: "f", description: "One.\n\n  Two.", schema, deferred: false }])
    }

    fn source(schema: &Value) -> String {
        namespace(schema).source
    }

    #[test]
    fn an_object_without_comments_takes_one_line_after_its_title() {
        let schema = json!({"title": "Point", "properties": {
            "x": {"type": "number"},
            "tags": {"type": "object", "additionalProperties": {"type": "string"}},
        }});
        assert!(source(&schema).contains("(_: // Point\n{ x?: number, tags?: { [key: string]: string } })"));
    }

    #[test]
    fn constraints_and_a_nullable_types_description_are_remarks() {
        let remarks = |property| namespace(&json!({"properties": {"a": property}})).remarks;
        let bounded = json!({"type": "integer", "format": "int32", "minimum": 1, "maximum": 9});
        assert_eq!(remarks(bounded), " // minimum: 1, maximum: 9");
        assert_eq!(remarks(json!({"type": "string", "format": "date"})), " // format: \"date\"");
        assert_eq!(
            remarks(json!({"type": ["string", "null"], "description": "Who."})),
            "\n// Who.\n".repeat(2)
        );
    }

    #[test]
    fn a_schema_is_written_as_a_type_with_comments() {
        let schema = json!({"type": "object", "required": ["a"], "$defs": {"unit": {"enum": ["m", "ft"]}}, "properties": {
            "a": {"type": ["integer", "null"], "description": "How far."},
            "b": {"$ref": "#/$defs/unit", "default": "m"},
            "c": {"type": "array", "items": {"type": "string"}},
        }});
        let expected = "namespace functions {\n\n// One.\n// Two.\ntype f = (_: {\n// How far.\na: number | null,\n\
                        b?: \"m\" | \"ft\", // default: \"m\"\nc?: string[],\n}) => any;\n\n} // namespace functions";
        assert_eq!(source(&schema), expected);
    }

    #[test]
    fn a_long_description_is_not_repeated_for_each_of_many_references() {
        let choices = vec![json!({"$ref": "#/long"}); 500];
        let schema =
            &json!({"properties": {"a": {"anyOf": choices}}, "long": {"description": "a".repeat(100_000)}});
        let namespace = Namespace::of(&[Tool { name: "f", description: "", schema, deferred: false }]);
        assert!(namespace.remarks.len() < 2 * MAX_REFERENCED);
    }

    #[test]
    fn references_that_loop_or_multiply_stay_bounded() {
        assert!(source(&json!({"properties": {"next": {"$ref": "#"}}})).len() < 200);
        let level = |n: usize| {
            (n.to_string(), json!({"anyOf": vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); 20]}))
        };
        let schema = json!({"$ref": "#/$defs/0", "$defs": (0..12).map(level).collect::<Value>()});
        assert!(source(&schema).len() < 2 * MAX_GROWTH * schema.to_string().len());
    }

    #[test]
    fn a_reference_that_is_slow_to_read_uses_up_the_allowance() {
        let slow = json!({"type": vec!["string"; MAX_REFERENCED]});
        let schema = json!({"properties": {"a": {"$ref": "#/$defs/a"}, "b": {"$ref": "#/$defs/a"}}, "$defs": {"a": slow}});
        assert!(source(&schema).contains("a?: string, b?: any"));
    }
}
