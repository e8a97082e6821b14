//! Requests with the paths, headers and fields that cloud hosts and coding agents use. The text is our own.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use crate::support::*;

/// An agent for each native API, and for the paths of Azure, Vertex and Bedrock.
pub fn on_every_host(rig: &Rig, stream: bool) -> Vec<Agent> {
    let at = |api, path: String| Agent { path: Some(path), ..rig.agent(api) };
    let pick = |plain, streamed| if stream { streamed } else { plain };
    let hosted_claude = |path, version| {
        at(Api::Anthropic, path).field("model", Value::Null).field("anthropic_version", json!(version))
    };
    let vertex = "/v1/projects/p/locations/global/publishers";
    let hosted = [
        at(Api::Chat, "/openai/deployments/prod/chat/completions?api-version=2026-01-01".into()),
        at(Api::Responses, "/openai/v1/responses".into()),
        at(
            Api::Gemini,
            format!(
                "{vertex}/google/models/gemini-3-pro-preview:{}",
                pick("generateContent", "streamGenerateContent?alt=sse")
            ),
        ),
        hosted_claude(
            format!("{vertex}/anthropic/models/claude-opus-5-6:{}", pick("rawPredict", "streamRawPredict")),
            "vertex-2023-10-16",
        ),
        hosted_claude(
            format!(
                "/model/us.anthropic.claude-opus-5-6-v1%3A0/{}",
                pick("invoke", "invoke-with-response-stream")
            ),
            "bedrock-2023-05-31",
        )
        .field("stream", Value::Null),
        rig.agent(Api::Converse)
            .model("amazon.nova-pro-v1%3A0")
            .field("additionalModelRequestFields", Value::Null),
    ];
    Api::ALL
        .map(|api| rig.agent(api))
        .into_iter()
        .chain(hosted)
        .map(|agent| agent.streaming(stream))
        .collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    ClaudeCode,
    Codex,
    OpenCode(Api),
    GeminiCli,
}

/// What a client does on getting an answer.
#[derive(Debug, PartialEq)]
pub enum Reaction {
    GoesOn,
    Compacts,
    /// The client shows the proxy's text and sends nothing more.
    Stops,
    /// The client resends, or fails with a message of its own.
    Misbehaves,
}

impl Client {
    pub const SIGNALLED: [Self; 5] = [
        Self::ClaudeCode,
        Self::Codex,
        Self::OpenCode(Api::Anthropic),
        Self::OpenCode(Api::Responses),
        Self::OpenCode(Api::Chat),
    ];

    /// A new session, with an empty history.
    pub fn agent(self, rig: &Rig) -> Agent {
        static SESSIONS: AtomicU64 = AtomicU64::new(0);
        self.in_session(rig, &format!("session-{}", SESSIONS.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn in_session(self, rig: &Rig, session: &str) -> Agent {
        let agent = match self {
            Self::ClaudeCode => {
                Agent { path: Some("/v1/messages?beta=true".into()), ..rig.agent(Api::Anthropic) }
                    .header("user-agent", "claude-cli/2.1.358 (external, cli)")
                    .header("x-claude-code-session-id", session)
                    .field("max_tokens", json!(128_000))
                    .field("metadata", json!({"user_id": json!({"session_id": session}).to_string()}))
            }
            Self::Codex => rig
                .agent(Api::Responses)
                .header("user-agent", "codex_exec/0.177.4 (Debian 12.0.0; x86_64)")
                .header("originator", "codex_exec")
                .header("session-id", session)
                .header("thread-id", session)
                .header("x-codex-turn-metadata", r#"{"request_kind":"turn"}"#)
                .field("prompt_cache_key", json!(session)),
            Self::OpenCode(api) => rig
                .agent(api)
                .header("user-agent", "opencode/1.19.5 ai-sdk/provider-utils/4.0.0 runtime/bun/1.3.0")
                .header("x-session-id", session)
                .header("x-session-affinity", session)
                .header("x-opencode-session-id", session),
            Self::GeminiCli => rig
                .agent(Api::Gemini)
                .header("user-agent", "GeminiCLI/0.72.0/gemini-3-pro-preview (linux; x64)"),
        };
        agent.streaming(true)
    }

    /// The request with which the client has its own history summarised.
    pub fn compaction_request(self, agent: &Agent) -> Agent {
        let mut request = agent.clone();
        match self {
            Self::ClaudeCode => {
                request.user("CRITICAL: Respond with TEXT ONLY. Sum up the work so far.");
                request.push(json!({"role": "system", "content": "A reminder can follow."}));
            }
            Self::Codex => {
                request.user("This is a CONTEXT CHECKPOINT COMPACTION. Sum up the work so far.");
                request = request.header("x-codex-turn-metadata", r#"{"request_kind":"compaction"}"#);
            }
            Self::OpenCode(_) => {
                request = request.field("tools", Value::Null);
                request.system = "You are a context summarization agent. Sum up what you are given.".into();
                request.history.clear();
                request.user("The history, flattened into one message.");
            }
            Self::GeminiCli => {
                request = request.field("tools", Value::Null).streaming(false);
                request.system = "Write a <state_snapshot> of the work.".into();
                request.user("Now write the <state_snapshot>.");
            }
        }
        request
    }

    /// Compacts as the client does, keeping the newest `tail` items after its summary.
    pub async fn compact(self, agent: &mut Agent, tail: usize) {
        self.compaction_request(agent).send().await.ok();
        let tail = agent.history.split_off(agent.history.len() - tail);
        let summary = format!(
            "The client's own summary of {} items, {} bytes.",
            agent.history.len(),
            agent.body().len()
        );
        agent.history.clear();
        agent.user(&summary);
        agent.history.extend(tail);
    }

    pub fn reaction(self, response: &Response) -> Reaction {
        let text = response.text().to_lowercase();
        let overflow = [
            "prompt is too long",
            "context_length_exceeded",
            "exceeds the context window",
            "maximum context length",
            "too many tokens",
            "token limit exceeded",
            "exceeds the limit of",
            "reduce the length",
        ];
        // OpenCode takes these for a temporary fault, whatever the status.
        let passing = [
            "429",
            "500",
            "502",
            "503",
            "504",
            "524",
            "try again in",
            "connection lost",
            "request timed out",
        ];
        let worded = |patterns: &[&str]| patterns.iter().any(|pattern| text.contains(pattern));
        let empty_turn = response.events().last().is_some_and(|event| event["response"]["end_turn"] == false);
        let failed = response.events().last().is_some_and(|event| event["type"] == "response.failed");
        match (self, response.status) {
            (Self::OpenCode(_), 200) if failed && worded(&overflow) => Reaction::Compacts,
            (Self::Codex, 200) if empty_turn => Reaction::Compacts,
            (_, 200) if !empty_turn && !failed => Reaction::GoesOn,
            (Self::ClaudeCode, 400 | 413 | 422) if worded(&overflow[..2]) => Reaction::Compacts,
            (Self::OpenCode(_), 400 | 413) if worded(&overflow) => Reaction::Compacts,
            (Self::OpenCode(_), _) if worded(&passing) => Reaction::Misbehaves,
            (Self::Codex, 400) if !worded(&overflow[1..2]) => Reaction::Stops,
            (Self::ClaudeCode, 403) | (Self::OpenCode(_) | Self::GeminiCli, 400 | 403) => Reaction::Stops,
            _ => Reaction::Misbehaves,
        }
    }
}
