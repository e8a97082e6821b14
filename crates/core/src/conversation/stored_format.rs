//! Records as the shared store holds them. Replicas of two releases share it during a rollout, so
//! any change to a record's JSON, or to how fingerprints are made, needs a new version and a
//! reader for the old one.

use serde::{Deserialize, Serialize};

use super::Record;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<R> {
    version: u32,
    record: R,
}

pub fn encode(record: &Record) -> Option<Vec<u8>> {
    serde_json::to_vec(&Versioned { version: VERSION, record }).ok()
}

/// None for a record of a later release, which is then as good as absent.
pub fn decode(bytes: &[u8]) -> Option<Record> {
    serde_json::from_slice::<Versioned<Record>>(bytes)
        .ok()
        .filter(|stored| stored.version == VERSION)
        .map(|stored| stored.record)
}

#[cfg(test)]
mod tests {
    use strum::EnumCount;

    use super::*;
    use crate::conversation::Kind;

    const VERSION_1: &str = include_str!("../../tests/fixtures/records-v1.jsonl");

    #[test]
    fn every_kind_of_version_1_record_opens_whole() {
        let mut kinds = Vec::new();
        for line in VERSION_1.lines() {
            let record = decode(line.as_bytes()).unwrap_or_else(|| panic!("{line}"));
            assert_eq!(String::from_utf8(encode(&record).unwrap()).unwrap(), line);
            kinds.push(Kind::from(&record));
        }
        kinds.dedup();
        assert_eq!(kinds.len(), Kind::COUNT - 1, "all but Status");
    }

    #[test]
    fn a_record_of_a_later_version_is_ignored() {
        assert_eq!(decode(br#"{"version":2,"record":{"refused":true}}"#), None);
    }
}
