//! Records as the shared store holds them. Replicas of two releases share it during a rollout, so
//! any change to a record's JSON, or to how fingerprints are made, needs a new version, with keys of
//! its own and a migration from the old one.

use serde::{Deserialize, Serialize};
use serde_json::Value;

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
/// Returns None for a record that does not carry over.
#[expect(clippy::unnecessary_wraps, reason = "every record carries over so far")]
fn migrate(version_1: Value) -> Option<Value> {
    Some(version_1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = include_str!("../../tests/fixtures/records-v1.jsonl");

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
            assert_eq!((new.version, new.record), (2, migrated));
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
