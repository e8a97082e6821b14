//! A limit that an overflow error taught, and how long it holds.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Discovered, Limit};
use crate::{Time, Tokens};

/// How long a learned limit is grounds for a refusal, and a stated one holds for the whole tenant.
pub(super) const TRUSTED: Duration = Duration::from_mins(10);
/// How much longer the conversation that met the limit is compacted by it. Meeting it again costs a
/// prompt cache.
pub(super) const HEEDED: Duration = Duration::from_hours(2);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Learned {
    pub limit: Limit,
    until: Time,
    /// The window that the server listed then. A larger or a first one since shows that the server has changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    listed: Option<Tokens>,
}

impl Learned {
    pub fn new(limit: Limit, discovered: Discovered, now: Time) -> Self {
        Self { limit, until: now + TRUSTED, listed: discovered.window.map(|window| window.tokens) }
    }

    /// Whether a reload, or the server's own word, has overtaken the lesson.
    pub(super) fn is_outdated(self, discovered: Discovered, reloaded_at: Time) -> bool {
        self.until < reloaded_at + TRUSTED || discovered.window.map(|window| window.tokens) > self.listed
    }

    pub(super) fn trusted(self, now: Time) -> Option<Limit> {
        (now < self.until).then_some(self.limit)
    }

    pub(super) fn heeded(self, now: Time) -> Option<Limit> {
        (now < self.until + HEEDED).then_some(self.limit)
    }
}
