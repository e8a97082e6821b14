//! Reads a chat request's body into memory, within the limits on size and time.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::{Instant, error::Elapsed, timeout};

use super::buffer_limit::{BufferLimit, Permit};
use super::decode::{DecodeError, Encoding};
use crate::config::Config;
use crate::offload::offload_if;
use plimsoll_core::api::{Reason, Refusal};

/// While other requests wait for room, an upload that holds some must bring `PACE_BYTES` in each
/// `PACE_PERIOD`. That is 256 kbit/s, below any link that an agent is usable on.
const PACE_PERIOD: Duration = Duration::from_secs(2);
const PACE_BYTES: usize = 64 << 10;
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
    /// The body decompressed. It is `received` if that is plain, or in an encoding that we lack.
    pub decoded: Bytes,
    /// Their room under `limits.max_buffered`.
    pub permit: Permit,
}

impl Upload {
    /// Takes room for what is built from the body too: for tiny messages that is many times its size.
    pub async fn make_room_for(&mut self, bytes: usize) {
        let is_plain = self.decoded.as_ptr() == self.received.as_ptr();
        self.permit.resize(self.received.len() + if is_plain { 0 } else { self.decoded.len() } + bytes).await;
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
    buffer_limit: &Arc<BufferLimit>,
    config: &Config,
    headers: &HeaderMap,
    incoming: &mut Incoming,
) -> Result<Upload, Refusal> {
    let mut permit = buffer_limit.permit();
    let received = receive(buffer_limit, config, incoming, &mut permit).await?;
    let upload = Upload { decoded: received.clone(), received, permit };
    match Encoding::of(headers) {
        Ok(Some(encoding)) => decompress(upload, encoding, config).await,
        _ => Ok(upload),
    }
}

/// Many clients read no response until they have written their whole request, and would see only a
/// broken pipe if we stopped reading.
pub fn discard(mut unread: Incoming) {
    if !unread.is_end_stream() {
        tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = unread.frame().await {} }));
    }
}

async fn receive(
    buffer_limit: &BufferLimit,
    config: &Config,
    incoming: &mut Incoming,
    permit: &mut Permit,
) -> Result<Bytes, Refusal> {
    let announced = incoming.size_hint().exact().and_then(|length| usize::try_from(length).ok());
    let mut body = Vec::new();
    let mut pace = Pace::default();
    while !incoming.is_end_stream() {
        let (frame, waited) = next_frame(incoming, PACE_PERIOD.min(config.timeouts.upload)).await;
        let chunk = match frame {
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(Some(Err(_))) => return Err(Refusal::new(Reason::BadBody, "The request body was cut short.")),
            Ok(None) => break,
            Err(_) => Bytes::new(),
        };
        let in_the_way = pace.lags(chunk.len(), waited) && !body.is_empty() && buffer_limit.has_waiters();
        if pace.silence >= config.timeouts.upload || (in_the_way && !incoming.is_end_stream()) {
            let guidance = "The request body stopped arriving, or came too slowly. Send it again.";
            return Err(Refusal::new(Reason::BodyTimeout, guidance));
        }

        let length = body.len() + chunk.len();
        if length as u64 > config.limits.max_body.as_u64() {
            return Err(too_large(config, "is"));
        }
        permit.resize(length).await;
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

/// Only time spent waiting for the client counts, not time spent waiting for room.
#[derive(Default)]
struct Pace {
    silence: Duration,
    period: Duration,
    bytes: usize,
}

impl Pace {
    /// Records a wait and what it brought. True if that ends a period that brought too little.
    fn lags(&mut self, bytes: usize, waited: Duration) -> bool {
        self.silence = if bytes == 0 { self.silence + waited } else { Duration::ZERO };
        self.period += waited;
        self.bytes += bytes;
        if self.period < PACE_PERIOD {
            return false;
        }
        self.period = Duration::ZERO;
        std::mem::take(&mut self.bytes) < PACE_BYTES
    }
}

/// The decoded size is not known beforehand, so this takes room for a guess, and starts again with
/// more if the guess was low. The wasted work is a seventh of the last try's.
async fn decompress(mut upload: Upload, encoding: Encoding, config: &Config) -> Result<Upload, Refusal> {
    let max_body = usize::try_from(config.limits.max_body.as_u64()).unwrap_or(usize::MAX);
    let received = upload.received.len();
    let mut room = received.max(1);
    loop {
        room = room.saturating_mul(GROWTH).min(max_body);
        upload.permit.resize(received + room).await;
        // The permit goes along, because the work outlasts a client that leaves.
        let decode = move || (encoding.decode(&upload.received, room), upload);
        let decoded;
        (decoded, upload) = offload_if(room > INLINE_DECODE, decode).await;
        match decoded {
            Ok(decoded) => {
                upload.permit.resize(received + decoded.len()).await;
                return Ok(Upload { decoded: decoded.into(), ..upload });
            }
            Err(DecodeError::TooLarge) if room < max_body => {}
            Err(DecodeError::TooLarge) => return Err(too_large(config, "decompresses to")),
            Err(error) => return Err(undecodable(error)),
        }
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
