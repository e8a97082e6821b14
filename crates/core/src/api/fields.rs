//! A request's top-level fields, as unparsed bytes.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Fields<'a>(pub Vec<(Cow<'a, str>, &'a [u8])>);

impl<'a> Fields<'a> {
    pub fn raw(&self, name: &str) -> Option<&'a [u8]> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, raw)| *raw).filter(|raw| *raw != b"null")
    }

    pub fn has(&self, name: &str) -> bool {
        self.raw(name).is_some()
    }

    /// None when the field is absent or of another type.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(self.raw(name)?).ok()
    }

    pub(super) fn value(&self, name: &str) -> Option<Value> {
        super::json::parse(self.raw(name)?).ok()
    }

    /// A JSON object of the fields that `keep` accepts, and of `model` if one is given.
    pub(super) fn subset(&self, keep: impl Fn(&str) -> bool, model: Option<&str>) -> Vec<u8> {
        let quoted = |text: &str| Value::from(text).to_string().into_bytes();
        let kept = self.0.iter().filter(|(key, _)| keep(key) && (model.is_none() || key != "model"));
        let mut members: Vec<_> = kept.map(|(key, raw)| [&quoted(key), &b":"[..], raw].concat()).collect();
        members.extend(model.map(|model| [&b"\"model\":"[..], &quoted(model)].concat()));
        [&b"{"[..], &members.join(&b','), b"}"].concat()
    }
}
