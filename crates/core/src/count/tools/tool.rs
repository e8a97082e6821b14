//! One tool's definition, apart from its API's wrapping.

use serde::Serialize;
use serde_json::Value;

use crate::api::json::{either, list};

#[derive(Serialize)]
pub struct Tool<'a> {
    pub description: &'a str,
    pub name: &'a str,
    #[serde(rename = "parameters")]
    pub schema: &'a Value,
    #[serde(skip)]
    pub deferred: bool,
}

pub fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

pub fn choices(schema: &Value) -> &[Value] {
    list(either(schema, &["anyOf", "any_of", "oneOf", "allOf"]))
}
