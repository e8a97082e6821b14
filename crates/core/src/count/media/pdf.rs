//! A PDF's pages and the amount of its text.
//!
//! PDF libraries follow references and inflate streams without a limit. This is one pass over the
//! bytes that follows nothing, so a damaged or hostile file costs no more than a sound one.

use std::{io::Read, sync::LazyLock};

use flate2::read::ZlibDecoder;
use memchr::memmem;
use regex::bytes::Regex;

/// The most that is inflated from one file: this many times its size, within a limit. The pages of
/// a long book inflate to a tenth of the limit.
const MAX_RATIO: usize = 24;
const MAX_INFLATED: usize = 64 << 20;
/// What setting up for a stream is worth in inflated bytes, so that many tiny ones end the work too.
const STREAM_COST: usize = 1024;

static PATTERNS: LazyLock<Option<Patterns>> = LazyLock::new(|| {
    let pattern = |source| Regex::new(&format!("(?-u){source}")).ok();
    Some(Patterns {
        page: pattern(r"/Type\s{0,9}/Page\b")?,
        count: pattern(r"/Count\s{1,9}([0-9]{1,9})")?,
        not_text: pattern(
            r"/Image\b|/Length1|/Type1C|/CIDFontType0C|/OpenType|/XRef|/Metadata|/EmbeddedFile",
        )?,
    })
});

struct Patterns {
    page: Regex,
    count: Regex,
    not_text: Regex,
}

#[derive(Debug, Default, PartialEq)]
pub struct Contents {
    /// None were found in a file that is encrypted or damaged.
    pub pages: usize,
    pub characters: usize,
    /// Some of it was left unread.
    pub partial: bool,
}

pub fn scan(file: &[u8]) -> Contents {
    let mut contents = Contents::default();
    let Some(patterns) = &*PATTERNS else { return contents };
    let (mut pages, mut largest_count) = (0, 0);
    let mut read_objects = |objects: &[u8]| {
        pages += patterns.page.find_iter(objects).count();
        let counts = patterns.count.captures_iter(objects);
        let counts = counts.filter_map(|found| str::from_utf8(&found[1]).ok()?.parse().ok());
        largest_count = counts.fold(largest_count, usize::max);
    };
    let mut budget = (MAX_RATIO * file.len()).min(MAX_INFLATED);
    let (mut rest, mut inflated) = (file, Vec::new());
    while let Some((objects, after)) = split(rest, b"stream") {
        let (stream, after) = split(after.trim_ascii_start(), b"endstream").unwrap_or((after, &[]));
        rest = after;
        read_objects(objects);
        let dictionary = memmem::rfind(objects, b"obj").and_then(|at| objects.get(at..)).unwrap_or(objects);
        let has = |name: &[u8]| memmem::find(dictionary, name).is_some();
        if budget == 0 || patterns.not_text.is_match(dictionary) {
            continue;
        }
        let data = if has(b"/Filter") {
            inflated.clear();
            contents.partial |=
                ZlibDecoder::new(stream).take(budget as u64).read_to_end(&mut inflated).is_err();
            budget = budget.saturating_sub(inflated.len() + STREAM_COST);
            &inflated
        } else {
            stream
        };
        if has(b"/ObjStm") {
            read_objects(data);
        } else {
            contents.characters += shown_characters(data);
        }
    }
    read_objects(rest);
    // An edited file keeps its pages' old versions, which the page tree does not count.
    contents.pages = if largest_count > 0 { pages.min(largest_count) } else { pages };
    contents.partial |= budget == 0;
    contents
}

fn split<'a>(bytes: &'a [u8], at: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (before, rest) = bytes.split_at(memmem::find(bytes, at)?);
    Some((before, rest.get(at.len()..)?))
}

/// The characters of the strings within a content stream's text objects.
fn shown_characters(mut content: &[u8]) -> usize {
    /// A hexadecimal string nearly always has two bytes for each glyph.
    const DIGITS_PER_GLYPH: usize = 4;
    let (mut literal, mut digits) = (0, 0);
    while let Some((_, object)) = split(content, b"BT") {
        // Binary data, such as a colour profile, has those two letters too.
        if !object.first().is_some_and(|next| next.is_ascii_whitespace() || *next == b'/') {
            content = object;
            continue;
        }
        let (mut bytes, mut depth, mut in_hex) = (object.iter(), 0usize, false);
        while let Some(byte) = bytes.next() {
            match byte {
                b'(' => depth += 1,
                b')' => depth = depth.saturating_sub(1),
                b'\\' if depth > 0 => {
                    // One character, or up to three octal digits.
                    let octal =
                        bytes.as_slice().iter().take(3).take_while(|byte| byte.is_ascii_digit()).count();
                    bytes.nth(octal.saturating_sub(1));
                    literal += 1;
                }
                _ if depth > 0 => literal += usize::from(*byte != 0),
                b'<' | b'>' => in_hex = *byte == b'<',
                _ if in_hex => digits += 1,
                b'E' if bytes.as_slice().first() == Some(&b'T') => break,
                _ => {}
            }
        }
        content = bytes.as_slice();
    }
    literal + digits / DIGITS_PER_GLYPH
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::ZlibEncoder};

    use super::*;

    fn stream(dictionary: &str, data: &[u8]) -> Vec<u8> {
        let head = format!("1 0 obj <<{dictionary}/Filter/FlateDecode>>\nstream\r\n");
        let mut encoder = ZlibEncoder::new(head.into_bytes(), Compression::fast());
        encoder.write_all(data).unwrap();
        [encoder.finish().unwrap(), b"\nendstream endobj\n".to_vec()].concat()
    }

    #[test]
    fn pages_and_text_are_found_in_plain_and_compressed_objects() {
        let file = [
            b"%PDF-1.7\n2 0 obj <</Type /Pages /Count 3>> endobj 3 0 obj <</Type /Page>> endobj".to_vec(),
            stream("/Type/ObjStm", b"<</Type/Page>><</Type/Page/Parent 2 0 R>>"),
            stream("", br"BTx (no) BT (GET \(\101) Tj [<00410042> 5 (c)] TJ ET (no)"),
            stream("/Subtype/Image", b"BT (pixels) ET"),
            b"3 0 obj <</Type /Page /Rotate 90>> endobj".to_vec(),
        ];
        assert_eq!(scan(&file.concat()), Contents { pages: 3, characters: 9, partial: false });
    }

    #[test]
    fn a_stream_that_inflates_hugely_is_read_only_in_part() {
        let file = stream("", &[b"BT (".to_vec(), vec![b'a'; 1 << 20]].concat());
        let contents = scan(&file);
        assert!(contents.partial && contents.characters <= MAX_RATIO * file.len());
    }

    #[test]
    fn a_file_cut_anywhere_is_still_scanned() {
        let file = [b"<</Type/Page>>".to_vec(), stream("", br"BT (a\")].concat();
        assert!((14..file.len()).all(|end| scan(&file[..end]).pages == 1));
    }
}
