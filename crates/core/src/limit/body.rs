//! Providers' documented limits on a request's body, apart from its tokens.

use crate::{
    Tokens,
    api::{Platform, Vendor},
    models::{Family, Model},
};

/// Providers write "MB". The larger reading leaves alone every request that may fit.
const MB: u64 = 1 << 20;
/// Claude takes fewer images with a window of up to this size.
const CLAUDE_SMALL_WINDOW: Tokens = Tokens(200_000);

/// None stands for a limit that is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BodyLimit {
    pub bytes: Option<u64>,
    pub images: Option<u64>,
}

impl BodyLimit {
    /// `vendor` is the API's. Through another maker's API there is a gateway, whose limits are its own.
    pub(super) fn of(model: &Model, vendor: Vendor, platform: Platform) -> Self {
        let claude_images = if model.window.tokens <= CLAUDE_SMALL_WINDOW { 100 } else { 600 };
        let (megabytes, images) = match (Family::of(model.name), vendor, platform) {
            (Family::Claude(..), Vendor::Anthropic, Platform::Native) => (32, claude_images),
            (Family::Claude(..), Vendor::Anthropic, Platform::Vertex) => (30, claude_images),
            (Family::Claude(..), _, Platform::Bedrock) => (20, claude_images),
            (Family::Gpt(..) | Family::Omni(_) | Family::Reasoner(_), Vendor::OpenAi, Platform::Native) => {
                (512, 1500)
            }
            _ => return Self::default(),
        };
        Self { bytes: Some(megabytes * MB), images: Some(images) }
    }
}
