//! Undoes a `Content-Encoding`, chunk by chunk and with bounded output.

use std::io::{self, Write};

use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};

/// Brotli's staging buffer, as large as the other decoders make theirs.
const BROTLI_BUFFER: usize = 32 << 10;
/// What one compressed chunk of a response may inflate to, in bytes.
const MAX_INFLATED_CHUNK: usize = 16 << 20;

pub fn content_type(headers: &HeaderMap) -> Option<&str> {
    headers.get(CONTENT_TYPE).map(|value| value.to_str().unwrap_or_default())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Gzip,
    Deflate,
    Zstd,
    Brotli,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("its content encoding is not one of gzip, deflate, zstd and br")]
    Unsupported,
    #[error("it is not valid in its content encoding")]
    Corrupt,
    #[error("it decompresses to more than its limit")]
    TooLarge,
}

impl Encoding {
    /// None for a body that is not compressed.
    pub fn of(headers: &HeaderMap) -> Result<Option<Self>, DecodeError> {
        let Some(name) = headers.get(CONTENT_ENCODING) else { return Ok(None) };
        match name.as_bytes().to_ascii_lowercase().as_slice() {
            b"" | b"identity" => Ok(None),
            b"gzip" | b"x-gzip" => Ok(Some(Self::Gzip)),
            b"deflate" => Ok(Some(Self::Deflate)),
            b"zstd" => Ok(Some(Self::Zstd)),
            b"br" => Ok(Some(Self::Brotli)),
            _ => Err(DecodeError::Unsupported),
        }
    }

    /// Decodes a whole body of at most `limit` bytes.
    pub fn decode(self, body: &[u8], limit: usize) -> Result<Vec<u8>, DecodeError> {
        let mut decoder = Decoder::new(self, limit)?;
        // Text compresses about 4:1. Growing to that step by step would copy it all again.
        decoder.0.output().bytes.reserve(body.len().saturating_mul(5).min(limit));
        decoder.run(|codec| codec.write_all(body).and_then(|()| codec.end()))?;
        Ok(std::mem::take(&mut decoder.0.output().bytes))
    }
}

pub struct Decoder(Box<dyn Codec>);

impl Decoder {
    /// None for a response that is not compressed.
    pub fn for_response(headers: &HeaderMap) -> Result<Option<Self>, DecodeError> {
        Encoding::of(headers)?.map(|encoding| Self::new(encoding, MAX_INFLATED_CHUNK)).transpose()
    }

    /// Decodes a chunk if there is a decoder, and otherwise gives the chunk back.
    pub fn push_through<'a>(decoder: &'a mut Option<Self>, chunk: &'a [u8]) -> Result<&'a [u8], DecodeError> {
        match decoder {
            Some(decoder) if !chunk.is_empty() => decoder.push(chunk),
            _ => Ok(chunk),
        }
    }

    /// `limit` bounds the output of each [`Self::push`].
    pub fn new(encoding: Encoding, limit: usize) -> Result<Self, DecodeError> {
        let output = Output { bytes: Vec::new(), limit, overflowed: false };
        Ok(Self(match encoding {
            Encoding::Gzip => Box::new(MultiGzDecoder::new(output)),
            Encoding::Deflate => Box::new(ZlibDecoder::new(output)),
            Encoding::Zstd => Box::new(Zstd::new(output).map_err(|_| DecodeError::Unsupported)?),
            Encoding::Brotli => Box::new(Brotli::new(output, BROTLI_BUFFER)),
        }))
    }

    /// All that this chunk adds to the decoded body. After an error the decoder is of no more use.
    pub fn push(&mut self, chunk: &[u8]) -> Result<&[u8], DecodeError> {
        self.0.output().bytes.clear();
        self.run(|codec| codec.write_all(chunk).and_then(|()| codec.flush()))?;
        Ok(&self.0.output().bytes)
    }

    fn run(&mut self, step: impl FnOnce(&mut dyn Codec) -> io::Result<()>) -> Result<(), DecodeError> {
        match step(&mut *self.0) {
            _ if self.0.output().overflowed => Err(DecodeError::TooLarge),
            done => done.map_err(|_| DecodeError::Corrupt),
        }
    }
}

struct Output {
    bytes: Vec<u8>,
    limit: usize,
    overflowed: bool,
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.overflowed |= self.bytes.len() + bytes.len() > self.limit;
        if self.overflowed { Err(io::ErrorKind::FileTooLarge.into()) } else { self.bytes.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What the libraries' decoders have in common, under different names.
trait Codec: Write + Send {
    fn output(&mut self) -> &mut Output;
    fn end(&mut self) -> io::Result<()>;
}

type Zstd = zstd::stream::write::Decoder<'static, Output>;
type Brotli = brotli_decompressor::DecompressorWriter<Output>;

macro_rules! codecs {
    ($($codec:ty => $end:ident),*) => {$(
        impl Codec for $codec {
            fn output(&mut self) -> &mut Output {
                self.get_mut()
            }

            fn end(&mut self) -> io::Result<()> {
                self.$end()
            }
        }
    )*};
}

codecs!(MultiGzDecoder<Output> => try_finish, ZlibDecoder<Output> => try_finish, Zstd => do_finish, Brotli => close);
