use serde_json::json;
use strum::IntoEnumIterator;

use super::*;
use crate::{
    Tokens,
    api::{Api, Excess, Reason, Refusal},
};

const TOO_LONG: &str = "prompt is too long: 900 tokens > 800 maximum";

struct Case {
    expected: Option<Failure>,
    status: u16,
    body: &'static str,
}

fn corpus() -> Vec<Case> {
    let case = |line: &'static str| {
        let [label, status, _source, body] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let label: Vec<&str> = label.split(' ').collect();
        let number = |index: usize| label[index].parse().ok();
        let expected = match label[0] {
            "overflow" => overflow(number(1), number(2), label.ends_with(&["+"])),
            "bytes" => Some(Failure::TooLarge { max_bytes: number(1) }),
            "images" => Some(Failure::TooManyImages { max: number(1) }),
            "thinking" => Some(Failure::BoundThinking),
            "none" => None,
            other => panic!("{other}"),
        };
        Case { expected, status: status.parse().unwrap(), body: body.strip_prefix("(empty)").unwrap_or(body) }
    };
    include_str!("corpus.tsv").lines().filter(|line| !line.starts_with('#')).map(case).collect()
}

fn overflow(input: Option<u64>, limit: Option<u64>, with_output: bool) -> Option<Failure> {
    Some(Failure::Overflow(Overflow { input: input.map(Tokens), limit: limit.map(Tokens), with_output }))
}

fn error(message: &str) -> String {
    json!({"error": {"message": message}}).to_string()
}

