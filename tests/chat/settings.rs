//! Each place that can set a compaction key reaches the decision.

use serde_json::json;

use crate::{support::*, *};

const PLACES: [Place; 5] = [Place::File, Place::Environment, Place::Upstream, Place::Model, Place::Client];

#[derive(Clone, Copy, Debug)]
enum Place {
    File,
    Environment,
    Upstream,
    Model,
    Client,
    Flags(&'static [&'static str]),
}

struct Case {
    mock: Mock,
    /// The setting applies to this agent.
    agent: Agent,
    /// An override does not apply to this one.
    bystander: Option<Agent>,
    _proxy: Proxy,
}

/// Sets `compaction.KEY` to a TOML value in one place.
async fn start(place: Place, window: u64, key: &str, value: &str) -> Case {
    let mock = Mock::start(Settings::window(window)).await;
    let (url, setting) = (mock.url(), format!("compaction.{key} = {value}"));
    let own = match place {
        Place::File => setting,
        Place::Upstream => format!("[upstreams.own]\nurl = '{url}'\n{setting}"),
        Place::Model => format!("[[models]]\nmatch = 'gpt-5-mini'\nmax_input_tokens = {window}\n{setting}"),
        Place::Client => format!("[[clients]]\nuser_agent = 'own'\n{setting}"),
        Place::Environment | Place::Flags(_) => String::new(),
    };
    let config = format!("{BLOCKING}compaction.max_per_turn = 1\n{own}{}", rig::limit(window));
    let proxy = Proxy::start_as(&url, &config, |command| match place {
        Place::Environment => command.env(format!("PLIMSOLL_COMPACTION__{}", key.to_uppercase()), value),
        Place::Flags(flags) => command.args(flags),
        _ => command,
    })
    .await;
    let plain = || Agent::new(Api::Chat, &proxy.url);
    let (agent, bystander) = match place {
        Place::Upstream => (Agent::new(Api::Chat, &format!("{}/own", proxy.url)), Some(plain())),
        Place::Model => (plain().model("gpt-5-mini"), Some(plain())),
        Place::Client => (plain().header("user-agent", "own"), Some(plain())),
        _ => (plain(), None),
    };
    Case { mock, agent, bystander, _proxy: proxy }
}

/// `shows` says whether a conversation behaves as the setting asks.
async fn assert_applies(place: Place, case: Case, shows: impl AsyncFn(&Mock, Agent) -> bool) {
    assert!(shows(&case.mock, case.agent.begin().await).await, "{place:?} has no effect");
    if let Some(bystander) = case.bystander {
        assert!(!shows(&case.mock, bystander.begin().await).await, "{place:?} reaches others");
    }
    case.mock.assert_clean();
}

/// Whether a history of this size is compacted.
async fn compacts(mock: &Mock, mut agent: Agent, tokens: u64) -> bool {
    (0..10).for_each(|n| {
        agent.round("", &format!("file_{n}.rs"), &fixed::filler("river", tokens as usize / 10))
    });
    assert!(agent.size(mock) > tokens);
    agent.send().await.ok().action() == "compacted"
}

#[tokio::test]
async fn a_budget_lowers_the_threshold() {
    for place in PLACES.into_iter().chain([Place::Flags(&["--budget", "4k"])]) {
        let case = start(place, 4 * LIMIT, "budget", "'4k'").await;
        assert!(!compacts(&case.mock, case.agent.clone().begin().await, 3_000).await, "{place:?}");
        assert_applies(place, case, async |mock, agent| compacts(mock, agent, 4_000).await).await;
    }
}

#[tokio::test]
async fn economy_compacts_at_200k_in_a_window_of_a_million() {
    for place in PLACES.into_iter().chain([Place::Flags(&["--economy"])]) {
        let case = start(place, 1_000_000, "economy", "true").await;
        assert_applies(place, case, async |mock, agent| compacts(mock, agent, 200_000).await).await;
    }
}

#[tokio::test]
async fn keep_tools_keeps_a_tools_results() {
    let keeps = async |mock: &Mock, mut agent: Agent| {
        let call =
            json!({"id": "kept", "type": "function", "function": {"name": "memory_get", "arguments": "{}"}});
        let result = fixed::filler("garden", 500);
        agent.push(json!({"role": "assistant", "tool_calls": [call]}));
        agent.push(json!({"role": "tool", "tool_call_id": "kept", "content": result}));
        agent.talk_until(mock, OVER_THRESHOLD);
        agent.send().await.expect("compacted");
        mock.last(Kind::Chat).text().contains(&result)
    };
    for place in PLACES {
        assert_applies(place, start(place, LIMIT, "keep_tools", "['memory_*']").await, keeps).await;
    }
}

#[tokio::test]
async fn past_cap_ends_a_turn() {
    let ends = async |mock: &Mock, mut agent: Agent| {
        agent.talk_until(mock, OVER_THRESHOLD);
        agent.send().await.expect("compacted");
        agent.talk_until(mock, OVER_THRESHOLD + OVER_LIMIT);
        agent.send().await.reason() == "turn_limit"
    };
    for place in PLACES {
        assert_applies(place, start(place, LIMIT, "past_cap", "'refuse'").await, ends).await;
    }
}
