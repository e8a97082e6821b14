//! The length of a recording whose container states it: WAV, AIFF, FLAC, Ogg, MP4, WebM and AVI.

use memchr::memmem;

use super::{frames::after_id3_tags, inline::Inline, webm};

/// More chunks or boxes than a file has before the ones that give its length.
const MAX_CHUNKS: usize = 64;
/// In bytes: a header, 255 segment lengths and 255 full segments.
const MAX_OGG_PAGE: usize = 27 + 255 + 255 * 255;
/// Opus counts samples at this rate in hertz, whatever the recording's was.
const OPUS_RATE: u32 = 48_000;
/// The WAV format codes whose bytes per second are exact: integers, floats, A-law and µ-law.
const UNCOMPRESSED_WAV: [u16; 4] = [1, 3, 6, 7];

/// None for another format, and for a file that does not state its length.
pub fn seconds(file: &Inline) -> Option<f64> {
    let start = after_id3_tags(file, 0);
    match &file.array_at(start)? {
        b"RIFF" if file.array_at(start + 8) == Some(*b"AVI ") => avi(file, start),
        b"RIFF" | b"RF64" => wav(file, start),
        b"FORM" => aiff(file, start),
        b"fLaC" => flac(file, start),
        b"OggS" => ogg(file, start),
        b"\x1a\x45\xdf\xa3" => webm::seconds(file, start),
        _ => mp4(file),
    }
}

fn wav(file: &Inline, start: u64) -> Option<f64> {
    let find = |name| find_chunk(file, start, name, u32::from_le_bytes);
    let number = |position| file.array_at(position).map(u32::from_le_bytes);
    let (format, _) = find(b"fmt ")?;
    let (data, stated_size) = find(b"data")?;
    // A writer that cannot seek leaves zero or a huge number for the size.
    let available = file.size().saturating_sub(data);
    let is_complete = (1..=available).contains(&stated_size);
    let is_compressed = !UNCOMPRESSED_WAV.contains(&u16::from_le_bytes(file.array_at(format)?));
    if is_compressed
        && is_complete
        && let Some((fact, _)) = find(b"fact")
    {
        return ratio(number(fact)?.into(), number(format + 4)?);
    }
    ratio(if is_complete { stated_size } else { available }, number(format + 8)?)
}

/// The main header always comes first, and holds the microseconds per frame and the number of frames.
fn avi(file: &Inline, start: u64) -> Option<f64> {
    let number = |offset| file.array_at(start + offset).map(u32::from_le_bytes).map(u64::from);
    ratio(number(32)? * number(48)?, 1_000_000)
}

fn aiff(file: &Inline, start: u64) -> Option<f64> {
    let find = |name| find_chunk(file, start, name, u32::from_be_bytes);
    let (common, _) = find(b"COMM")?;
    let (sound, stated_size) = find(b"SSND")?;
    // A file that was cut short, or written to a pipe, states more frames than it holds.
    let share_present = (file.size().saturating_sub(sound) as f64 / stated_size as f64).min(1.0);
    let frames = f64::from(u32::from_be_bytes(file.array_at(common + 2)?)) * share_present;
    let samples_per_frame = if file.array_at(common + 18) == Some(*b"ima4") { 64.0 } else { 1.0 };
    // The rate is an 80-bit float: a biased exponent, then a mantissa with 63 bits after the point.
    let exponent = i32::from(u16::from_be_bytes(file.array_at(common + 8)?)) - 16_383;
    let rate = u64::from_be_bytes(file.array_at(common + 10)?) as f64 * 2f64.powi(exponent - 63);
    Some(frames * samples_per_frame / rate)
}

/// The position and stated size of a chunk's content, in the RIFF or IFF file that begins at `start`.
fn find_chunk(file: &Inline, start: u64, name: &[u8; 4], decode: fn([u8; 4]) -> u32) -> Option<(u64, u64)> {
    let mut position = start + 12;
    for _ in 0..MAX_CHUNKS {
        let size = u64::from(decode(file.array_at(position + 4)?));
        if file.array_at(position)? == *name {
            return Some((position + 8, size));
        }
        position += 8 + size.next_multiple_of(2);
    }
    None
}

fn flac(file: &Inline, start: u64) -> Option<f64> {
    // These 64 bits of the first block hold 20 of rate, 8 of sample format and 36 of sample count.
    let bits = u64::from_be_bytes(file.array_at(start + 18)?);
    ratio(bits & ((1 << 36) - 1), (bits >> 44) as u32)
}

/// The first page names the codec and its rate. The last page says how many samples came before its end.
fn ogg(file: &Inline, start: u64) -> Option<f64> {
    let [segments] = file.array_at(start + 26)?;
    let packet = start + 27 + u64::from(segments);
    let rate = match &file.array_at(packet)? {
        b"\x01vorb" => u32::from_le_bytes(file.array_at(packet + 12)?),
        b"OpusH" => OPUS_RATE,
        b"Speex" => u32::from_le_bytes(file.array_at(packet + 36)?),
        b"\x7fFLAC" => u32::from_be_bytes(file.array_at(packet + 27)?) >> 12,
        _ => return None,
    };
    let stream: [u8; 4] = file.array_at(start + 14)?;
    let tail = file.bytes_at(file.size().saturating_sub(MAX_OGG_PAGE as u64), MAX_OGG_PAGE);
    let last_page = tail.get(memmem::rfind(&tail, b"OggS\0")?..)?;
    // Where recordings are chained, the last page counts only the last one's samples.
    if last_page.get(14..18)? != stream {
        return None;
    }
    ratio(u64::from_le_bytes(*last_page.get(6..)?.first_chunk()?), rate)
}

fn mp4(file: &Inline) -> Option<f64> {
    let movie = find_box(file, 0, b"moov")?;
    // The header of a fragmented file leaves out the fragments.
    if find_box(file, movie, b"mvex").is_some() {
        return None;
    }
    let header = find_box(file, movie, b"mvhd")?;
    let number = |offset| file.array_at(header + offset).map(u32::from_be_bytes);
    // The version says how wide the two dates and the duration are. All ones stand for an unknown duration.
    match file.array_at(header)? {
        [1] => ratio(u64::from_be_bytes(file.array_at(header + 24)?), number(20)?),
        _ => ratio(number(16).filter(|duration| *duration != u32::MAX)?.into(), number(12)?),
    }
}

/// The position of a box's content, among the boxes that follow one another from `position`.
fn find_box(file: &Inline, mut position: u64, name: &[u8; 4]) -> Option<u64> {
    for _ in 0..MAX_CHUNKS {
        let (size, header_size) = match u32::from_be_bytes(file.array_at(position)?) {
            1 => (u64::from_be_bytes(file.array_at(position + 8)?), 16),
            size => (size.into(), 8),
        };
        if file.array_at(position + 4)? == *name {
            return Some(position + header_size);
        }
        position = position.checked_add(size)?;
    }
    None
}

fn ratio(units: u64, per_second: u32) -> Option<f64> {
    (per_second > 0).then(|| units as f64 / f64::from(per_second))
}
