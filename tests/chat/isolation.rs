//! Nothing crosses between conversations or tenants, and lost state costs no error.

use crate::{support::*, *};

const CONFIG: &str = "compaction.background = false\nbreaker.failures = 1\nbreaker.when_open = 'refuse'\n";

/// Each must get a summary of its own, and one's open breaker must leave the other working.
async fn assert_apart(rig: &Rig, mut first: Agent, mut second: Agent, same_history: bool) {
    let grow = |first: &mut Agent, second: &mut Agent, size| {
        first.talk_until(&rig.mock, size);
        if same_history {
            second.history.clone_from(&first.history)
        } else {
            second.talk_until(&rig.mock, size)
        }
    };
    grow(&mut first, &mut second, OVER_LIMIT);
    let mut ids = Vec::new();
    for agent in [&first, &second] {
        let summary = format!("SUMMARY-{}:", rig.mock.stats().summaries + 1);
        ids.push(agent.send().await.expect("compacted").header("x-plimsoll-conversation").to_owned());
        let sent = rig.mock.last(Kind::Chat);
        assert!(sent.text().contains(&summary) && sent.text().matches("SUMMARY-").count() == 1);
    }
    assert_ne!(ids[0], ids[1]);

    grow(&mut first, &mut second, 2 * OVER_LIMIT);
    rig.mock.summariser(Summariser::Fail);
    first.send().await;
    rig.mock.summariser(Summariser::Forget);
    second.send().await.expect("compacted");
    first.send().await.refused("breaker_open");
}

