//! The length of a bare run of frames, MP3 or AAC, found by stepping from one frame's header to the next.
//!
//! An MP3's Xing header is not used: many files lack one, and it is wrong once a file is cut or joined.

use super::inline::Inline;

/// Over an hour of sound, for under 2 MiB of headers decoded.
const MAX_FRAMES: usize = 200_000;
/// The bytes of padding, or of a broken frame, that may come before the first frame.
const MAX_LEAD_IN: usize = 4096;
/// More ID3 tags than a file has in a row.
const MAX_TAGS: usize = 4;

/// In hertz, by the header's index. MPEG-2 halves the MPEG-1 rates, and MPEG-2.5 halves them again.
const MPEG_RATES: [u32; 3] = [44_100, 48_000, 32_000];
const AAC_RATES: [u32; 13] =
    [96_000, 88_200, 64_000, 48_000, 44_100, 32_000, 24_000, 22_050, 16_000, 12_000, 11_025, 8000, 7350];
/// In kbit/s, by the header's index less one.
const MPEG1_LAYER2_BITRATES: [u32; 14] = [32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384];
const MPEG1_LAYER3_BITRATES: [u32; 14] = [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
const MPEG2_BITRATES: [u32; 14] = [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];

type Header = [u8; 7];

struct Frame {
    bytes: u32,
    samples: u32,
    /// In hertz.
    rate: u32,
}

/// The seconds in the frames that were found, and the number of bytes that follow them.
pub fn measure(file: &Inline) -> (f64, u64) {
    let Some(mut position) = first_frame(file) else { return (0.0, file.size()) };
    let mut seconds = 0.0;
    for _ in 0..MAX_FRAMES {
        let frame = frame_at(file, position).or_else(|| {
            // Files that were joined have tags between them.
            position = after_id3_tags(file, position);
            frame_at(file, position)
        });
        let Some(frame) = frame else { break };
        seconds += f64::from(frame.samples) / f64::from(frame.rate);
        position += u64::from(frame.bytes);
    }
    (seconds, file.size().saturating_sub(position))
}

pub fn after_id3_tags(file: &Inline, mut position: u64) -> u64 {
    for _ in 0..MAX_TAGS {
        position += match file.array_at::<10>(position) {
            Some([b'I', b'D', b'3', _, _, flags, size @ ..]) => {
                let footer = if flags & 0x10 == 0 { 0 } else { 10 };
                10 + size.iter().fold(0, |size, byte| size << 7 | u64::from(byte & 0x7f)) + footer
            }
            // Version 1 has a fixed size.
            Some([b'T', b'A', b'G', ..]) => 128,
            _ => break,
        };
    }
    position
}

/// Any bytes may look like one header, so the first frame is one that another follows.
fn first_frame(file: &Inline) -> Option<u64> {
    let start = after_id3_tags(file, 0);
    let lead_in = file.bytes_at(start, MAX_LEAD_IN);
    (start..).zip(lead_in.array_windows()).find_map(|(position, header)| {
        let first = frame(*header)?;
        let second = frame_at(file, position + u64::from(first.bytes))?;
        (first.rate == second.rate).then_some(position)
    })
}

fn frame_at(file: &Inline, position: u64) -> Option<Frame> {
    frame(file.array_at(position)?)
}

fn frame(header: Header) -> Option<Frame> {
    match header {
        [0xff, 0xf0 | 0xf1 | 0xf8 | 0xf9, ..] => aac_frame(header),
        [0xff, 0xe0..=0xff, ..] => mpeg_frame(header),
        _ => None,
    }
}

fn aac_frame(header: Header) -> Option<Frame> {
    let bytes = field(header, 30, 13);
    if (bytes as usize) < header.len() {
        return None;
    }
    let blocks = field(header, 54, 2) + 1;
    Some(Frame { bytes, samples: 1024 * blocks, rate: *AAC_RATES.get(field(header, 18, 4) as usize)? })
}

fn mpeg_frame(header: Header) -> Option<Frame> {
    const LAYER2: u32 = 0b10;
    const LAYER3: u32 = 0b01;
    let rate_divisor = match field(header, 11, 2) {
        0b11 => 1,
        0b10 => 2,
        0b00 => 4,
        _ => return None,
    };
    let (bitrates, samples) = match (rate_divisor, field(header, 13, 2)) {
        (1, LAYER2) => (MPEG1_LAYER2_BITRATES, 1152),
        (1, LAYER3) => (MPEG1_LAYER3_BITRATES, 1152),
        (_, LAYER2) => (MPEG2_BITRATES, 1152),
        (_, LAYER3) => (MPEG2_BITRATES, 576),
        _ => return None,
    };
    let bitrate = 1000 * bitrates.get(field(header, 16, 4).checked_sub(1)? as usize)?;
    let rate = MPEG_RATES.get(field(header, 20, 2) as usize)? / rate_divisor;
    let padding = field(header, 22, 1);
    Some(Frame { bytes: samples / 8 * bitrate / rate + padding, samples, rate })
}

/// The number in `width` bits, of which the first is `offset` bits into the header.
fn field(header: Header, offset: u32, width: u32) -> u32 {
    let mut bytes = [0; 8];
    bytes[..header.len()].copy_from_slice(&header);
    (u64::from_be_bytes(bytes) << offset >> (u64::BITS - width)) as u32
}
