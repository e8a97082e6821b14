//! Records as the shared store holds them. Replicas of two releases share it during a rollout, so
//! any change to a record's JSON, or to how fingerprints are made, needs a new version, with keys of
//! its own and a migration from the old one.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Record};

const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Versioned<R> {
    version: u32,
    record: R,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Unreadable;

pub fn encode(record: &Record) -> Option<Vec<u8>> {
    serde_json::to_vec(&Versioned { version: VERSION, record }).ok()
}

/// Reads a record of this kind, in either version. None for one that the migration leaves behind.
pub fn decode(bytes: &[u8], kind: Kind) -> Result<Option<Record>, Unreadable> {
    let json = match serde_json::from_slice(bytes) {
        Ok(Versioned { version: VERSION, record }) => Some(record),
        Ok(Versioned { version: 1, record }) => migrate(record),
        _ => return Err(Unreadable),
    };
    let read = |json| serde_json::from_value(json).ok().filter(|record: &Record| Kind::from(record) == kind);
    json.map(|json| read(json).ok_or(Unreadable)).transpose()
}

/// Turns a version 1 record, such as `{"refused":true}`, into one of the same kind in today's shape.
/// Returns None for a record that does not carry over. Every field that version 2 adds has a default.
fn migrate(mut record: Value) -> Option<Value> {
    let notes = |summary: &Value| json!({"text": summary["notes"], "end": summary["cut"]});
    if let Some(summary) = record.get_mut("summary") {
        *summary = notes(summary);
    } else if let Some(checkpoint) = record.get_mut("checkpoint") {
        if let Some(summary) = checkpoint.get_mut("summary").filter(|summary| !summary.is_null()) {
            *summary.get_mut("notes")? = notes(&summary.clone());
        }
        *checkpoint = json!([{"checkpoint": checkpoint.take()}]);
    }
    Some(record)
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = include_str!("../../tests/fixtures/records-v1.jsonl");

    /// Whether `new` has all that `old` has.
    fn holds(new: &Value, old: &Value) -> bool {
        match old {
            Value::Object(members) => members.iter().all(|(key, old)| holds(&new[key], old)),
            Value::Array(values) => values.iter().enumerate().all(|(at, old)| holds(&new[at], old)),
            _ => new == old,
        }
    }

    #[test]
    fn version_1_notes_cover_the_history_up_to_their_cut() {
        let read = |kind| VERSION_1.lines().find_map(|line| decode(line.as_bytes(), kind).ok()?);
        let (Some(Record::Notes(notes)), Some(Record::Checkpoint(stored))) =
            (read(Kind::Notes), read(Kind::Checkpoint))
        else {
            panic!()
        };
        assert_eq!((notes.text.as_str(), notes.end.0), ("Goal: fix the build.", 40));
        assert_eq!(stored.0[0].checkpoint.notes(), Some(&notes));
    }

    #[test]
    fn every_version_1_record_opens_whole_and_is_written_as_version_2() {
        for line in VERSION_1.lines() {
            let old: Versioned<Value> = serde_json::from_str(line).unwrap();
            let migrated = migrate(old.record).unwrap();
            let record: Record = serde_json::from_value(migrated.clone()).unwrap();
            let kind = Kind::from(&record);
            assert_eq!(decode(line.as_bytes(), kind), Ok(Some(record.clone())));

            let bytes = encode(&record).unwrap();
            let new: Versioned<Value> = serde_json::from_slice(&bytes).unwrap();
            assert!(new.version == 2 && holds(&new.record, &migrated), "{line}");
            assert_eq!(decode(&bytes, kind), Ok(Some(record)));
        }
    }

    #[test]
    fn a_record_of_another_version_kind_or_shape_is_unreadable() {
        for json in [
            r#"{"version":3,"record":{"refused":true}}"#,
            r#"{"version":2,"record":{"heir":1}}"#,
            r#"{"version":2,"record":{"refused":"yes"}}"#,
            r#"{"version":1,"record":[]}"#,
            "",
        ] {
            assert_eq!(decode(json.as_bytes(), Kind::Refused), Err(Unreadable), "{json}");
        }
    }
}
