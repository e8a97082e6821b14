//! A conversation's checkpoints: one for each limit that it has lately been sent under.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Tokens,
    compact::{Checkpoint, Witness},
    heap,
};

/// More models than take turns in one conversation.
const MAX_LIMITS: usize = 4;

/// The newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoints(pub Vec<StoredCheckpoint>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredCheckpoint {
    pub checkpoint: Arc<Checkpoint>,
    /// The limit that it was made for. Release 0.1.0 stored none.
    pub made_for: Option<Tokens>,
    /// Set while the checkpoint is on trial: the last one that a provider accepted.
    pub replaces: Option<Arc<Checkpoint>>,
    pub witness: Witness,
}

/// Whether what was made for one limit will do under another. A model with much more room deserves better.
pub fn suits(made_for: Option<Tokens>, limit: Tokens) -> bool {
    made_for.is_none_or(|made_for| made_for >= limit / 5 * 4)
}

impl Checkpoints {
    pub fn for_limit(&self, limit: Tokens) -> Option<&StoredCheckpoint> {
        let own = self.0.iter().find(|stored| stored.made_for == Some(limit));
        own.or_else(|| self.0.iter().find(|stored| suits(stored.made_for, limit)))
    }

    pub fn with(&self, newest: StoredCheckpoint) -> Self {
        let made_for = newest.made_for;
        let others = self.0.iter().filter(|stored| stored.made_for.is_some() && stored.made_for != made_for);
        Self([newest].into_iter().chain(others.cloned()).take(MAX_LIMITS).collect())
    }

    pub(super) fn weight(&self) -> usize {
        let weight = |stored: &StoredCheckpoint| {
            stored.checkpoint.weight()
                + stored.replaces.as_ref().map_or(0, |old| old.weight())
                + stored.witness.weight()
        };
        heap::arc::<Self>() + heap::vec(&self.0) + self.0.iter().map(weight).sum::<usize>()
    }
}
