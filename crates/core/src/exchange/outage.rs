//! Telling a provider's outage from a summariser's failure, by how clients' own requests fare.

use super::{Effects, context::Context, outgoing::LastSent};
use crate::{Time, conversation::AttemptLimits};

/// Enters a response in the tenant's accounts. An error that we recognise is no outage, and is not given here.
pub fn note_response(context: &Context, sent: &LastSent, now: Time) {
    let Context { request, accounts, .. } = context;
    match sent.status {
        200..300 => {
            accounts.allowances.accepted(request.tenant, sent.rewrite.tokens(), now);
            accounts.routes.accepted(request.keys.route, sent.rewrite.count.low, now);
        }
        400.. => accounts.routes.request_failed(request.keys.route, sent.status, now),
        _ => {}
    }
}

/// Takes the last failure off the breaker if it fell in an outage, and backs off instead.
pub fn excuse_failure(context: &mut Context, effects: &mut Effects) {
    let Context { request, accounts, state, .. } = context;
    if state.limits.breaker.last_failure.is_some()
        && let Some(outage) = accounts.routes.last_outage(request.keys.route)
        && let Some(breaker) = state.limits.breaker.excused_by(outage.status, outage.span())
    {
        accounts.routes.pause(request.summary_route(), None, outage.last);
        let place = state.limits_place(&request.transcript, None);
        let write = state.set_limits(AttemptLimits { breaker, ..state.limits }, place);
        context.save([write], effects);
    }
}
