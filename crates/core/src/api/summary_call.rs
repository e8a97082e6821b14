//! The body of a summary call: the dialect's own fields, and what it inherits from the client's request.

use serde_json::{Map, Value, json};

use super::{
    Api, Endpoint, Fields, Prompt, PromptField,
    inherited::{self, snake_case},
    json::{list, text},
    output_cap::fit_budgets,
};

impl Prompt<'_> {
    /// The body of a streamed call, beside the request that has `fields`. `has_system_item` says that the
    /// request's history has a system message.
    pub fn body(&self, endpoint: &Endpoint, fields: &Fields, has_system_item: bool) -> Value {
        let dialect = endpoint.api.dialect();
        let mut system_fields =
            dialect.format().names_of(PromptField::System).filter_map(|name| fields.value(name));
        let has_system = has_system_item
            || system_fields.any(|system| {
                if system.is_string() { !text(&system).is_empty() } else { !list(&system).is_empty() }
            });
        // Some models refuse a system message, and only the client's request shows that this one does not.
        let mut body = if has_system {
            dialect.prompt_body(self, endpoint, fields)
        } else {
            let text = &format!("{}\n\n{}", self.instructions, self.text);
            dialect.prompt_body(&Prompt { instructions: "", text, ..*self }, endpoint, fields)
        };
        add_missing(&mut body, inherited::fields(fields, self.same_model));
        fit_budgets("", "", &mut body, self.output_cap, self.answer);
        body
    }
}

/// The body that makes Ollama load `model` as this request would. Other runner options would reload it.
pub fn ollama_load_body(api: Api, model: &str, fields: &Fields) -> Value {
    let mut fields = fields.clone();
    // Only its own API reads these. A `keep_alive` of zero would unload the model.
    fields.0.retain(|(key, _)| api == Api::Ollama && matches!(&**key, "options" | "shift"));
    let mut body = json!({"model": model});
    add_missing(&mut body, inherited::fields(&fields, true));
    body
}

/// Merges at every depth. Gemini takes a name in either case, but not in both.
fn add_missing(ours: &mut Value, theirs: Map<String, Value>) {
    let Some(ours) = ours.as_object_mut() else { return };
    let own_keys: Vec<_> = ours.keys().map(|key| (snake_case(key), key.clone())).collect();
    for (key, value) in theirs {
        let name = snake_case(&key);
        let own = own_keys.iter().find(|(own, _)| *own == name).and_then(|(_, key)| ours.get_mut(key));
        match (own, value) {
            (Some(own), Value::Object(members)) => add_missing(own, members),
            (Some(_), _) => {}
            (None, value) => drop(ours.insert(key, value)),
        }
    }
}
