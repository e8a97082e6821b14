//! Reads a chat request's body into memory, within the limits on size and time.

use std::future::poll_fn;
use std::io::Read;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use encoding_rs_io::DecodeReaderBytesBuilder;
use http::HeaderMap;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::{Instant, error::Elapsed, timeout};

use super::buffer_limit::Permit;
use super::decode::{DecodeError, Encoding};
use super::pace::{PAUSE, Pace};
use crate::config::Config;
use crate::offload::offload_if;
use plimsoll_core::api::{Reason, Refusal};

/// An upload asks for room only once it has brought this much, so announcing a body takes none.
/// A connection's own buffer is larger.
const UNCHARGED: usize = 64 << 10;
/// An ordinary body's index is smaller than one part in this many of it.
const INDEX_DIVISOR: usize = 8;
/// A body of unknown length is first taken to be one part in this many of the limit, and then the next.
const GUESS_DIVISORS: [usize; 2] = [256, 4];
/// The most memory reserved on the word of `Content-Length` alone. It holds 200,000 tokens.
const TRUSTED_LENGTH: usize = 1 << 20;
/// Text compresses about 4:1, so room for this many times the input is nearly always enough.
const GROWTH: usize = 8;
/// Decompressing this much takes about a millisecond. More goes to another thread.
const INLINE_DECODE: usize = 1 << 20;
/// How long the rest of a refused body is read and thrown away, as with nginx's `lingering_time`.
const LINGER: Duration = Duration::from_secs(30);

pub struct Upload {
    /// The body as the client sent it.
    pub received: Bytes,
    /// The body decompressed, as UTF-8 with no byte order mark. An encoding that we lack is left as it is.
    pub decoded: Bytes,
    /// Their room under `limits.max_buffered`.
    pub permit: Permit,
}

impl Upload {
    /// Takes room for what is built from the body too: for tiny messages that is many times its size.
    pub async fn make_room_for(&mut self, bytes: usize) {
        self.permit.hold(self.size() + bytes).await;
    }

    fn size(&self) -> usize {
        let is_plain = self.decoded.as_ptr_range().end == self.received.as_ptr_range().end;
        self.received.len() + if is_plain { 0 } else { self.decoded.len() }
    }
}

/// Refuses a body that announces itself as too large, before any of it is read.
pub fn check_length(incoming: &Incoming, config: &Config) -> Result<(), Refusal> {
    if incoming.size_hint().lower() > config.limits.max_body.as_u64() {
        return Err(too_large(config, "is"));
    }
    Ok(())
}

pub async fn read(
    mut permit: Permit,
    config: &Config,
    headers: &HeaderMap,
    incoming: &mut Incoming,
) -> Result<Upload, Refusal> {
    let encoding = Encoding::of(headers).unwrap_or_default();
    let received = receive(config, encoding.is_some(), incoming, &mut permit).await?;
    let mut upload = Upload { decoded: received.clone(), received, permit };
    if let Some(encoding) = encoding {
        upload = decompress(upload, encoding, config).await?;
    }
    upload = remove_byte_order_mark(upload).await;
    upload.make_room_for(0).await;
    upload.permit.trim(upload.decoded.len() / INDEX_DIVISOR);
    Ok(upload)
}

/// Many clients read no response until they have written their whole request, and would see only a
/// broken pipe if we stopped reading.
pub fn discard(mut unread: Incoming) {
    if !unread.is_end_stream() {
        tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = unread.frame().await {} }));
    }
}

