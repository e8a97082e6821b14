//! From a response to the failure in it.

use super::{
    envelope::statements,
    event,
    kind::{Failure, Overflow},
    meaning::judge,
};

/// Whether an error with this status can be one of ours to act on. Gateways and local servers put 424,
/// 429 or a server error around an overflow. Errors of access, payment, routing and time hold none.
pub fn may_have(status: u16) -> bool {
    matches!(status, 400 | 413 | 422 | 424 | 429 | 500 | 502 | 503)
}

/// Reads an error response's body, or an event of a response that began with status 200.
pub fn recognise(status: u16, body: &[u8]) -> Option<Failure> {
    read(status, body).map(|(failure, _)| failure)
}

/// The failure, and the statements that it was found in.
pub(super) fn read(status: u16, body: &[u8]) -> Option<(Failure, Vec<String>)> {
    let statements = if status == 200 {
        let event = event::parse(body)?;
        if event::stops_at_window(&event) {
            return Some((Failure::Overflow(Overflow::default()), Vec::new()));
        }
        statements(format!(r#"{{"error":{}}}"#, event::error(&event)?).as_bytes())
    } else {
        may_have(status).then(|| statements(body))?
    };
    Some((judge(status, &statements)?, statements))
}
