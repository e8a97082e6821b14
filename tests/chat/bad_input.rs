//! Requests past a limit, and extreme ones within it. `tests/soak` sends them at full size.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::{support::mock::Encoding, support::*, *};

const DEPTH: usize = 500_000;

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

fn saying(rig: &Rig, api: Api, text: &str) -> Agent {
    let mut agent = rig.agent(api);
    agent.user(text);
    agent
}

/// For what a `Value` cannot hold: the agent's request, with raw JSON in place of `mark`.
fn with_raw(agent: &Agent, mark: &str, raw: &str) -> Request {
    Request { body: agent.body().replace(mark, raw).into(), ..agent.request() }
}

/// Asserts a refusal in the API's envelope, while a small request is served beside it.
async fn assert_refused(rig: &Rig, api: Api, request: Request, reason: &str) {
    let (chats, other) = (rig.mock.stats().chats, saying(rig, api, "Hello."));
    let (response, served) = tokio::join!(request.send(), other.send());
    served.expect("forwarded");
    let envelope = response.refused(reason).json();
    let (message, kind) = match api {
        Api::Chat | Api::Responses => ("/error/message", "/error/code"),
        Api::Anthropic => ("/error/message", "/error/type"),
        Api::Gemini => ("/error/message", "/error/status"),
        Api::Ollama => ("/error", "/error"),
        Api::Converse => ("/message", "/__type"),
    };
    let text = |at| envelope.pointer(at).and_then(Value::as_str).unwrap_or_default();
    assert!(text(message).contains("Plimsoll: ") && !text(kind).is_empty(), "{api:?} {envelope}");
    assert_eq!(rig.mock.stats().chats, chats + 1);
}

#[tokio::test]
async fn a_million_of_one_character_is_too_long() {
    let rig = Rig::start(1_500, "").await;
    for api in Api::ALL {
        let agent = saying(&rig, api, "RUN");
        for character in ["a", " ", "\\n", "7", "語"] {
            assert_refused(&rig, api, with_raw(&agent, "RUN", &character.repeat(1_000_000)), "too_long")
                .await;
        }
    }
}

#[tokio::test]
async fn deep_nesting_is_refused_in_an_item_a_field_and_at_the_top() {
    let (rig, deep) = (Rig::start(LIMIT, "").await, nested(DEPTH));
    for api in Api::ALL {
        let in_field = |name| saying(&rig, api, "Hello.").field(name, json!("DEEP"));
        for agent in [saying(&rig, api, "DEEP"), in_field("tools"), in_field("unknown")] {
            assert_refused(&rig, api, with_raw(&agent, "\"DEEP\"", &deep), "body_too_complex").await;
        }
        let at_top = Request { body: deep.clone().into(), ..rig.agent(api).request() };
        assert_refused(&rig, api, at_top, "body_too_complex").await;
    }
}