async fn receive(
    config: &Config,
    is_compressed: bool,
    incoming: &mut Incoming,
    permit: &mut Permit,
) -> Result<Bytes, Refusal> {
    let announced = incoming.size_hint().exact().and_then(|length| usize::try_from(length).ok());
    let mut body = Vec::new();
    let mut pace = Pace::default();
    while !incoming.is_end_stream() {
        let (frame, waited) = next_frame(incoming, PAUSE.min(config.timeouts.upload)).await;
        let chunk = match frame {
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(Some(Err(_))) => return Err(Refusal::new(Reason::BadBody, "The request body was cut short.")),
            Ok(None) => break,
            Err(_) => Bytes::new(),
        };
        let in_the_way = pace.lags(chunk.len(), waited) && permit.is_in_the_way();
        if pace.silence >= config.timeouts.upload || (in_the_way && !incoming.is_end_stream()) {
            let guidance = "The request body stopped arriving, or came too slowly. Send it again.";
            return Err(Refusal::new(Reason::BodyTimeout, guidance));
        }

        let length = body.len() + chunk.len();
        if length as u64 > config.limits.max_body.as_u64() {
            return Err(too_large(config, "is"));
        }
        if length > UNCHARGED || incoming.is_end_stream() {
            // Room for the whole body is taken at once, or half-read bodies would fill the limit.
            if length > permit.room() {
                let whole = likely_room(length, announced, is_compressed, permit.limit());
                permit.reserve(whole.min(length.saturating_add(pace.forecast()))).await;
            }
            permit.hold(length).await;
            permit.trim(pace.forecast());
        }
        if body.is_empty() && incoming.is_end_stream() {
            return Ok(chunk);
        }
        if let Some(announced) = announced.filter(|_| length > body.capacity()) {
            let room = announced.min(length.saturating_mul(GROWTH).max(TRUSTED_LENGTH));
            body.reserve_exact(room.saturating_sub(body.len()));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.into())
}

/// The room that a request will probably need in all, when this much of its body has arrived.
fn likely_room(length: usize, announced: Option<usize>, is_compressed: bool, limit: usize) -> usize {
    let with_decoded = |body: usize| body.saturating_mul(if is_compressed { 1 + GROWTH } else { 1 });
    let Some(announced) = announced else {
        let mut guesses = GUESS_DIVISORS.into_iter().map(|divisor| limit / divisor);
        return guesses.find(|guess| *guess >= with_decoded(length)).unwrap_or(length.saturating_mul(2));
    };
    with_decoded(announced).saturating_add(announced / INDEX_DIVISOR)
}

/// The next frame unless it takes too long, and the time spent waiting for it.
async fn next_frame(incoming: &mut Incoming, patience: Duration) -> (Result<Next, Elapsed>, Duration) {
    // Most have arrived already, and need no clock.
    if let Poll::Ready(frame) =
        poll_fn(|context| Poll::Ready(Pin::new(&mut *incoming).poll_frame(context))).await
    {
        return (Ok(frame), Duration::ZERO);
    }
    let asked = Instant::now();
    (timeout(patience, incoming.frame()).await, asked.elapsed())
}

type Next = Option<hyper::Result<Frame<Bytes>>>;

/// The decoded size is not known beforehand, so this takes room for a guess, and starts again with
/// more if the guess was low. The wasted work is a seventh of the last try's.
async fn decompress(mut upload: Upload, encoding: Encoding, config: &Config) -> Result<Upload, Refusal> {
    let max_body = usize::try_from(config.limits.max_body.as_u64()).unwrap_or(usize::MAX);
    let received = upload.received.len();
    let mut room = received.max(1);
    loop {
        room = room.saturating_mul(GROWTH).min(max_body);
        upload.permit.hold(received + room).await;
        // The permit goes along, because the work outlasts a client that leaves.
        let decode = move || (encoding.decode(&upload.received, room), upload);
        let decoded;
        (decoded, upload) = offload_if(room > INLINE_DECODE, decode).await;
        match decoded {
            Ok(decoded) => return Ok(Upload { decoded: decoded.into(), ..upload }),
            Err(DecodeError::TooLarge) if room < max_body => {}
            Err(DecodeError::TooLarge) => return Err(too_large(config, "decompresses to")),
            Err(error) => return Err(undecodable(error)),
        }
    }
}

/// Some servers' parsers take a body with such a mark, also in UTF-16, so it must be counted.
async fn remove_byte_order_mark(mut upload: Upload) -> Upload {
    match *upload.decoded {
        [0xef, 0xbb, 0xbf, ..] => Upload { decoded: upload.decoded.slice(3..), ..upload },
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            // Two bytes of UTF-16 make at most three of UTF-8.
            let room = upload.decoded.len() / 2 * 3;
            upload.make_room_for(room).await;
            let transcode = move || {
                let mut text = Vec::with_capacity(room);
                let read = DecodeReaderBytesBuilder::new()
                    .strip_bom(true)
                    .build(&*upload.decoded)
                    .read_to_end(&mut text);
                if read.is_ok() { Upload { decoded: text.into(), ..upload } } else { upload }
            };
            offload_if(room > INLINE_DECODE, transcode).await
        }
        _ => upload,
    }
}

fn undecodable(error: DecodeError) -> Refusal {
    Refusal::new(Reason::BadBody, format!("The request body cannot be read: {error}."))
}

fn too_large(config: &Config, verb: &str) -> Refusal {
    let limit = config.limits.max_body;
    let guidance =
        format!("The request body {verb} more than {limit}. Send less, or raise `limits.max_body`.");
    Refusal::new(Reason::BodyTooLarge, guidance)
}
