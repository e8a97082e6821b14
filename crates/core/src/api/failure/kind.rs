//! The errors that we can act on.

use crate::Tokens;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Failure {
    Overflow(Overflow),
    /// A thinking block was signed over a history that has since changed.
    BoundThinking,
    /// The body is over the provider's limit in bytes.
    TooLarge {
        max_bytes: Option<u64>,
    },
    /// One request holds too many images, documents or pages. `max` counts whichever the error names.
    TooManyImages {
        max: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Overflow {
    /// The provider's count of the prompt, where it gives a true one.
    pub input: Option<Tokens>,
    pub limit: Option<Tokens>,
    /// The limit is on input and requested output together.
    pub with_output: bool,
}
