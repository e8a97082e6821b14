//! Whether a request is sent as it is, compacted, signalled or refused.

use super::{
    Candidate, Choice, Decision, DecisionInput,
    compaction::{make_room_for_client, plan_compaction},
};
use crate::{
    api::Reason,
    conversation::BreakerState,
    settings::{Mode, Strategy},
};

/// `observe` decides as `compact` does.
pub fn decide(input: &DecisionInput) -> Decision {
    let request = input.request;
    let decision = by_input_size(input);
    // `reject` may not lower the output cap, so it refuses what the provider would.
    if request.settings.mode == Mode::Reject
        && let Choice::Send { candidate, .. } = &decision.choice
        && request
            .options
            .output_cap
            .is_some_and(|cap| input.limit.rules_out_output(candidate.rewrite.count, cap))
    {
        let is_final = request.compacts_when_refused() && !request.client.quirks().lowers_output_cap;
        return Decision { choice: Choice::Refuse { reason: Reason::TooLong, is_final }, ..decision };
    }
    decision
}

fn by_input_size(input: &DecisionInput) -> Decision {
    let DecisionInput { request, ladder, current, .. } = input;
    let mode = request.settings.mode;
    let start = Candidate::new((*current).clone());
    if !input.is_over(current) {
        if input.outgrew_checkpoint() {
            return input.send(Candidate::new(ladder.uncompacted(&current.checkpoint)));
        }
        return input.send(start);
    }
    let Some(cut) = ladder.cut(&current.checkpoint) else {
        return input.send_or_refuse(start, Reason::TooLong);
    };
    if mode == Mode::Reject {
        return input.send_or_refuse(start, Reason::TooLong);
    }
    if request.own_compaction {
        return make_room_for_client(input, start);
    }
    // Where our estimate may be wrong, the provider judges a prompt that may be a one-off.
    if !input.running && !input.limit.rules_out(current.count) {
        return input.send(start);
    }
    let client_compacts = request.signal.is_some() && mode == Mode::Signal;
    let signal_due =
        (client_compacts || input.client_history_is_too_large()) && input.breaker() != BreakerState::Open;
    if signal_due && input.may_signal() && ladder.has_old_rounds() {
        return input.choose(Choice::Signal(None));
    }
    if !request.rewritable || start.tokens() <= ladder.sizes.threshold {
        return input.send_or_refuse(start, Reason::TooLong);
    }
    let writes_summaries =
        request.settings.compaction.strategy != Strategy::Prune && !client_compacts && !request.subscription;
    let mut decision = plan_compaction(input, start, cut, writes_summaries);
    if client_compacts {
        decision.hold = decision.hold.or(input.signal_hold());
    }
    decision
}
