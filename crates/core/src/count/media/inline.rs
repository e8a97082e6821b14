//! A file in base64, decoded only where it is read.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD_INDIFFERENT as BASE64};

/// Enough for most headers in one read.
const BUFFER: usize = 3 << 8;
/// The most that one read decodes.
const MAX_READ: usize = 3 << 14;
/// Room for twenty jumps in a tiny file, and for the metadata before a photograph's size.
const MIN_ALLOWANCE: u64 = 20 * BUFFER as u64;
const MAX_ALLOWANCE: u64 = 2 << 20;

pub struct Inline<'a> {
    encoded: &'a [u8],
    position: u64,
    /// How much more may be decoded.
    allowance: u64,
}

impl<'a> Inline<'a> {
    pub fn new(base64: &'a str) -> Self {
        Self { encoded: base64.trim_end_matches('=').as_bytes(), position: 0, allowance: u64::MAX }
    }

    /// For a parser of headers. Reading fails once it has searched or jumped about too much.
    pub fn for_headers(self) -> BufReader<Self> {
        let allowance = (2 * self.size() + MIN_ALLOWANCE).min(MAX_ALLOWANCE);
        BufReader::with_capacity(BUFFER, Self { allowance, ..self })
    }

    pub fn size(&self) -> u64 {
        self.encoded.len() as u64 * 3 / 4
    }

    /// Up to `length` bytes. There are fewer at the end of the file, and where it is not base64.
    pub fn bytes_at(&self, position: u64, length: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(length);
        _ = Self { position, ..*self }.take(length as u64).read_to_end(&mut bytes);
        bytes
    }

    pub fn array_at<const N: usize>(&self, position: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        Self { position, ..*self }.read_exact(&mut bytes).ok()?;
        Some(bytes)
    }

    /// None when it is not base64.
    pub fn whole(mut self) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.size() as usize);
        self.read_to_end(&mut bytes).ok().map(|_| bytes)
    }
}

impl Read for Inline<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let position = self.position.min(self.size()) as usize;
        let skip = position % 3;
        let groups = self
            .encoded
            .iter()
            .skip(position / 3 * 4)
            .take((skip + buffer.len().min(MAX_READ)).div_ceil(3) * 4);
        // Google's SDK writes the URL-safe alphabet.
        let standard = groups.map(|byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            other => *other,
        });
        let decoded = BASE64.decode(standard.collect::<Vec<_>>()).map_err(io::Error::other)?;
        let read = decoded.get(skip..).unwrap_or_default().read(buffer)?;
        self.position += read as u64;
        self.allowance = self.allowance.checked_sub(read as u64).ok_or(io::ErrorKind::QuotaExceeded)?;
        Ok(read)
    }
}

impl Seek for Inline<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};

    use super::*;

    #[test]
    fn a_search_for_headers_ends_early_in_a_large_file() {
        let mut read = Vec::new();
        assert!(Inline::new(&"A".repeat(4 << 20)).for_headers().read_to_end(&mut read).is_err());
        assert!(read.len() as u64 <= MAX_ALLOWANCE);
    }

    #[test]
    fn reading_from_any_position_gives_the_files_bytes_in_either_alphabet() {
        let file: Vec<u8> = (0..=255).rev().collect();
        for encoded in [STANDARD.encode(&file), URL_SAFE_NO_PAD.encode(&file)] {
            for position in 0..260 {
                let (mut inline, mut rest) = (Inline::new(&encoded), Vec::new());
                inline.seek(SeekFrom::Start(position as u64)).unwrap();
                inline.read_to_end(&mut rest).unwrap();
                assert_eq!(rest, file.get(position..).unwrap_or_default());
            }
        }
    }
}
