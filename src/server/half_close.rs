//! Tells an HTTP/1 client that has only finished sending from one that has left.
//!
//! Both end their stream alike. But a write to one that has left draws a reset, and the next write
//! fails. Every response starts with the same bytes, so those can be written early, one at a time.

use std::io::{ErrorKind, IoSlice, Result};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

const OPENING: &[u8] = b"HTTP/1.";
/// The pause after each of those bytes but the last, in milliseconds.
const PAUSES: [u64; 6] = [5, 25, 125, 625, 3_000, 15_000];
/// Once a response has begun we have no bytes of our own to write. A client that ends its stream
/// that late has nearly always left, so it is kept only if the response shows otherwise in this time.
const LATE_END: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub enum Phase {
    /// HTTP/2, a tunnel, or no request yet.
    Unwatched,
    Awaiting,
    Answering,
}

/// A connection's phase, which its service sets.
#[derive(Clone, Default)]
pub struct SharedPhase(Arc<AtomicU8>);

impl SharedPhase {
    pub fn set(&self, phase: Phase) {
        self.0.store(phase as u8, Relaxed);
    }

    fn is(&self, phase: Phase) -> bool {
        self.0.load(Relaxed) == phase as u8
    }
}

/// With `half_close`, hyper does not read while it answers. It flushes whenever it is polled, so
/// the watching is done there, and a flush fails once the client has left.
pub struct HalfClose<S> {
    stream: S,
    phase: SharedPhase,
    /// hyper is waiting to read, and will itself see the stream's end.
    is_read: bool,
    /// A byte that the watching read, and hyper has not.
    read_ahead: Option<u8>,
    ended: Option<Ended>,
}

struct Ended {
    timer: Pin<Box<Sleep>>,
    /// How much of `OPENING` has been written ahead of hyper.
    written_ahead: usize,
    /// Our writes and hyper's since the stream's end. A second one succeeds only if the client is there.
    writes: usize,
}

impl<S: AsyncRead + AsyncWrite + Unpin> HalfClose<S> {
    pub fn new(stream: S, phase: SharedPhase) -> Self {
        Self { stream, phase, is_read: false, read_ahead: None, ended: None }
    }

    /// It is ready only with an error, or when there is no more to watch for.
    fn watch(&mut self, context: &mut Context) -> Poll<Result<()>> {
        if self.phase.is(Phase::Unwatched) || self.is_read || self.read_ahead.is_some() {
            return Poll::Ready(Ok(()));
        }
        let is_awaiting = self.phase.is(Phase::Awaiting);
        let ended = match &mut self.ended {
            Some(ended) => ended,
            None => {
                let mut byte = [0];
                let mut into = ReadBuf::new(&mut byte);
                // TLS makes an error of an end that comes with no notice.
                match ready!(Pin::new(&mut self.stream).poll_read(context, &mut into)) {
                    Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Poll::Ready(Err(error)),
                    _ => self.read_ahead = into.filled().first().copied(),
                }
                if self.read_ahead.is_some() {
                    return Poll::Ready(Ok(()));
                }
                let timer = Box::pin(sleep(if is_awaiting { Duration::ZERO } else { LATE_END }));
                let writes = if is_awaiting { 2 } else { 0 };
                self.ended.insert(Ended { timer, written_ahead: 0, writes })
            }
        };
        while is_awaiting && let Some(byte) = OPENING.get(ended.written_ahead..=ended.written_ahead) {
            ready!(ended.timer.as_mut().poll(context));
            ready!(Pin::new(&mut self.stream).poll_write(context, byte))?;
            let pause = PAUSES.get(ended.written_ahead).copied().unwrap_or(0);
            ended.timer.set(sleep(Duration::from_millis(pause)));
            ended.written_ahead += 1;
        }
        if ended.writes < 2 {
            ready!(ended.timer.as_mut().poll(context));
            return Poll::Ready(Err(ErrorKind::ConnectionAborted.into()));
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for HalfClose<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, into: &mut ReadBuf) -> Poll<Result<()>> {
        let ahead = self.read_ahead.take_if(|_| into.remaining() > 0);
        into.put_slice(ahead.as_slice());
        let read = Pin::new(&mut self.stream).poll_read(context, into);
        self.is_read = read.is_pending() && ahead.is_none();
        if read.is_pending() && ahead.is_some() { Poll::Ready(Ok(())) } else { read }
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for HalfClose<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<Result<usize>> {
        let Self { stream, ended, .. } = self.get_mut();
        let Some(ended) = ended else { return Pin::new(stream).poll_write_vectored(context, slices) };
        // A response's head is one slice, so it holds all that was written ahead.
        if ended.written_ahead > 0 {
            return Poll::Ready(Ok(std::mem::take(&mut ended.written_ahead)));
        }
        let written = ready!(Pin::new(stream).poll_write_vectored(context, slices));
        ended.writes = ended.writes.saturating_add(1);
        Poll::Ready(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<()>> {
        let _ = self.watch(context)?;
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
