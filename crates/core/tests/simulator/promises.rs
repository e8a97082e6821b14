//! What must hold after every request, whatever came before.

use bytes::Bytes;
use plimsoll_core::{
    api::json::list,
    conversation::BreakerState,
    exchange::{AttemptKind, Report},
};
use serde_json::Value;

use crate::{agent::Agent, provider::notes_mark};

/// Checks a request that the provider accepted.
pub fn check_sent(agent: &Agent, outcome: &str, sent: &Bytes) {
    let text = str::from_utf8(sent).unwrap();
    assert_eq!(outcome == "forwarded", text == agent.body(), "only an unchanged request is called forwarded");
    let body: Value = serde_json::from_str(text).unwrap();
    assert_eq!(body["unknown_field"][0], 1, "unknown fields stay");
    let messages = list(&body["messages"]);
    let calls: Vec<_> =
        messages.iter().flat_map(|message| list(&message["tool_calls"])).map(|call| &call["id"]).collect();
    let results: Vec<_> = messages.iter().filter_map(|message| message.get("tool_call_id")).collect();
    assert_eq!(calls, results, "each call has its result");
    assert_eq!(messages[0]["role"], "user");
    assert_eq!(agent.said.iter().find(|words| !text.contains(*words)), None, "the user's words survive");
    assert!(!text.contains(&notes_mark(1 - agent.tenant)), "nothing crosses between tenants");
}

/// Between two compactions, each request extends the one before, apart from its reminder.
pub fn check_cache(before: &Bytes, sent: &Bytes) {
    let before = str::from_utf8(before).unwrap();
    let end = before.rfind(r#",{"role":"user","content":"Reminder"#).unwrap_or(before.len() - "]}".len());
    assert!(sent.starts_with(&before.as_bytes()[..end]), "the prompt cache survives");
}

/// Checks the attempts in one request's reports, and returns how many succeeded.
pub fn check_attempts(reports: &[Report]) -> u32 {
    let mut successes = 0;
    for report in reports {
        if let Report::AttemptEnded { kind: AttemptKind::Summary, result, before, .. } = report {
            assert_ne!(*before, BreakerState::Open, "an open breaker allows no attempt");
            successes += u32::from(result.is_ok());
        }
    }
    successes
}
