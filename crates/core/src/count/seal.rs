//! The cost of reasoning that is replayed as a signature or as encrypted content.

use base64::{Engine, engine::general_purpose::URL_SAFE};

use super::{Cost, Counter};

/// OpenAI's seals are Fernet tokens, which start with this version and the time of their making.
const FERNET_VERSION: u8 = 0x80;
/// Measured: the length of an empty seal of OpenAI's, which has grown. The times are in Unix seconds:
/// 2 January, 19 August and 22 October 2026.
const EMPTY_LENGTHS: [(f64, f64); 3] =
    [(1_767_313_000.0, 888.0), (1_787_140_000.0, 1170.0), (1_792_688_000.0, LONGEST_EMPTY)];
const LONGEST_EMPTY: f64 = 1656.0;

impl Counter {
    pub(super) fn sealed(&self, seal: &str) -> Cost {
        let (rules, length) = (&self.rules.reasoning, seal.len() as f64);
        let (likely, longest) = match made_at(seal) {
            Some(time) => (empty_length(time), LONGEST_EMPTY),
            None => (rules.seal_length, rules.seal_length),
        };
        // An empty seal's length differs between models, so the upper bound allows for none.
        rules.per_sealed * Cost::new((length - longest).max(0.0), (length - likely).max(0.0), length)
    }
}

fn made_at(seal: &str) -> Option<f64> {
    let mut start = [0; 9];
    URL_SAFE.decode_slice(seal.get(..12)?, &mut start).ok()?;
    let [version, time @ ..] = start;
    (version == FERNET_VERSION).then(|| u64::from_be_bytes(time) as f64)
}

/// The dates of the changes are not known, so each is spread evenly between two measurements.
fn empty_length(time: f64) -> f64 {
    let [(_, first), later @ ..] = EMPTY_LENGTHS;
    let growth = EMPTY_LENGTHS.iter().zip(later).map(|((start, before), (end, after))| {
        (after - before) * ((time - start) / (end - start)).clamp(0.0, 1.0)
    });
    first + growth.sum::<f64>()
}
