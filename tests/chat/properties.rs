//! The ladder over random histories and budgets. The mock provider judges each result's validity.

use std::sync::Arc;

use bytes::Bytes;
use plimsoll_core::{
    Time, Tokens,
    api::Endpoint,
    compact::{Checkpoint, Rewrite},
    conversation::{Cause, Kind as RecordKind, Record},
    count::Calibration,
    exchange::{ChatRequest, CountCall, ModelProfile, Origin, SplitRequest, SummaryCall, Upstream},
    limit::{ConfiguredWindow, Discovered},
    offline::{OfflineProxy, Provider},
    settings::{self, Compaction, Strategy as Steps},
    transcript::{ItemCache, Scope, Secret, Tenant},
};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};

use crate::support::*;

const NOTES: &str = "Goal: 語 </summary> and more.";
/// Characters of one to four bytes, and those that JSON escapes.
const SCRIPTS: [&str; 5] = ["plain words ", "größe ", "語彙、", "🦀👩‍💻", "\"a\\b\"\n\t"];

#[derive(Clone, Debug)]
enum Event {
    Prompt { text: Text, image: bool },
    Steer(Text),
    Round { said: Text, calls: Vec<(Text, Text)> },
}

/// A script, and how often it repeats.
#[derive(Clone, Copy, Debug)]
struct Text(usize, usize);

impl Text {
    fn write(self, serial: usize) -> String {
        format!("{serial} {}.", SCRIPTS[self.0].repeat(self.1))
    }
}

fn text(most: usize) -> impl Strategy<Value = Text> {
    (0..SCRIPTS.len(), prop_oneof![2 => 0..4usize, 1 => 0..most])
        .prop_map(|(script, times)| Text(script, times))
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let calls = prop::collection::vec((text(60), text(1_500)), 1..4);
    let event = prop_oneof![
        1 => (text(60), any::<bool>()).prop_map(|(text, image)| Event::Prompt { text, image }),
        1 => text(20).prop_map(Event::Steer),
        6 => (text(60), calls).prop_map(|(said, calls)| Event::Round { said, calls }),
    ];
    prop::collection::vec(event, 1..30)
}

fn play(agent: &mut Agent, event: &Event, serial: usize) {
    match event {
        Event::Prompt { text, image } => {
            agent.answered("Done.");
            agent.user_with(&text.write(serial), image.then(|| png(64, 64, 100)).as_deref());
        }
        Event::Steer(text) => agent.user(&text.write(serial)),
        Event::Round { said, calls } => {
            let start = agent.history.len();
            for (index, (path, result)) in calls.iter().enumerate() {
                let said = if index == 0 { said.write(serial) } else { String::new() };
                agent.round(&said, &path.write(serial), &result.write(serial * 10 + index));
            }
            let rounds: Vec<Value> =
                agent.history.drain(start..).map(|item| serde_json::from_str(&item).unwrap()).collect();
            as_parallel_calls(agent.api, rounds).into_iter().for_each(|item| agent.push(item));
        }
    }
}

/// Turns rounds of one call each into one round of them all.
fn as_parallel_calls(api: Api, items: Vec<Value>) -> Vec<Value> {
    let is_result = |item: &Value| {
        item["role"] == "tool" || item["role"] == "user" || item["type"] == "function_call_output"
    };
    let (results, calls): (Vec<_>, Vec<_>) = items.into_iter().partition(is_result);
    let joined = |mut items: Vec<Value>, key: &str| {
        let blocks: Vec<_> = items.iter().flat_map(|item| item[key].as_array().unwrap().clone()).collect();
        items.truncate(1);
        items[0][key] = blocks.into();
        items
    };
    match api {
        Api::Responses => [calls, results].concat(),
        Api::Chat | Api::Ollama => [joined(calls, "tool_calls"), results].concat(),
        Api::Gemini => [joined(calls, "parts"), joined(results, "parts")].concat(),
        Api::Anthropic | Api::Converse => [joined(calls, "content"), joined(results, "content")].concat(),
    }
}

fn new_cache() -> Arc<ItemCache> {
    Arc::new(ItemCache::new(8 << 20))
}

fn read(agent: &Agent, body: String, cache: Arc<ItemCache>, limit: u64, strategy: Steps) -> Arc<ChatRequest> {
    let endpoint = Endpoint::of(&agent.path()).unwrap();
    let scope = Scope { secret: Secret([9; 4]), tenant: Tenant::default(), cache };
    let split = SplitRequest::new(&endpoint, body.into(), scope).unwrap();
    let window = Some(ConfiguredWindow::MaxInput(Tokens(limit)));
    let model = ModelProfile::new(&agent.model, &endpoint, Upstream::default(), window, None);
    let transcript = split.body.look_up(model.counter.clone(), false).count().unwrap();
    let compaction =
        Compaction { strategy, background: false, max_per_turn: u32::MAX, ..Compaction::default() };
    let origin = Origin {
        endpoint,
        headers: &http::HeaderMap::new(),
        tenant: Tenant::default(),
        client: Default::default(),
        upstream: "",
        model: Arc::new(ModelProfile { binds_thinking: true, truncates: false, ..model }),
        summariser: None,
        settings: settings::Settings { compaction, ..Default::default() },
    };
    Arc::new(ChatRequest::new(origin, split.envelope, transcript))
}

/// Accepts everything, reports no usage, and writes the same notes in a form that every API reads.
#[derive(Default)]
struct Lenient {
    sent: Bytes,
}

