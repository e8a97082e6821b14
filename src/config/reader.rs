//! Reads TOML into typed settings. It takes "3" for 3 and "yes" for true, and a choice in any letter case.

use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, Error as _, Expected, IntoDeserializer, Unexpected, Visitor};
use toml::Value;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl de::Error for Error {
    fn custom<T: Display>(problem: T) -> Self {
        Self(problem.to_string())
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        Self(format!("invalid type: found {}, expected {expected}", describe(found)))
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self(format!("invalid value {}, expected {expected}", describe(found)))
    }

    fn unknown_field(_: &str, known: &'static [&'static str]) -> Self {
        Self(format!("unknown key; expected one of {}", known.join(", ")))
    }

    fn unknown_variant(found: &str, known: &'static [&'static str]) -> Self {
        Self(format!("{found:?} is not one of {}", known.join(", ")))
    }
}

fn describe(found: Unexpected) -> String {
    match found {
        Unexpected::Bool(flag) => format!("bool {flag}"),
        Unexpected::Signed(number) => format!("signed int `{number}`"),
        Unexpected::Unsigned(number) => format!("unsigned int `{number}`"),
        Unexpected::Float(number) => format!("float `{number}`"),
        // A variable's list or table that did not parse is not quoted, because it may hold a secret.
        Unexpected::Str(text) if text.starts_with(['[', '{']) => "text that is not valid TOML".to_owned(),
        other => other.to_string(),
    }
}

pub struct Reader(pub Value);

impl Reader {
    fn unquote_number(self) -> Self {
        let Some(text) = self.0.as_str().map(str::trim) else { return self };
        let number = text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::Float));
        number.map_or(self, Self)
    }
}

impl IntoDeserializer<'_, Error> for Reader {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.unquote_number().deserialize_any(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::String(text) => visitor.visit_string(text),
            Value::Integer(number) => visitor.visit_i64(number),
            Value::Float(number) => visitor.visit_f64(number),
            Value::Boolean(flag) => visitor.visit_bool(flag),
            Value::Datetime(_) => Err(Error::invalid_type(Unexpected::Other("a date or a time"), &visitor)),
            Value::Array(items) => visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Self))),
            Value::Table(keys) => visitor
                .visit_map(MapDeserializer::new(keys.into_iter().map(|(key, value)| (key, Self(value))))),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let word = self.0.as_str().map_or_else(|| self.0.to_string(), str::to_ascii_lowercase);
        match word.as_str() {
            "true" | "yes" | "on" | "1" => visitor.visit_bool(true),
            "false" | "no" | "off" | "0" => visitor.visit_bool(false),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &str,
        _variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.0 {
            Value::String(word) => visitor.visit_enum(word.to_ascii_lowercase().into_deserializer()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _name: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    numbers! {
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_f32
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_f64
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
