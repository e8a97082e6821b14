//! What the state machine asks its driver to do, and what the driver tells it in return.

use super::{AttemptOutcome, CountCall, Outgoing, ProviderError, Reply, SummaryAttempt};
use crate::{Tokens, conversation::Found, limit::Discovered};

pub enum Action {
    /// Ask the server for the model's window. `again` means that a remembered answer will not do.
    Discover { again: bool },
    /// Find the records under the request's prefixes and keys.
    Recall,
    /// The next step parses or tokenizes, so give [`Event::Offloaded`] on a thread that may be slow.
    Offload,
    /// Ask the provider for its own count.
    Count(CountCall),
    /// Wait for the conversation's running attempt. If it has none, start this one.
    AwaitSummary(Box<SummaryAttempt>),
    /// Send the request, and read the response as far as may show an error.
    Send(Outgoing),
    /// Send this body, or the client's own, and give the client the response unread. The exchange is over.
    Relay(Option<Vec<u8>>),
    /// Answer the client. The exchange is over.
    Reply(Reply),
}

#[expect(clippy::large_enum_variant, reason = "every request recalls, so a box would save nothing")]
pub enum Event {
    Start,
    Discovered(Discovered),
    Recalled(Found),
    Offloaded,
    /// None if the provider gave no count.
    Counted(Option<Tokens>),
    SummaryEnded(AttemptOutcome),
    /// The provider has answered, or the driver has made an error response because it did not.
    Responded {
        status: u16,
        error: Option<Box<ProviderError>>,
    },
}
