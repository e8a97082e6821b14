use base64::{Engine, engine::general_purpose::STANDARD};

use super::price::*;
use crate::{api::Source, count::Cost};

fn length(file: &[u8]) -> Cost {
    seconds(Source::Base64(&STANDARD.encode(file)), AUDIO_SECONDS_PER_BYTE)
}

fn padded(start: &[u8], size: usize) -> Vec<u8> {
    [start, &vec![0; size - start.len()]].concat()
}

/// 8-bit mono at 8 kHz, after a chunk of odd size.
fn wav(stated_size: u32) -> Vec<u8> {
    let format = [16u32, 0x0001_0001, 8000, 8000, 0x0008_0001].map(u32::to_le_bytes);
    let start = b"RIFF\0\0\0\0WAVEJUNK\x01\0\0\0\0\0fmt ";
    [start, format.as_flattened(), b"data", &stated_size.to_le_bytes(), &[0; 24_000]].concat()
}

/// 24,000 frames at 8 kHz.
fn aiff() -> Vec<u8> {
    let common = b"FORM\0\0\0\0AIFFCOMM\0\0\0\x12\0\x01\0\0\x5d\xc0\0\x08\x40\x0b\xfa\0\0\0\0\0\0\0";
    [&common[..], b"SSND\0\0\x5d\xc8", &[0; 24_008]].concat()
}

fn flac() -> Vec<u8> {
    [padded(b"fLaC\x80\0\0\x22", 18), padded(&(44_100u64 << 44 | 0x2f << 36 | 132_300).to_be_bytes(), 24)]
        .concat()
}

fn ogg(stream: u8, codec: &[u8], samples: u64) -> Vec<u8> {
    let page = |samples: u64, packet: &[u8]| {
        [&b"OggS\0\0"[..], &samples.to_le_bytes(), &padded(&[stream], 12), &[1, 30], &padded(packet, 30)]
            .concat()
    };
    [page(0, codec), page(samples / 2, b""), page(samples, b"")].concat()
}

fn mp4(more_boxes: &[u8]) -> Vec<u8> {
    let start = padded(b"\0\0\0\x01mdat\0\0\0\0\0\0\0\x10\0\0\0\0moov\0\0\0\x28mvhd\x01", 52);
    [&start[..], &600u32.to_be_bytes(), &1800u64.to_be_bytes(), more_boxes].concat()
}

/// A segment of unknown size, whose first element is padding.
fn webm(info: &[u8]) -> Vec<u8> {
    let start = b"\x1a\x45\xdf\xa3\x80\x18\x53\x80\x67\x01\xff\xff\xff\xff\xff\xff\xff\xec\x40\x01\0";
    [&start[..], b"\x15\x49\xa9\x66", &[0x80 | info.len() as u8], info].concat()
}

/// 75 frames of 40 ms.
fn avi() -> Vec<u8> {
    let header = [40_000u32, 0, 0, 0, 75].map(u32::to_le_bytes);
    [b"RIFF\0\0\0\0AVI LIST\0\0\0\0hdrlavih\x38\0\0\0", header.as_flattened()].concat()
}

/// Frames of 24 ms at 48 kHz: quiet ones at 32 kbit/s, then loud ones at 128.
fn mp3(quiet: usize, loud: usize) -> Vec<u8> {
    [padded(b"\xff\xfb\x14", 96).repeat(quiet), padded(b"\xff\xfb\x94", 384).repeat(loud)].concat()
}

/// Frames of 32 ms at 32 kHz.
fn aac(frames: usize) -> Vec<u8> {
    padded(b"\xff\xf1\x54\x40\x02\x1f\xfc", 16).repeat(frames)
}

fn three_second_files() -> Vec<(&'static str, Vec<u8>)> {
    let tag = padded(b"ID3\x04\0\0\0\0\x40\0", 10 + 8192);
    vec![
        ("WAV", [&wav(24_000)[..], &padded(b"LIST", 8000)].concat()),
        ("WAV from a pipe", wav(u32::MAX)),
        ("WAV with no size", wav(0)),
        ("AIFF", aiff()),
        ("FLAC", flac()),
        ("FLAC after a tag", [tag.clone(), flac()].concat()),
        ("Vorbis", ogg(1, b"\x01vorbis\0\0\0\0\x01\x40\x1f", 24_000)),
        ("Opus", ogg(1, b"OpusHead", 144_000)),
        ("MP4", mp4(b"")),
        ("WebM", webm(&[&b"\x44\x89\x88"[..], &3000f64.to_be_bytes()].concat())),
        (
            "WebM in microseconds",
            webm(&[&b"\x2a\xd7\xb1\x82\x03\xe8\x44\x89\x84"[..], &3e6f32.to_be_bytes()].concat()),
        ),
        ("AVI", avi()),
        ("MP3 whose bitrate varies", mp3(100, 25)),
        ("MP3 after a tag and padding", [tag.clone(), vec![0; 500], mp3(0, 125)].concat()),
        ("two MP3s joined", [mp3(60, 0), padded(b"TAG", 128), tag, mp3(0, 65)].concat()),
        ("AAC", aac(94)),
    ]
}

#[test]
fn each_format_gives_its_length() {
    for (name, file) in three_second_files() {
        let length = length(&file);
        assert!((length.likely - 3.0).abs() < 0.01 && length.high < 4.1, "{name}: {length:?}");
    }
}

#[test]
fn a_header_that_covers_part_of_the_file_is_not_believed() {
    let chained = [ogg(1, b"OpusHead", 144_000), ogg(2, b"OpusHead", 144_000)].concat();
    for file in [chained, mp4(b"\0\0\0\x08mvex")] {
        assert_eq!(length(&file), AUDIO_SECONDS_PER_BYTE * file.len() as f64);
    }
}

#[test]
fn the_bounds_hold_the_frames_that_follow_damage() {
    let length = length(&[mp3(0, 125), vec![0; 7], mp3(1250, 0)].concat());
    assert!((2.0..=33.0).contains(&length.low) && length.high >= 33.0, "{length:?}");
}

#[test]
fn a_file_that_is_cut_or_altered_anywhere_in_its_headers_has_ordered_bounds() {
    for (name, file) in three_second_files() {
        for position in 0..file.len().min(100) {
            let altered = [0, 1, 0x7f, 0xff].map(|byte| {
                let mut file = file.clone();
                file.iter_mut().skip(position).take(8).for_each(|old| *old = byte);
                file
            });
            for file in altered.iter().map(Vec::as_slice).chain([&file[..position]]) {
                let Cost { low, likely, high } = length(file);
                assert!(0.0 <= low && low <= likely && likely <= high, "{name} at {position}");
                assert!(high < 2.0 * MAX_SECONDS, "{name} at {position}");
            }
        }
    }
}
