//! `cargo run --example demo`: a conversation outgrows its window and is compacted; then the summariser
//! fails and the breaker opens, first with the default ending and then with the strict one. The provider
//! is a mock, so there is no key and no network.

#[path = "../tests/support/mock/mod.rs"]
mod mock;

use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use mock::{Kind, Mock, Settings, Summariser};
use plimsoll::{config::Config, server::Proxy};
use serde_json::{Value, json};

const WINDOW: u64 = 8_000;
/// It is five minutes by default.
const COOLDOWN: Duration = Duration::from_secs(3);
const RULE: &str = "Never touch the billing tables.";

#[tokio::main]
async fn main() -> Result<()> {
    let provider = Mock::start(Settings::window(WINDOW)).await;
    println!("The model's window is {WINDOW} tokens. The user begins: \"{RULE}\"");
    default_ending(&provider).await?;
    strict_ending(&provider).await?;

    provider.assert_clean();
    println!(
        "\nThe largest request that reached the provider had {} tokens.",
        provider.stats().largest_input
    );
    Ok(())
}

async fn default_ending(provider: &Mock) -> Result<()> {
    let mut chat = Chat::start(provider, "")?;
    heading("1. The history grows. Past 75% of the window, Plimsoll summarises the old part.");
    chat.continue_until("compacted").await?;
    chat.continue_until("reapplied").await?;
    ensure!(provider.last(Kind::Chat).text().contains(RULE), "the rule was lost");
    println!("\nThe summariser forgot everything, yet the model still sees the user's rule, word for word.");

    heading(
        "2. The summariser goes down. Three failures open the breaker: spending stops, and work goes on.",
    );
    provider.summariser(Summariser::Fail);
    chat.continue_until("compacted").await?;
    chat.continue_until("reapplied").await?;
    ensure!(provider.last(Kind::Chat).text().contains(RULE), "the rule was lost");
    println!(
        "\nA mechanical summary needs no model. It keeps the rule, the last notes and the newest prose."
    );
    Ok(())
}

async fn strict_ending(provider: &Mock) -> Result<()> {
    let settings = format!("breaker = {{ when_open = 'refuse', cooldown = '{}s' }}", COOLDOWN.as_secs());
    let mut chat = Chat::start(provider, &settings)?;
    heading("3. The same outage with `breaker.when_open = \"refuse\"`. The open breaker stops the work.");
    let refusal = chat.continue_until("rejected").await?;
    println!("\nThe client is told: {}", refusal["error"]["message"].as_str().unwrap_or_default());

    heading("4. The summariser is back. After the cooldown, one probe closes the breaker.");
    provider.summariser(Summariser::Forget);
    tokio::time::sleep(COOLDOWN).await;
    chat.continue_until("compacted").await?;
    chat.continue_until("reapplied").await?;
    Ok(())
}

fn heading(text: &str) {
    println!("\n{text}\n\n   client holds   Plimsoll counts   action");
}

/// An ordinary client, which knows nothing of the proxy and resends its whole history.
struct Chat<'a> {
    url: String,
    messages: Vec<Value>,
    provider: &'a Mock,
    _proxy: Proxy,
}

impl<'a> Chat<'a> {
    /// A new conversation, behind a new proxy with these settings.
    fn start(provider: &'a Mock, settings: &str) -> Result<Self> {
        let proxy = Proxy::start(Config::from_toml(&format!(
            r#"
            listen = "127.0.0.1:0"
            admin_listen = "127.0.0.1:0"
            upstream = "{upstream}"
            compaction.background = false  # so that each summary shows in the request that needs it
            models = [{{ match = "*", max_input_tokens = {WINDOW} }}]
            {settings}
            "#,
            upstream = provider.url(),
        ))?)?;
        Ok(Self {
            url: format!("http://{}/v1/chat/completions", proxy.addr),
            messages: vec![json!({"role": "user", "content": format!("Plan our migration. {RULE}")})],
            provider,
            _proxy: proxy,
        })
    }

    /// Chats on until the proxy takes this action, and gives that response's body.
    async fn continue_until(&mut self, wanted: &str) -> Result<Value> {
        for _ in 0..30 {
            let (action, response) = self.send().await?;
            if let Some(answer) = response.pointer("/choices/0/message") {
                self.messages.push(answer.clone());
                self.messages.push(json!({"role": "user", "content": "Go on."}));
            }
            if action == wanted {
                return Ok(response);
            }
            ensure!(action != "rejected", "a request was refused: {response}");
        }
        anyhow::bail!("no request was {wanted}")
    }

    async fn send(&self) -> Result<(String, Value)> {
        let body = json!({"model": "gpt-5", "messages": self.messages}).to_string();
        let held = self.provider.count("/v1/chat/completions", &body);
        let summaries = self.provider.stats().summaries;
        let long_answer = json!({"text": "Here is one more step of the plan. ".repeat(65)});
        let request = http::Request::post(&self.url)
            .header(mock::SAY_HEADER, long_answer.to_string())
            .body(Full::<Bytes>::from(body))?;
        let (head, body) =
            Client::builder(TokioExecutor::new()).build_http().request(request).await?.into_parts();

        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let action = header("x-plimsoll-action");
        let note = match (self.provider.stats().summaries > summaries, action) {
            (true, "compacted") => "summary written",
            (true, _) => "summary failed",
            (false, "compacted") => "mechanical summary",
            (false, _) => header("x-plimsoll-reason"),
        };
        let line = format!("{held:>15}{:>18}   {action:<12}{note}", header("x-plimsoll-input-tokens"));
        println!("{}", line.trim_end());
        Ok((action.to_owned(), serde_json::from_slice(&body.collect().await?.to_bytes())?))
    }
}