#[tokio::test]
async fn conversations_with_one_opening_and_session_id_share_nothing() {
    let rig = Rig::roomy(LIMIT, CONFIG).await;
    let agents = [
        rig.agent(Api::Chat),
        rig.agent(Api::Gemini),
        rig.agent(Api::Anthropic).header("x-claude-code-session-id", "s"),
    ];
    for agent in agents {
        let mut first = agent.header("x-session-id", "s");
        first.user("The same opening.");
        let mut second = first.clone();
        first.read("a.rs", "One way.").await.ok();
        second.read("b.rs", "Another way.").await.ok();
        assert_apart(&rig, first, second, false).await;
    }
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_breaker_opened_before_any_summary_leaves_a_twin_alone() {
    let rig = Rig::roomy(LIMIT, CONFIG).await;
    let mut first = rig.running(Api::Chat).await;
    let mut second = first.clone();
    first.talk_until(&rig.mock, OVER_LIMIT);
    second.talk_until(&rig.mock, OVER_LIMIT);
    rig.mock.summariser(Summariser::Fail);
    first.send().await;
    rig.mock.summariser(Summariser::Forget);
    second.send().await.expect("compacted");
    first.send().await.refused("breaker_open");
}

#[tokio::test]
async fn two_keys_with_one_history_share_nothing() {
    let rig = Rig::roomy(LIMIT, CONFIG).await;
    for api in Api::ALL {
        let first = rig.running(api).await;
        assert_apart(&rig, first.clone(), first.key("another-key"), true).await;
    }
}

#[tokio::test]
async fn keys_in_the_query_or_azures_header_are_tenants_too() {
    let rig = Rig::roomy(LIMIT, CONFIG).await;
    let keyless = async |api| Agent { headers: Vec::new(), ..rig.agent(api) }.begin().await;
    let gemini = keyless(Api::Gemini).await;
    let with_key = |key| Agent { path: Some(format!("{}?key={key}", gemini.path())), ..gemini.clone() };
    assert_apart(&rig, with_key("one"), with_key("two"), true).await;
    let azure = keyless(Api::Chat).await;
    assert_apart(&rig, azure.clone().header("api-key", "one"), azure.header("api-key", "two"), true).await;
}

#[tokio::test]
async fn a_tenant_header_parts_users_of_one_key_and_outlives_a_rotated_token() {
    let rig = Rig::roomy(LIMIT, &format!("{CONFIG}tenant_header = 'x-user-id'")).await;
    let first = rig.agent(Api::Chat).header("x-user-id", "one").begin().await;
    assert_apart(&rig, first.clone(), first.header("x-user-id", "two"), true).await;

    let mut agent = rig.agent(Api::Chat).header("x-user-id", "three").begin().await;
    agent.talk_until(&rig.mock, OVER_LIMIT);
    agent.send().await.expect("compacted");
    agent.key("rotated").send().await.expect("reapplied");
}

#[tokio::test]
async fn forks_after_a_cut_share_its_checkpoint_and_an_edit_before_it_does_not() {
    let rig = Rig::roomy(LIMIT, BLOCKING).await;
    let mut agent = rig.running(Api::Chat).await;
    agent.talk_until(&rig.mock, OVER_LIMIT);
    agent.finish().await.expect("compacted");
    for prompt in ["One fork.", "Another fork."] {
        let mut fork = agent.clone();
        fork.user(prompt);
        fork.send().await.expect("reapplied");
    }
    agent.history[2] = agent.history[2].replace("A small project.", "An edited result.").into();
    agent.user("After an edit.");
    agent.send().await.expect("compacted");
    assert!(!rig.mock.last(Kind::Chat).text().contains("SUMMARY-1"));
}

#[tokio::test]
async fn a_restart_in_mid_conversation_causes_no_error() {
    let mut rig = Rig::start(LIMIT, "").await;
    let mut agents = Vec::new();
    for api in Api::ALL {
        let mut agent = rig.running(api).await.streaming(true);
        agent.user("Keep this rule.");
        agent.talk_until(&rig.mock, OVER_LIMIT);
        agent.read("a.rs", "Before.").await.expect("compacted");
        agent.read("b.rs", "Just before.").await.expect("reapplied");
        agents.push(agent);
    }
    rig.restart(&mut agents[0]).await;
    for mut agent in agents {
        agent.base.clone_from(&rig.proxy.url);
        agent.read("c.rs", "After.").await.expect("compacted");
        agent.finish().await.expect("reapplied");
        assert!(rig.mock.last(Kind::Chat).text().contains("Keep this rule."));
    }
    // The provider is how the proxy finds out that thinking was bound to a summary that it has lost.
    let violations = rig.mock.stats().violations;
    assert!(violations.iter().all(|error| error.contains("bound to a different")), "{violations:?}");
}

#[tokio::test]
async fn no_key_or_message_text_reaches_the_log_or_the_admin_port() {
    const SECRET: &str = "zebra-quartz";
    let mock = Mock::start(Settings { summary_text: Some(SECRET.into()), ..Settings::window(LIMIT) }).await;
    let config = format!("{CONFIG}{}", rig::limit(LIMIT));
    let proxy =
        Proxy::start_with(&mock.url(), &config, &[("RUST_LOG", "trace"), ("PLIMSOLL_LOG__LEVEL", "trace")])
            .await;
    for api in Api::ALL {
        let mut agent = Agent { system: SECRET.into(), ..Agent::new(api, &proxy.url).key(SECRET) };
        agent.path = Some(format!("{}?key={SECRET}", agent.path()));
        agent.user(SECRET);
        agent.read(SECRET, SECRET).await.ok();
        agent.talk_until(&mock, OVER_LIMIT);
        mock.summariser(Summariser::Forget);
        agent.send().await.ok();
        mock.reply_next(Reply::new(
            400,
            "application/json",
            format!(r#"{{"error":{{"message":"bad: {SECRET}"}}}}"#),
        ));
        agent.send().await.says(SECRET);
        agent.talk_until(&mock, 3 * OVER_LIMIT);
        mock.summariser(Summariser::Fail);
        assert_eq!(agent.send().await.action(), "rejected");
    }
    for page in [
        proxy.log(),
        proxy.admin("/metrics").await.ok().text(),
        proxy.admin("/conversations").await.ok().text(),
    ] {
        assert!(!page.is_empty());
        assert_eq!(page.lines().find(|line| line.contains(SECRET)), None);
    }
}

#[tokio::test]
async fn an_overflow_does_not_refuse_the_same_question_under_another_system_prompt() {
    let rig = Rig::with(Settings::window(LIMIT), &rig::limit(10 * LIMIT)).await;
    let mut agent = rig.agent(Api::Responses);
    agent.user("Summarise the document.");
    agent.system = prose(1, OVER_LIMIT);
    assert_eq!(agent.send().await.status, 400);
    rig.mock.set(|settings| settings.window = 10 * LIMIT);
    agent.system = prose(2, OVER_LIMIT + 500);
    agent.send().await.expect("forwarded");
}

#[tokio::test]
async fn gemini_cli_users_with_one_key_and_the_same_call_ids_see_only_their_own_results() {
    for strategy in ["auto", "summarize", "mechanical"] {
        let rig = Rig::roomy(LIMIT, &format!("{BLOCKING}compaction.strategy = '{strategy}'")).await;
        for (user, other) in [("ashford", "bexley"), ("bexley", "ashford")] {
            let notes = format!("The work so far read the files of {user}, and more remains.");
            rig.mock.set(|settings| settings.summary_text = Some(notes));
            let mut agent = shapes::Client::GeminiCli.agent(&rig);
            agent.user("The same prompt.");
            for n in 0..12 {
                let result = format!("Error: {user}_account_{n} is locked. {}", prose(n, 900));
                agent.round_with_id(&format!("call_{n}"), "", "accounts.txt", &result);
            }
            agent.send().await.ok();
            let sent = rig.mock.last(Kind::Chat);
            assert!(sent.text().contains(user) && !sent.text().contains(other), "{strategy}: {user}");
        }
        rig.mock.assert_clean();
    }
}
