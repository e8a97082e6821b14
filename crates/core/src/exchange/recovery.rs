//! What a provider's error teaches, and whether the request is worth sending again.

use super::{Effects, ProviderError, context::Context, outgoing::LastSent};
use crate::{
    Time,
    api::failure::{self, Failure},
    conversation::Lesson,
    settings::Mode,
};

pub enum Recovery {
    /// The error only repeats the request's own words, or cannot be about this request.
    NoFailure,
    Relay,
    /// Decide again with what has been learned.
    Decide,
    /// Send the same request again, to see whether the error repeats.
    Resend,
}

/// This may parse the request. `is_repeated` says that the same error has been doubted once.
pub fn recover(
    context: &mut Context,
    mut error: ProviderError,
    sent: &LastSent,
    is_repeated: bool,
    now: Time,
    effects: &mut Effects,
) -> Recovery {
    let request = context.request.clone();
    let transcript = &request.transcript;
    if failure::recognise_for(sent.status, &error.text, transcript.body()).is_none() {
        return Recovery::NoFailure;
    }
    let observes = request.settings.mode == Mode::Observe;
    let (mut bytes, mut images) = context.state.seen.feedback.body.unwrap_or_default();
    let media = sent.rewrite.media(transcript);
    // A stated limit that the request kept to counts something else, such as pages.
    let below =
        |stated: Option<u64>, size: u64| Some(stated.filter(|stated| *stated < size).unwrap_or(size * 3 / 4));
    match error.failure {
        Failure::Overflow(overflow) => {
            return match error.recorder.overflowed(overflow, is_repeated, now, &mut effects.writes) {
                Lesson::Implausible => Recovery::NoFailure,
                _ if observes => Recovery::Relay,
                Lesson::Doubtful => Recovery::Resend,
                Lesson::Learned(_) => {
                    context.accounts.routes.forget_accepted(request.keys.route);
                    context.overflowed = true;
                    context.state.seen.feedback = error.recorder.feedback();
                    Recovery::Decide
                }
            };
        }
        _ if !request.may_change() => return Recovery::Relay,
        Failure::BoundThinking => context.strip_thinking(now, effects),
        _ if media == 0 => return Recovery::Relay,
        Failure::TooLarge { max_bytes } => bytes = below(max_bytes, sent.rewrite.bytes(transcript)),
        Failure::TooManyImages { max } => images = below(max, media),
    }
    context.state.seen.feedback.body = bytes.or(images).and(Some((bytes, images)));
    Recovery::Decide
}
