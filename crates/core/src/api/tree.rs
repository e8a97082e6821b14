//! Building a JSON tree in which every key is only a key.
//!
//! serde_json's own builder takes one reserved key to mean that the string under it is JSON, and parses
//! that too. Values there would escape our limit, and any other string would leave a request uncounted.
//! It is also slower on the long strings with many escapes that most messages are.

use jiter::{Jiter, Peek};
use serde_json::{Map, Value};

/// None unless `raw` is one JSON value that nests at most `depth` levels.
pub fn build(raw: &[u8], depth: usize) -> Option<Value> {
    let mut json = Jiter::new(raw);
    let first = json.peek().ok()?;
    value(&mut json, first, depth).filter(|_| json.finish().is_ok())
}

fn value(json: &mut Jiter, first: Peek, depth: usize) -> Option<Value> {
    Some(match first {
        Peek::String => json.known_str().ok()?.into(),
        Peek::Object => {
            let (mut object, depth) = (Map::new(), depth.checked_sub(1)?);
            let mut next = json.known_object().ok()?.map(str::to_owned);
            while let Some(key) = next {
                let first = json.peek().ok()?;
                object.insert(key, value(json, first, depth)?);
                next = json.next_key().ok()?.map(str::to_owned);
            }
            object.into()
        }
        Peek::Array => {
            let (mut array, depth) = (Vec::new(), depth.checked_sub(1)?);
            let mut next = json.known_array().ok()?;
            while let Some(first) = next {
                array.push(value(json, first, depth)?);
                next = json.array_step().ok()?;
            }
            array.into()
        }
        Peek::Null => json.known_null().ok()?.into(),
        Peek::True | Peek::False => json.known_bool(first).ok()?.into(),
        _ => Value::Number(serde_json::from_slice(json.known_number_bytes(first).ok()?).ok()?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_is_the_same_as_serde_jsons_and_so_are_the_texts_that_are_not_json() {
        for text in [
            r#" {"a":[],"b":{},"a":[null,true,false,{"\u0061\n":"é\ud83d\ude00\/"}]} "#,
            "[0,-0,-0.0,1.0,1e2,0.1,18446744073709551615,18446744073709551616,-9223372036854775809]",
            "",
            "1 2",
            "[1,]",
            "{\"a\":1,}",
            "{1:2}",
            "01",
            "1.",
            "+1",
            "1e999",
            "NaN",
            "nul",
            "\"\n\"",
            r#""\x""#,
        ] {
            let written = |tree: Option<Value>| tree.map(|tree| tree.to_string());
            assert_eq!(
                written(build(text.as_bytes(), 9)),
                written(serde_json::from_str(text).ok()),
                "{text}"
            );
        }
        assert_eq!(build(b"\"\xff\"", 9), None);
    }
}
