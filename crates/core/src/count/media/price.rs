//! The cost of one image, document or recording.

use super::{containers, frames, inline::Inline, pdf};
use crate::{
    api::{Media, MediaKind, Source, json::text},
    count::{Cost, Counter},
};

/// What only the provider can see may be next to nothing, or fill any window.
const REMOTE_PAGES: Cost = Cost::new(0.0, 1.0, 1000.0);
const REMOTE_SECONDS: Cost = Cost::new(0.0, 30.0, 36_000.0);
const PAGE_CHARACTERS: Cost = Cost::new(0.0, 1500.0, 6000.0);
/// For a file that cannot be read, by the byte: pages of 50 kB, or as small as 500 bytes; sound at
/// 128 kbit/s, or as little as 6; video at 1 Mbit/s, or as little as 40 kbit/s.
const PAGES_PER_BYTE: Cost = Cost::new(0.0, 1.0 / 50_000.0, 1.0 / 500.0);
pub(super) const AUDIO_SECONDS_PER_BYTE: Cost = Cost::new(0.0, 1.0 / 16_000.0, 1.0 / 750.0);
const VIDEO_SECONDS_PER_BYTE: Cost = Cost::new(0.0, 1.0 / 125_000.0, 1.0 / 5000.0);
/// Office files are compressed text, or mostly pictures.
const TOKENS_PER_ARCHIVE_BYTE: Cost = Cost::new(0.0, 0.02, 3.0);
/// Providers number a text file's rows or sentences, or show only its start.
const TEXT_FILE_SHARE: Cost = Cost::new(0.0, 1.0, 1.5);
/// Measured on Claude, which marks each sentence that may be cited.
const CITED_SHARE: Cost = Cost::new(1.0, 1.3, 2.2);
/// Several times the longest recording that a provider takes. A header that says more is wrong.
pub(super) const MAX_SECONDS: f64 = 48.0 * 3600.0;

impl Counter {
    pub(in crate::count) fn media(&self, media: &Media) -> Cost {
        let rules = &self.rules.media;
        match (media.kind, media.source) {
            (MediaKind::Image, source) => {
                let detail = media.detail.unwrap_or_default();
                let sized = dimensions(source).map(|size| rules.image.cost(size, detail));
                rules.image_frame + sized.unwrap_or_else(|| rules.image.of_unknown_size(detail))
            }
            (MediaKind::Audio, source) => rules.audio_second * seconds(source, AUDIO_SECONDS_PER_BYTE),
            (MediaKind::Video, source) => rules.video_second * seconds(source, VIDEO_SECONDS_PER_BYTE),
            (MediaKind::Document, source) => {
                let labels = ["title", "context"].map(|key| self.cost(text(&media.block[key])));
                let share = if media.block["citations"]["enabled"] == true { CITED_SHARE } else { Cost::ONE };
                rules.document_frame + labels.into_iter().sum() + self.document(source) * share
            }
        }
    }

    pub(in crate::count) fn unseen_image(&self) -> Cost {
        self.rules.media.image.of_unknown_size("") * Cost::new(0.0, 1.0, 1.0)
    }

    fn document(&self, source: Source) -> Cost {
        let rules = &self.rules.media;
        let unread_page = rules.page + rules.page_character * PAGE_CHARACTERS;
        let file = match source {
            Source::Text(text) => return self.cost(text),
            Source::Base64(encoded) => Inline::new(encoded).whole(),
            Source::Remote => None,
        };
        let Some(file) = file else { return unread_page * REMOTE_PAGES };
        let size = file.len() as f64;
        if !file.trim_ascii_start().starts_with(b"%PDF") {
            return str::from_utf8(&file)
                .map_or(TOKENS_PER_ARCHIVE_BYTE * size, |text| self.cost(text) * TEXT_FILE_SHARE);
        }
        let contents = pdf::scan(&file);
        if contents.pages == 0 {
            return unread_page * (PAGES_PER_BYTE * size).max(Cost::new(0.0, 1.0, 1.0));
        }
        let pages = contents.pages as f64;
        let unread = if contents.partial { PAGE_CHARACTERS * pages } else { Cost::ZERO };
        rules.page * pages + rules.page_character * Cost::exact(contents.characters as f64).max(unread)
    }
}

fn dimensions(source: Source) -> Option<(f64, f64)> {
    let Source::Base64(encoded) = source else { return None };
    let size = imagesize::reader_size(Inline::new(encoded).for_headers()).ok()?;
    Some((size.width as f64, size.height as f64))
}

pub(super) fn seconds(source: Source, per_byte: Cost) -> Cost {
    let Source::Base64(encoded) = source else { return REMOTE_SECONDS };
    let file = Inline::new(encoded);
    let (seconds, unread_bytes) = match containers::seconds(&file) {
        Some(seconds) => (seconds, 0),
        None => frames::measure(&file),
    };
    if seconds > 0.0 && seconds <= MAX_SECONDS {
        // Providers round to a whole frame, up or down.
        Cost::new(seconds.floor(), seconds, seconds + 1.0) + per_byte * unread_bytes as f64
    } else {
        per_byte * file.size() as f64
    }
}
