//! Text and images of a chosen size.

use base64::prelude::*;

/// Each word is one o200k token, with or without a space before it.
const WORDS: &str = "the a of to and in that for with on as by from at this which we it is was are be has can will \
    system value number order table change result process record report method level group point field state line \
    water light house river road city market school paper story music garden window letter table field night day \
    open close read write move keep find give take make hold turn start build check send call show run help \
    small large early late simple common public local clear short long new old good same other first last next";

/// An endless run of numbers that depends only on the seed.
pub fn random(seed: u64) -> impl Iterator<Item = usize> {
    // Knuth's MMIX generator; only its high bits are well mixed.
    let next = |state: &u64| {
        Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407))
    };
    std::iter::successors(Some(seed), next).skip(2).map(|state| (state >> 33) as usize)
}

/// English words, `tokens` o200k tokens in all. Each seed gives its own text.
pub fn prose(seed: u64, tokens: u64) -> String {
    let words: Vec<_> = WORDS.split_whitespace().collect();
    let mut text = String::new();
    for (n, pick) in random(seed).take(tokens as usize).enumerate() {
        match n % 14 {
            13 => text.push_str(".\n"),
            0 => text.push_str(words[pick % words.len()]),
            _ => text.extend([" ", words[pick % words.len()]]),
        }
    }
    text
}

/// Base64 of `bytes` bytes: a PNG's header, then noise.
pub fn png(width: u32, height: u32, bytes: usize) -> String {
    let mut file = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".to_vec();
    file.extend([width, height].map(u32::to_be_bytes).concat());
    file.extend([8, 2, 0, 0, 0]);
    file.extend(random(u64::from(width)).map(|pick| pick as u8).take(bytes - file.len()));
    BASE64_STANDARD.encode(file)
}