/// Checks each case of the corpus in each of the forms that `forms` gives it.
fn check(forms: impl Fn(&Case) -> Vec<(u16, String)>) {
    let mut wrong = Vec::new();
    for case in corpus() {
        wrong.extend(forms(&case).into_iter().find_map(|(status, body)| {
            let found = recognise(status, body.as_bytes());
            (found != case.expected).then(|| format!("{status} {body}\n  {found:?}, not {:?}", case.expected))
        }));
    }
    assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn each_error_of_the_corpus_gives_its_kind_and_the_numbers_that_it_truly_states() {
    check(|case| vec![(case.status, case.body.to_owned())]);
}

#[test]
fn an_envelope_or_a_gateway_changes_nothing() {
    check(|case| {
        let inner = json!({"error": {"code": 400, "message": case.body}});
        let indented = format!("{inner:#}");
        let repr = |text: &str| text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n");
        let ascii: String = error(case.body)
            .chars()
            .map(|next| if next.is_ascii() { next.into() } else { format!("\\u{:04x}", next as u32) })
            .collect();
        let forms = [
            ascii,
            json!({"detail": case.body}).to_string(),
            json!([inner]).to_string(),
            json!({"error": {"message": "Provider returned error", "metadata": {"raw": inner.to_string()}}})
                .to_string(),
            error(&format!(
                "litellm.BadRequestError: VertexAIException - {indented}\nReceived Model Group=gemini-2.5-pro\nAvailable Model Group Fallbacks=None"
            )),
            error(&format!("VertexAIException BadRequestError - b'{}'", repr(&indented))),
            error(&format!(
                "Error code: 400 - {{'error': {{'message': '{}', 'param': None}}}}",
                repr(case.body)
            )),
            error(&error(&error(case.body))),
            format!("event: error\ndata: {inner}\n\n"),
        ];
        forms.map(|body| (case.status, body)).into_iter().filter(|(status, _)| *status != 200).collect()
    });
}

#[test]
fn a_failure_is_found_under_any_status_and_in_a_stream() {
    check(|case| {
        let statuses: &[u16] = match case.expected {
            Some(_) => &[200, 400, 413, 422, 429, 500, 502, 503],
            None => &[200, 400, 429, 500],
        };
        statuses.iter().map(|status| (*status, error(case.body))).collect()
    });
}

#[test]
fn a_bare_413_is_about_bytes_unless_it_names_something_else() {
    for body in ["", "<html>nginx</html>", r#"{"message":"failed to parse request"}"#] {
        assert_eq!(recognise(413, body.as_bytes()), Some(Failure::TooLarge { max_bytes: None }), "{body}");
        assert_eq!(recognise(400, body.as_bytes()), None, "{body}");
    }
    for message in ["image exceeds 5 MB maximum", "Over your quota", "max_tokens: 9000 > 8000 output tokens"]
    {
        assert_eq!(recognise(413, error(message).as_bytes()), None, "{message}");
    }
}

#[test]
fn errors_of_access_and_payment_are_not_read() {
    for status in [401, 402, 403, 404, 504] {
        assert_eq!((may_have(status), recognise(status, TOO_LONG.as_bytes())), (false, None));
    }
}

#[test]
fn our_own_overflow_is_recognised_in_each_api_and_no_other_refusal_is() {
    let guidance =
        "this request has about 950 tokens, and the limit is 700. The last attempt hit a rate limit.";
    for api in Api::iter() {
        let of = |refusal: &Refusal| {
            recognise(refusal.status, api.dialect().error_body(refusal).to_string().as_bytes())
        };
        for (input, output) in [(900, None), (700, Some(Tokens(200)))] {
            let excess = Some(Excess { input: Tokens(input), maximum: Tokens(800), output });
            let found = of(&Refusal { excess, ..Refusal::new(Reason::TooLong, guidance) });
            let Some(Failure::Overflow(found)) = found else { panic!("{api:?}: {found:?}") };
            assert_eq!(found.limit, Some(Tokens(800)), "{api:?}");
            assert!(found.input.is_none_or(|found| found == Tokens(input)), "{api:?}: {found:?}");
            assert!(found.with_output || output.is_none(), "{api:?}");
        }
        for reason in Reason::iter() {
            let expected = (reason == Reason::BodyTooLarge).then_some(Failure::TooLarge { max_bytes: None });
            assert_eq!(of(&Refusal::new(reason, guidance)), expected, "{api:?} {reason:?}");
        }
    }
}

#[test]
fn a_200_holds_a_failure_only_in_an_error_or_in_a_stop_with_no_output() {
    let filter = regex::bytes::Regex::new(&format!("(?-u){FAILURE_EVENT}")).unwrap();
    let (full, stated) = ("model_context_window_exceeded", overflow(Some(900), Some(800), false));
    let unstated = overflow(None, None, false);
    let call = json!({"type": "tool_use", "input": {"error": {"message": TOO_LONG}}});
    for (event, expected) in [
        (json!({"type": "error", "code": null, "message": TOO_LONG}), stated),
        (json!([{"error": {"message": TOO_LONG}}]), stated),
        (json!({"response": {"instructions": "Mind the quota.", "error": {"message": TOO_LONG}}}), stated),
        (json!({"choices": [{"error": {"message": TOO_LONG}}]}), stated),
        (json!({"base_resp": {"status_msg": TOO_LONG}}), stated),
        (json!({"choices": [{"message": {"content": ""}, "finish_reason": full}]}), unstated),
        (json!({"choices": [{"delta": {}, "finish_reason": full}]}), unstated),
        (json!({"content": [], "stop_reason": full}), unstated),
        (json!({"delta": {"stop_reason": full}, "usage": {"output_tokens": 0}}), unstated),
        (json!({"output": {"message": {"content": []}}, "stopReason": full}), unstated),
        (json!({"choices": [{"message": {"content": "Hi"}, "finish_reason": full}]}), None),
        (json!({"choices": [{"message": {"tool_calls": [{}]}, "finish_reason": full}]}), None),
        (json!({"content": [{"type": "text", "text": "Hi"}], "stop_reason": full}), None),
        (json!({"delta": {"stop_reason": full}, "usage": {"output_tokens": 500}}), None),
        (json!({"choices": [{"delta": {}, "finish_reason": "length"}]}), None),
        (json!({"message": {"content": error(TOO_LONG)}, "error": null}), None),
        (json!({"content": [call]}), None),
    ] {
        for body in [event.to_string(), format!("{event:#}")] {
            assert_eq!(recognise(200, body.as_bytes()), expected, "{body}");
            assert_eq!(is_window_stop(body.as_bytes()), expected == unstated, "{body}");
            assert!(expected.is_none() || filter.is_match(body.as_bytes()), "{body}");
        }
    }
    let text = json!({"delta": {"text": error(full)}, "error": null});
    assert!(!filter.is_match(text.to_string().as_bytes()));
}

#[test]
fn the_request_shows_an_echo_that_the_wording_does_not() {
    for (message, request) in [
        (format!("What is {TOO_LONG}?"), json!({TOO_LONG: 1})),
        (format!("Bad setting {TOO_LONG}"), json!({"service_tier": TOO_LONG})),
        (format!("Bad setting {TOO_LONG}"), json!({"input": [{"role": TOO_LONG}]})),
        (format!("Bad setting {TOO_LONG}"), json!({"messages": [{"content": [{TOO_LONG: 1}]}]})),
        (format!("Bad message: '{TOO_LONG}'"), json!({"messages": [{"content": TOO_LONG}]})),
        (format!("Bad setting {}", error(TOO_LONG)), json!({error(TOO_LONG): 1})),
        ("Bad setting context_length_exceeded".into(), json!({"context_length_exceeded": 1})),
    ] {
        let body = error(&message);
        assert!(recognise_for(400, body.as_bytes(), b"{}").is_some(), "{message}");
        assert_eq!(recognise_for(400, body.as_bytes(), request.to_string().as_bytes()), None, "{request}");
    }
}

#[test]
fn a_conversation_about_an_overflow_still_has_its_own_recognised() {
    for case in corpus().iter().filter(|case| case.expected.is_some()) {
        let said = case.body;
        let request = json!({
            "max_tokens": 100,
            "system": said,
            "tools": [{"description": said, "input_schema": {"enum": ["context_length_exceeded"]}}],
            "messages": [
                {"content": said},
                {"content": [{"text": said}, {"input": {said: said}}, {"content": said}]},
            ],
            "input": [{"output": said}, {"arguments": said}],
            "contents": [{"parts": [{"functionResponse": {"response": {"error": said}}}]}],
        });
        let found = recognise_for(case.status, said.as_bytes(), request.to_string().as_bytes());
        assert_eq!(found, case.expected, "{said}");
    }
}

#[test]
fn a_body_that_is_huge_deep_or_cut_short_is_still_read() {
    let long = json!({"error": {"message": TOO_LONG, "request": "x".repeat(8 << 20)}}).to_string();
    assert_eq!(recognise(400, long.as_bytes()), overflow(Some(900), Some(800), false));
    for unit in ["{\"", "{\\\"", "{\"error\":", "{\"error\":\"", " '", "b'{'", "\\", "1 > ", "入", "{'a':1}"]
    {
        assert_eq!(recognise(400, unit.repeat(100_000).as_bytes()), None, "{unit}");
    }
    let body = error(&error("输入 prompt is too long: 900 tokens > 8000 maximum").replace("900", "9000"));
    for end in 0..body.len() {
        if let Some(Failure::Overflow(found)) = recognise(400, &body.as_bytes()[..end]) {
            assert!(found.limit.is_none_or(|limit| limit == Tokens(8000)), "{end}: {found:?}");
        }
    }
}
