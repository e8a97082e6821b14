//! A limit that an overflow error taught, and how long it holds.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Limit;
use crate::Time;

/// How long a learned limit is grounds for a refusal, and a stated one holds for the whole tenant.
pub(super) const TRUSTED: Duration = Duration::from_mins(10);
/// How much longer the conversation that met the limit is compacted by it. Meeting it again costs a
/// prompt cache.
pub(super) const HEEDED: Duration = Duration::from_hours(2);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Learned {
    pub limit: Limit,
    until: Time,
}

impl Learned {
    pub fn new(limit: Limit, now: Time) -> Self {
        Self { limit, until: now + TRUSTED }
    }

    pub(super) fn trusted(self, now: Time) -> Option<Limit> {
        (now < self.until).then_some(self.limit)
    }

    pub(super) fn heeded(self, now: Time) -> Option<Limit> {
        (now < self.until + HEEDED).then_some(self.limit)
    }
}
