//! What is remembered of conversations. Each record is stored under a prefix of a history.

use std::{fmt, num::ParseIntError, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    api::Api,
    clients::Client,
    compact::{Checkpoint, Summary},
    policy::{Control, Learned, Lessons},
    transcript::{Fingerprint, Position},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[serde(rename_all = "snake_case")]
#[strum_discriminants(
    name(Kind),
    derive(strum::IntoStaticStr, strum::EnumCount),
    strum(serialize_all = "snake_case")
)]
pub enum Record {
    /// Under a whole request.
    Seen(Box<Seen>),
    /// Under a whole request. False once the same request has gone through.
    Refused(bool),
    /// Under the whole request that first used it.
    Checkpoint(Arc<Checkpoint>),
    /// Under its cut.
    Summary(Arc<Summary>),
    /// Under a cut, and never earlier than the record that it updates.
    Control(Box<Control>),
    /// Under a whole request: a hash of the first block that was added to it.
    Heir(u64),
    /// Under a session, from a signal or the client's own compaction until its next ordinary request.
    Handover(Option<Box<Handover>>),
    /// Under a tenant, upstream and model.
    Limit(Box<Learned>),
    /// Under a conversation's id. It is for `status`, and stays on its replica.
    #[serde(skip)]
    Status(Box<Status>),
}

impl Record {
    /// Roughly the memory that it holds beyond its own size.
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Seen(_) => size_of::<Seen>(),
            Self::Checkpoint(checkpoint) => checkpoint.weight(),
            Self::Summary(summary) => summary.weight(),
            Self::Control(_) => size_of::<Control>(),
            Self::Handover(_) => size_of::<Handover>(),
            Self::Limit(_) => size_of::<Learned>(),
            Self::Status(status) => size_of::<Status>() + status.model.len(),
            Self::Refused(_) | Self::Heir(_) => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    pub conversation: ConversationId,
    /// It extends an earlier request by an assistant message.
    pub running: bool,
    /// A hash of the client's session headers.
    pub session: Option<u64>,
    pub lessons: Lessons,
}

/// A signalled client replaces its history, so its session carries the state across.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handover {
    pub seen: Seen,
    pub control: Control,
    /// Where the control is stored. A history that still holds this prefix was not replaced.
    pub control_at: (Position, Fingerprint),
    /// Side requests, such as for a title, share the session but have no tools.
    pub has_tools: bool,
    /// False when the client compacted unasked, which is no attempt of ours to judge.
    pub signalled: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub id: ConversationId,
    pub api: Api,
    pub client: Client,
    /// As the client gave it, so it may hold anything.
    pub model: Arc<str>,
    /// Of the latest request, as sent or refused.
    pub tokens: u64,
    pub limit: Option<u64>,
    pub requests: u64,
    pub checkpoints: u64,
    pub control_key: Option<Fingerprint>,
}

/// For people to read and type. Records are found by fingerprints, never by this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ConversationId(u64);

/// Twelve hexadecimal digits are left.
const UNUSED_BITS: u32 = 16;

impl ConversationId {
    pub fn of(first_request: Fingerprint) -> Self {
        Self(first_request.short() >> UNUSED_BITS)
    }

    pub(super) fn key(self) -> Fingerprint {
        Fingerprint::from(self.0.rotate_left(UNUSED_BITS))
    }
}

impl fmt::Display for ConversationId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:012x}", self.0)
    }
}

impl FromStr for ConversationId {
    type Err = ParseIntError;

    fn from_str(id: &str) -> Result<Self, Self::Err> {
        // An id that was copied from a final error may hold one.
        u64::from_str_radix(&id.trim().replace(crate::clients::WORD_JOINER, ""), 16).map(Self)
    }
}
