//! A response body that passes through unchanged while we read its usage and errors.

use std::{
    collections::VecDeque,
    pin::Pin,
    sync::LazyLock,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http::{header::CONTENT_TYPE, response::Parts};
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use memchr::memmem::Finder;
use regex::bytes::Regex;
use strum::IntoEnumIterator;

use super::learner::Learner;
use crate::{
    api::{
        self, Api,
        events::{Events, Framing},
        failure::{self, Failure},
    },
    policy::Lessons,
    proxy::{
        decode::{Decoder, Encoding},
        upstream::{UpstreamBody, UpstreamError},
    },
};

/// An overflow follows a stream's opening events at once, so this is only a bound.
const MAX_HOLD: Duration = Duration::from_secs(2);
/// The opening events echo the request's instructions and tools, twice.
const MAX_HELD_BYTES: usize = 2 << 20;
/// What one compressed chunk may inflate to.
const MAX_INFLATED: usize = 16 << 20;
/// Inside a JSON string a quote is escaped, so the model's own words cannot match this.
const ERROR_EVENT: &str = r#""error": ?[{"]|"type": ?"error""#;

pub struct Watched {
    body: UpstreamBody,
    /// What was read before the response was released.
    held: VecDeque<Result<Frame<Bytes>, UpstreamError>>,
    /// None when the response cannot be read, or has ended.
    reader: Option<EventReader>,
    observer: Observer,
    ended: bool,
}

struct Observer {
    learner: Learner,
    status: u16,
    /// An error may still come that the client need not see.
    holding: bool,
    /// The error came before any output, so nothing has been billed.
    refused: bool,
    /// The latest event of this chunk that may revise the usage.
    revision: Vec<u8>,
}

/// Undoes a response's compression and framing.
pub struct EventReader {
    decoder: Option<Decoder>,
    events: Events,
}

impl EventReader {
    pub fn new(head: &Parts, framing: Framing) -> Option<Self> {
        let encoding = Encoding::of(&head.headers).ok()?;
        let decoder = encoding.map(|encoding| Decoder::new(encoding, MAX_INFLATED)).transpose().ok()?;
        Some(Self { decoder, events: Events::all(framing) })
    }

    pub fn framing(head: &Parts) -> Option<Framing> {
        // An error is one document, whatever its type says.
        let declared = || Framing::of(head.headers.get(CONTENT_TYPE)?.to_str().ok()?);
        if head.status.is_success() { declared() } else { Some(Framing::Whole) }
    }

    /// None if the response cannot be read any further.
    pub fn push(&mut self, chunk: &[u8], is_last: bool, on_event: &mut dyn FnMut(&[u8])) -> Option<()> {
        let chunk = match &mut self.decoder {
            Some(decoder) if !chunk.is_empty() => decoder.push(chunk).ok()?,
            _ => chunk,
        };
        if is_last {
            self.events.finish(chunk, on_event);
        } else {
            self.events.push(chunk, on_event);
        }
        Some(())
    }
}

impl Watched {
    pub fn new(head: &Parts, body: UpstreamBody, learner: Learner, hold_opening: bool) -> Self {
        let status = head.status.as_u16();
        // Some servers stream without saying so.
        let framing = EventReader::framing(head)
            .or((!head.headers.contains_key(CONTENT_TYPE)).then_some(Framing::Lines));
        let holding = if status == 200 {
            hold_opening && framing == Some(Framing::Lines)
        } else {
            failure::may_have(status)
        };
        let reader =
            framing.filter(|_| status == 200 || holding).and_then(|framing| EventReader::new(head, framing));
        let observer = Observer {
            learner,
            status,
            holding: holding && reader.is_some(),
            refused: false,
            revision: Vec::new(),
        };
        let mut watched = Self { body, held: VecDeque::new(), reader, observer, ended: false };
        watched.narrow();
        watched
    }

    pub fn is_holding(&self) -> bool {
        self.observer.holding
    }

    /// Reads on until it is clear whether the provider has refused the request. If the response breaks
    /// off before that, the client has seen nothing and can still be told so.
    pub async fn hold(&mut self) -> Result<(), UpstreamError> {
        let read = async {
            let mut size = 0;
            while self.observer.holding && !self.ended && size < MAX_HELD_BYTES {
                let frame = self.body.frame().await;
                size += self.observe(frame.as_ref());
                self.held.extend(frame);
            }
        };
        let _ = tokio::time::timeout(MAX_HOLD, read).await;
        self.observer.holding = false;
        self.narrow();
        self.held.back().and_then(|last| last.as_ref().err().cloned()).map_or(Ok(()), Err)
    }

    /// The error, if the request may be sent again because of it.
    pub fn failure(&self) -> Option<(Failure, Lessons)> {
        let Observer { learner, refused, .. } = &self.observer;
        Some((learner.failure.filter(|_| *refused)?, learner.lessons()))
    }

    pub fn retried(mut self) {
        self.observer.learner.retried = true;
    }

    /// Once nothing is held, only the events with usage or an error are read.
    fn narrow(&mut self) {
        static FILTERS: LazyLock<Vec<(Api, Regex)>> = LazyLock::new(|| {
            let filter =
                |api: Api| Regex::new(&format!("(?-u){}|{ERROR_EVENT}", api.dialect().usage_marker()));
            Api::iter().filter_map(|api| Some((api, filter(api).ok()?))).collect()
        });
        let filter = FILTERS.iter().find(|(api, _)| *api == self.observer.learner.api);
        if let (Some(reader), Some((_, filter)), false) = (&mut self.reader, filter, self.observer.holding) {
            reader.events.narrow(filter);
        }
    }

    /// Returns the frame's size.
    fn observe(&mut self, frame: Option<&Result<Frame<Bytes>, UpstreamError>>) -> usize {
        let chunk = frame.and_then(|frame| frame.as_ref().ok()?.data_ref()).map_or(&[][..], Bytes::as_ref);
        self.ended = !matches!(frame, Some(Ok(_))) || self.body.is_end_stream();
        let read = self
            .reader
            .as_mut()
            // What broke off is no event: an error's last number may be cut short.
            .filter(|_| !matches!(frame, Some(Err(_))))
            .and_then(|reader| reader.push(chunk, self.ended, &mut |event| self.observer.read(event)));
        self.observer.end_chunk();
        if read.is_none() || self.ended {
            (self.reader, self.observer.holding) = (None, false);
        }
        chunk.len()
    }
}

impl Observer {
    fn read(&mut self, event: &[u8]) {
        if self.holding && self.status == 200 && api::is_opening_event(event) {
            return;
        }
        let is_first = std::mem::take(&mut self.holding);
        let is_error = self.status != 200 || is_error_event(event);
        match is_error.then(|| failure::recognise(self.status, event)).flatten() {
            Some(failure) => {
                self.refused |= is_first;
                self.learner.failed(failure);
            }
            // Some providers repeat the usage in every event, and of a burst only the last matters.
            None if self.learner.has_usage() => event.clone_into(&mut self.revision),
            None => self.learner.read_usage(event),
        }
    }

    fn end_chunk(&mut self) {
        if !self.revision.is_empty() {
            self.learner.read_usage(&self.revision);
            self.revision.clear();
        }
    }
}

fn is_error_event(event: &[u8]) -> bool {
    // The pattern alone would stop at every quote.
    static WORD: LazyLock<Finder> = LazyLock::new(|| Finder::new("error"));
    static PATTERN: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(&format!("(?-u){ERROR_EVENT}")).ok());
    WORD.find(event).is_some() && PATTERN.as_ref().is_some_and(|pattern| pattern.is_match(event))
}

impl Body for Watched {
    type Data = Bytes;
    type Error = UpstreamError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, UpstreamError>>> {
        if !self.held.is_empty() || self.ended {
            return Poll::Ready(self.held.pop_front());
        }
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        self.observe(frame.as_ref());
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_empty() && (self.ended || self.body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        let held: usize =
            self.held.iter().filter_map(|frame| Some(frame.as_ref().ok()?.data_ref()?.len())).sum();
        self.body
            .size_hint()
            .exact()
            .map_or_else(SizeHint::default, |rest| SizeHint::with_exact(rest + held as u64))
    }
}