#[tokio::test]
async fn a_call_with_deep_nesting_in_its_string_of_arguments_leaves_with_its_round() {
    let rig = Rig::start(LIMIT, "").await;
    for api in [Api::Chat, Api::Responses] {
        let mut agent = saying(&rig, api, "Read it.");
        agent.round_with_id("call_deep", "", "DEEP", "ok");
        let request = |agent: &Agent| with_raw(agent, r#"\"DEEP\""#, &nested(DEPTH));
        request(&agent).send().await.expect("compacted");

        agent.round("", "next.rs", "ok");
        request(&agent).send().await.ok();
        let sent = rig.mock.last(Kind::Chat);
        assert!(sent.text().contains("next.rs") && !sent.text().contains("call_deep"), "{api:?}");
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn four_hundred_thousand_messages_are_refused() {
    let rig = Rig::start(LIMIT, "").await;
    for api in Api::ALL {
        let mut agent = rig.agent(api);
        agent.push(json!({"role": "MANY"}));
        let request = with_raw(&agent, r#"{"role":"MANY"}"#, &["{}"; 400_000].join(","));
        assert_refused(&rig, api, request, "body_too_complex").await;
    }
}

#[tokio::test]
async fn the_blocks_of_system_messages_count_towards_their_limit() {
    let rig = Rig::start(LIMIT, "").await;
    let mut agent = rig.agent(Api::Chat);
    (0..2).for_each(|_| agent.push(json!({"role": "system", "content": vec![""; 130_000]})));
    assert_refused(&rig, Api::Chat, agent.request(), "body_too_complex").await;
}

#[tokio::test]
async fn a_body_that_is_too_large_or_inflates_to_a_gibibyte_is_refused_in_each_apis_shape() {
    let rig = Rig::start(LIMIT, "limits.max_body = '1MiB'").await;
    let bomb = Encoding::Zstd.encode(&vec![b' '; 1 << 20]).repeat(1024);
    for api in Api::ALL {
        let with = |body: Vec<u8>| Request { body: body.into(), ..rig.agent(api).request() };
        assert_refused(&rig, api, with(vec![b' '; 2 << 20]), "body_too_large").await;
        assert_refused(&rig, api, with(bomb.clone()).header("content-encoding", "zstd"), "body_too_large")
            .await;
    }
}

#[tokio::test]
async fn a_stalled_upload_is_refused_on_each_api() {
    let rig = Rig::start(LIMIT, "timeouts.upload = '1s'").await;
    let proxy = rig.proxy.addr;
    let mut stalled = Vec::new();
    for api in Api::ALL {
        stalled.push(
            wire::open(proxy, wire::chat_head(100).replace(wire::CHAT, &rig.agent(api).path()) + "{").await,
        );
    }
    for client in &mut stalled {
        let answer = wire::read_message(client).await;
        assert!(answer.starts_with("HTTP/1.1 408") && answer.contains("\"Plimsoll: "), "{answer}");
    }
}

#[tokio::test]
async fn a_twenty_megabyte_image_goes_through_also_beside_a_compaction() {
    let rig = Rig::start(LIMIT, "").await;
    let image = png(800, 600, 300) + &"A".repeat(20_000_000 / 3 * 4);
    let (small, mut large) = (rig.agent(Api::Chat), rig.running(Api::Chat).await);
    large.read_until(&rig.mock, OVER_LIMIT);
    for (mut agent, action) in [(small, "forwarded"), (large, "compacted")] {
        agent.user_with("Look.", Some("IMAGE"));
        with_raw(&agent, "IMAGE", &image).send().await.expect(action);
        assert!(rig.mock.last(Kind::Chat).body.len() > image.len());
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_lone_surrogate_is_counted_and_sent_as_it_came_or_replaced_in_a_summary() {
    let rig = Rig::roomy(LIMIT, "").await;
    for api in Api::ALL {
        let mut agent = saying(&rig, api, "A rule LONE");
        // The mock's own parser would refuse it.
        rig.mock.reply_next(Reply::json(200, &json!({})));
        let request = with_raw(&agent, "LONE", r"\ud83d");
        request.clone().send().await.expect("forwarded");
        assert_eq!(rig.mock.last(Kind::Chat).raw, request.body);

        agent.talk_until(&rig.mock, 2 * LIMIT);
        with_raw(&agent, "LONE", r"\ud83d").send().await.expect("compacted");
        assert!(rig.mock.last(Kind::Chat).text().contains("A rule \u{fffd}"), "{api:?}");
    }
}

#[tokio::test]
async fn the_key_that_serde_json_reserves_does_not_get_a_request_past_the_count() {
    let rig = Rig::start(LIMIT, "").await;
    let mut agent = rig.agent(Api::Chat);
    agent.push(json!({"role": "user", "content": prose(1, OVER_LIMIT), "extra": {"KEY": "text"}}));
    let request = with_raw(&agent, "KEY", "$serde_json::private::RawValue");
    assert_refused(&rig, Api::Chat, request, "too_long").await;
}

#[tokio::test]
async fn of_a_repeated_field_only_the_last_is_counted() {
    let rig = Rig::start(LIMIT, "").await;
    let agent = saying(&rig, Api::Responses, "Hello.");
    let once = agent.send().await.ok().tokens();
    let repeated = format!(r#""instructions":{},"instructions":"#, json!(prose(1, OVER_LIMIT)));
    let request = with_raw(&agent.key("another-key"), r#""instructions":"#, &repeated);
    assert_eq!(request.send().await.ok().tokens(), once);
}

#[tokio::test]
async fn a_video_whose_header_gives_no_true_length_is_not_refused_for_it() {
    let rig = Rig::with(Settings { count_endpoints: false, ..Settings::default() }, &rig::limit(LIMIT)).await;
    for (version, width) in [(0, 4), (1, 8)] {
        let header = [
            &b"\0\0\0\x30mvhd"[..],
            &[version, 0, 0, 0],
            &vec![0; 2 * width],
            &[0, 1, 0, 0],
            &vec![0xff; width],
        ];
        let video =
            json!({"inlineData": {"mimeType": "video/mp4", "data": BASE64_STANDARD.encode(header.concat())}});
        let mut agent = rig.agent(Api::Gemini);
        agent.push(json!({"role": "user", "parts": [video, video]}));
        rig.mock.reply_next(Reply::json(200, &json!({})));
        agent.send().await.expect("forwarded");
    }
}

#[tokio::test]
async fn tiny_messages_take_room_for_what_is_built_from_them() {
    let rig = Rig::with(Settings { hold_chat: true, ..Settings::default() }, &rig::limit(1_000_000)).await;
    let mut agent = rig.agent(Api::Chat);
    (0..1_000).for_each(|_| agent.user("a"));
    let held = tokio::spawn(agent.request().send());
    rig.mock.until("the request", |stats| stats.chats == 1).await;
    assert!(rig.proxy.metric("plimsoll_buffered_bytes", &[]).await > 5.0 * agent.body().len() as f64);
    rig.mock.set(|settings| settings.hold_chat = false);
    held.await.unwrap().ok();
}