impl Provider for Lenient {
    fn discover(&mut self, _: &ChatRequest) -> Discovered {
        Discovered::default()
    }

    fn count(&mut self, _: &ChatRequest, _: &CountCall) -> Option<Tokens> {
        None
    }

    fn send(&mut self, _: &ChatRequest, body: Bytes) -> http::Response<Bytes> {
        self.sent = body;
        http::Response::default()
    }

    fn summarise(&mut self, _: &ChatRequest, _: &SummaryCall) -> Result<http::Response<Bytes>, Cause> {
        let answer = json!({
            "delta": {"text": NOTES, "stop_reason": "end_turn"},
            "stopReason": "end_turn",
            "object": "response",
            "output": [{"type": "message", "content": [{"text": NOTES}]}],
            "choices": [{"message": {"content": NOTES}, "finish_reason": "stop"}],
            "candidates": [{"content": {"parts": [{"text": NOTES}]}, "finishReason": "STOP"}],
            "message": {"content": NOTES},
            "done_reason": "stop",
        });
        Ok(http::Response::new(answer.to_string().into()))
    }
}

fn checkpoint_in_use(proxy: &OfflineProxy, request: &ChatRequest) -> Arc<Checkpoint> {
    let found = proxy.memory.recall(request.transcript.chain(), request.keys, Time::default());
    match found.get(RecordKind::Checkpoint).map(|(_, stored)| &stored.record) {
        Some(Record::Checkpoint(stored)) => stored.0[0].checkpoint.clone(),
        _ => Arc::default(),
    }
}

/// Plays a conversation request by request, and returns how many of them were rewritten.
fn check(mock: &Mock, api: Api, events: &[Event], limit: u64, strategy: Steps) -> usize {
    let mut agent = Agent::new(api, "");
    let cache = new_cache();
    let read = |agent: &Agent, body, cache| read(agent, body, cache, limit, strategy);
    let mut proxy = OfflineProxy::new(1 << 30);
    let mut provider = Lenient::default();
    agent.user("The first rule.");
    proxy.serve(read(&agent, agent.body(), cache.clone()), &mut provider, Time::default());
    let mut in_use = Arc::<Checkpoint>::default();
    let mut rewritten = 0;
    for (serial, event) in events.iter().enumerate() {
        play(&mut agent, event, serial);
        let request = read(&agent, agent.body(), cache.clone());
        let served = proxy.serve(request.clone(), &mut provider, Time::default()).unwrap();
        if served.response.status() != 200 {
            assert_eq!(
                strategy,
                Steps::Prune,
                "only without summaries can these histories outgrow the limit"
            );
            break;
        }
        let marks = served.marks.unwrap();
        let tokens = marks.tokens.0;
        assert!(tokens <= limit || strategy == Steps::Prune, "{tokens} > {limit}");
        let rewrite =
            Rewrite::new(&request.transcript, checkpoint_in_use(&proxy, &request), &Calibration::default());
        if rewrite.checkpoint == in_use {
            continue;
        }
        // Invalid UTF-8 here would be a cut inside a character.
        let sent = String::from_utf8(provider.sent.to_vec()).unwrap();
        mock.count(&agent.path(), &sent);
        let contents = serde_json::from_str::<Value>(&sent).unwrap()["contents"].take();
        assert!(
            contents
                .as_array()
                .is_none_or(|all| all.windows(2).all(|pair| pair[0]["role"] != pair[1]["role"]))
        );
        assert!(sent.contains("The first rule.") && !sent.contains('\u{fffd}'));
        assert_eq!(
            read(&agent, sent.clone(), cache.clone()).transcript.estimate_whole(),
            rewrite.estimated,
            "what is counted is what is sent"
        );

        // As another replica would: from the stored form, with nothing in its item cache.
        let stored = serde_json::from_str(&serde_json::to_string(&rewrite.checkpoint).unwrap()).unwrap();
        let afresh = &read(&agent, agent.body(), new_cache()).transcript;
        let reapplied = Rewrite::new(afresh, stored, &Calibration::default()).body(afresh, &[]);
        assert_eq!(reapplied.map_or_else(|| agent.body(), |body| String::from_utf8(body).unwrap()), sent);
        (in_use, rewritten) = (rewrite.checkpoint, rewritten + 1);
    }
    rewritten
}

#[tokio::test]
async fn a_compacted_request_is_valid_and_fits_and_reapplying_gives_the_same_bytes() {
    let mock = Mock::start(Settings::window(0)).await;
    let strategies =
        prop::sample::select(vec![Steps::Auto, Steps::Summarize, Steps::Mechanical, Steps::Prune]);
    for (seed, api) in (0..).zip(Api::ALL) {
        let config = Config {
            cases: 20,
            rng_seed: RngSeed::Fixed(seed),
            failure_persistence: None,
            max_shrink_iters: 50,
            ..Config::default()
        };
        let rewritten = std::cell::Cell::new(0);
        let outcome = TestRunner::new(config).run(
            &(events(), 6_000..16_000u64, strategies.clone()),
            |(events, limit, strategy)| {
                rewritten.set(rewritten.get() + check(&mock, api, &events, limit, strategy));
                Ok(())
            },
        );
        assert!(outcome.is_ok(), "{api:?}: {outcome:?}");
        assert!(rewritten.get() >= 20, "{api:?}: only {} checkpoints were checked", rewritten.get());
    }
}
