//! Whether a request is sent as it is, compacted, signalled or refused.

use super::{Candidate, Choice, Decision, DecisionInput, LadderStep, compaction::plan_compaction, steps};
use crate::{api::Reason, conversation::BreakerState, settings::Mode};

/// `observe` decides as `compact` does.
pub fn decide(input: &DecisionInput) -> Decision {
    let DecisionInput { request, ladder, current, .. } = input;
    let mut start = Candidate::new((*current).clone());
    if request.settings.mode == Mode::Reject {
        return send_unchanged(input, start);
    }
    if input.is_quick() {
        return input.send(start);
    }
    if !request.transcript.has_answer() {
        return input.send_or_refuse(start, Reason::TooLong);
    }
    if request.rewritable && current.exceeds(&request.transcript, input.body_limit) {
        start = start.then(LadderStep::RemoveMedia, ladder.without_old_media(current, input.body_limit));
    }
    if request.own_compaction {
        // This request is the client's way out, so nothing but the limit holds it back.
        let candidate = if request.rewritable {
            steps::make_fit(input, start, request.may_remove_rounds())
        } else {
            start
        };
        return input.send_or_refuse(candidate, Reason::TooLong);
    }
    if !input.is_over(&start.rewrite) {
        return input.send(if input.cache_expired && request.rewritable {
            steps::pruned_for_free(input, start)
        } else {
            start
        });
    }
    // Where our estimate may be wrong, the provider judges a prompt that may be a one-off.
    if !input.running && !input.limit.rules_out(start.rewrite.count) {
        return input.send(start);
    }
    let client_compacts = request.signal.is_some() && request.settings.mode == Mode::Signal;
    let signal_due =
        (client_compacts || input.client_history_is_too_large()) && input.breaker() != BreakerState::Open;
    if signal_due && input.may_signal() && ladder.has_old_rounds() {
        return input.choose(Choice::Signal(None));
    }
    if !request.rewritable || start.tokens() <= ladder.sizes.threshold {
        return input.send_or_refuse(start, Reason::TooLong);
    }
    plan_compaction(input, start, client_compacts)
}

/// `reject` may not lower the output cap, so it also refuses what the provider would refuse for that.
fn send_unchanged(input: &DecisionInput, start: Candidate) -> Decision {
    let request = input.request;
    let count = start.rewrite.count;
    if !input.limit.rules_out(count)
        && request.options.output_cap.is_some_and(|cap| input.limit.rules_out_output(count, cap))
    {
        let is_final = request.compacts_when_refused() && !request.client.quirks().lowers_output_cap;
        return input.choose(Choice::Refuse { reason: Reason::TooLong, is_final });
    }
    input.send_or_refuse(start, Reason::TooLong)
}
