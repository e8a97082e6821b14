//! The first reading of a body, which finds its model and options and parses none of its history.

use bytes::Bytes;
use serde_json::value::RawValue;

use crate::{
    api::{Endpoint, Options, Purpose, json::Unreadable},
    transcript::{Scope, SplitBody},
};

/// Longer than any model's name or ARN. Only this many bytes are ever logged or stored.
const MAX_MODEL_NAME: usize = 256;

pub struct SplitRequest {
    pub body: SplitBody,
    pub model: String,
    pub envelope: Envelope,
}

/// What a body holds beside its prompt.
pub struct Envelope {
    pub options: Options,
    /// The field in which a count call wrapped the request.
    pub wrapper: Option<&'static str>,
}

impl SplitRequest {
    pub fn new(endpoint: &Endpoint, body: Bytes, scope: Scope) -> Result<Self, Unreadable> {
        let (wrapper, body) = match unwrap_count_call(endpoint, &body) {
            Some((wrapper, inner)) => (Some(wrapper), inner),
            None => (None, body),
        };
        let body = SplitBody::new(endpoint.api, body, scope)?;
        let fields = body.fields();
        let mut model = endpoint.model.clone().or_else(|| fields.get("model")).unwrap_or_default();
        model.truncate(model.floor_char_boundary(MAX_MODEL_NAME));
        let options = endpoint.api.dialect().options(&fields);
        Ok(Self { body, model, envelope: Envelope { options, wrapper } })
    }
}

fn unwrap_count_call(endpoint: &Endpoint, body: &Bytes) -> Option<(&'static str, Bytes)> {
    let names = endpoint.api.format().count_wrappers;
    if endpoint.purpose != Purpose::Count || names.is_empty() {
        return None;
    }
    let members: std::collections::HashMap<String, &RawValue> = serde_json::from_slice(body).ok()?;
    let inner = names.iter().find_map(|name| members.get(*name))?;
    Some((names.first()?, body.slice_ref(inner.get().as_bytes())))
}
