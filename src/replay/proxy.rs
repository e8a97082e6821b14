//! Plimsoll itself in a replay: the policy and records of `serve`, with no network and no waiting.
//!
//! No other file of the replay knows the policy. They see only the bodies that come out of here.

use std::num::NonZeroU64;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use serde::Serialize;

use crate::{
    api::{Api, Endpoint, Platform, Prompt, Purpose},
    clients::Client,
    compact::{Ladder, Rewrite, Sizes},
    config::{Config, ModelRule, Overrides},
    count::{Counter, anchor::Calibration},
    policy::{Case, Cause, Compaction, Denial, Limit, Mode, Time, Verdict},
    state::{Keys, Lineage, Record, State, Writes},
    transcript::{Fingerprint, ItemCache, Position, Scope, SplitBody, Transcript},
};

/// Enough for a few summaries and a retry after an overflow.
const MAX_DECISIONS: usize = 5;
const ITEM_CACHE_BYTES: u64 = 32 << 20;
const SUMMARY_OUTPUT_CAP: u64 = 16_000;

/// A request as its client sent it.
pub struct Request<'a> {
    pub path: &'a str,
    /// They name the client.
    pub headers: &'a HeaderMap,
    pub body: Bytes,
    /// Since the Unix epoch.
    pub time: Duration,
}

pub struct Served {
    /// The body that the provider accepted.
    pub sent: Result<Bytes, Stop>,
    /// The body of each call for a summary.
    pub summary_calls: Vec<Bytes>,
    /// The history was compacted anew for this request.
    pub compacted: bool,
}

/// Why a replay could not follow a conversation to its end. What the client does next is not in its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stop {
    Refused,
    /// Plimsoll asked the client to compact itself.
    Signalled,
}

pub struct Settings(Config);

impl Settings {
    /// `window` replaces every model's limit.
    pub fn new(mut config: Config, window: Option<NonZeroU64>) -> Self {
        if window.is_some() {
            config.models.push(ModelRule {
                pattern: "*".to_owned().into(),
                max_input_tokens: None,
                context_window: None,
                tokenizer: None,
                mode: None,
                compaction: None,
            });
            for rule in &mut config.models {
                (rule.context_window, rule.max_input_tokens) = (window, None);
            }
        }
        Self(config)
    }

    pub(super) fn counter(&self, api: Api, model: &str) -> Counter {
        let tokenizer = self.0.model(model).and_then(|rule| Some(&rule.tokenizer.as_ref()?.tokenizer));
        Counter::new(api, model, tokenizer)
    }

    /// The most input that the model takes.
    pub(super) fn window(&self, api: Api, model: &str) -> Option<u64> {
        self.limit(api, model).map(|limit| limit.window.tokens)
    }

    fn limit(&self, api: Api, model: &str) -> Option<Limit> {
        let endpoint = Endpoint { api, purpose: Purpose::Generate, platform: Platform::Native, model: None };
        let host = if api == Api::Anthropic { "api.anthropic.com" } else { "api.openai.com" };
        let known = self.0.known_limits(&endpoint, host, model);
        known.configured(None).or_else(|| known.fallback(None, false))
    }
}

/// A proxy that serves one conversation.
pub struct Proxy<'a> {
    settings: &'a Settings,
    state: State,
    scope: Scope,
}

impl<'a> Proxy<'a> {
    pub fn new(settings: &'a Settings) -> anyhow::Result<Self> {
        let state = State::new(settings.0.state.max_bytes.0, settings.0.state.idle, None)?;
        let cache = Arc::new(ItemCache::new(ITEM_CACHE_BYTES));
        let scope = Scope { secret: state.secret(), tenant: Fingerprint::default(), cache };
        Ok(Self { settings, state, scope })
    }

    /// `count` is the provider: it gives the input tokens of a body.
    pub fn serve(&mut self, request: &Request, count: impl FnMut(&Bytes) -> u64) -> Served {
        let Some(mut job) = self.read(request) else {
            return Served { sent: Ok(request.body.clone()), summary_calls: Vec::new(), compacted: false };
        };
        let sent = job.run(count);
        Served { sent, summary_calls: job.summary_calls, compacted: job.compacted }
    }

    /// None for a request that is passed on as it is: it cannot be read, or its model has no known limit.
    fn read<'b>(&'b self, request: &'b Request) -> Option<Job<'b>> {
        let (config, secret) = (&self.settings.0, self.scope.secret);
        let endpoint = Endpoint::of(request.path)?;
        let api = endpoint.api;
        let body = SplitBody::new(api, request.body.clone(), self.scope.clone()).ok()?;
        let model: String = body.fields().get("model")?;
        let client_rule = config.client(request.headers);
        let client =
            client_rule.and_then(|rule| rule.like).unwrap_or_else(|| Client::recognise(request.headers));
        let (mode, compaction) = config.settings(&Overrides::default(), config.model(&model), client_rule);
        let now = Time::default() + request.time;
        self.state.expire(now);
        Some(Job {
            config,
            state: &self.state,
            body: &request.body,
            limit: self.settings.limit(api, &model)?,
            output_cap: api.dialect().options(&body.fields()).output_cap,
            transcript: body.look_up(self.settings.counter(api, &model), false).count().ok()?,
            keys: Keys {
                route: secret.of(&model),
                session: Fingerprint::default(),
                has_session: true,
                signalable: false,
            },
            signalable: client.quirks().signal(api).is_some() && mode != Mode::Observe,
            endpoint,
            model,
            mode,
            compaction,
            now,
            summary_calls: Vec::new(),
            compacted: false,
        })
    }
}

struct Job<'a> {
    config: &'a Config,
    state: &'a State,
    body: &'a Bytes,
    endpoint: Endpoint,
    model: String,
    limit: Limit,
    output_cap: Option<u64>,
    transcript: Transcript,
    keys: Keys,
    signalable: bool,
    mode: Mode,
    compaction: Compaction,
    now: Time,
    summary_calls: Vec<Bytes>,
    compacted: bool,
}

impl Job<'_> {
    fn run(&mut self, mut count: impl FnMut(&Bytes) -> u64) -> Result<Bytes, Stop> {
        let mut lineage = self.recall();
        let mut failed_in = None;
        for _ in 0..MAX_DECISIONS {
            let checkpoint = lineage.checkpoint.clone().unwrap_or_default();
            let current = Rewrite::new(&self.transcript, checkpoint, &self.ladder(&lineage).calibration);
            let case = Case { failed_in, ..self.case(&lineage, &current) };
            let (decision, control) = (case.decide(), case.control);
            let (rewrite, steps, summarise) = match decision.verdict {
                Verdict::Forward { rewrite, steps, summarise } => (rewrite, steps, summarise),
                Verdict::Wait { base, cut } => {
                    self.state.write(lineage.visit(&self.transcript, false), self.now);
                    let failed = self.summarise(&lineage, &base, cut).is_err();
                    failed_in = failed.then(|| control.breaker.state(self.now));
                    lineage = self.recall();
                    continue;
                }
                Verdict::Deny(Denial::Signal(None)) => return Err(Stop::Signalled),
                Verdict::Deny(_) => break,
            };
            self.compacted |= !steps.is_empty();
            let body = rewrite.body(&self.transcript, &[]).map_or_else(|| self.body.clone(), Bytes::from);
            let tokens = count(&body);
            let overflowed = tokens > self.limit.window.tokens;
            let cut = self.ladder(&lineage).cut(&rewrite.checkpoint);
            let exact_text = self.transcript.reader.counter.exact_text();
            lineage.seen.lessons.counted(rewrite.estimated, exact_text, tokens);

            let mut writes = lineage.visit(&self.transcript, false);
            if let Some(whole) = self.transcript.whole().filter(|_| !rewrite.is_same(&current)) {
                writes.push((whole, Record::Checkpoint(rewrite.checkpoint.clone())));
            }
            if decision.control != control {
                let place = lineage.control_place(&self.transcript, cut).1;
                writes.push((place, Record::Control(Box::new(decision.control))));
            }
            self.state.write(writes, self.now);
            if overflowed {
                lineage = self.recall();
                continue;
            }
            // A summary in the background is ready by the next request, and a failure is in its records.
            if let Some(cut) = summarise {
                let _ = self.summarise(&self.recall(), &rewrite, cut);
            }
            return Ok(body);
        }
        Err(Stop::Refused)
    }

    /// Without a shared store, a recall never waits.
    fn recall(&self) -> Lineage {
        let found = pin!(self.state.recall(self.transcript.chain(), self.keys, self.now));
        match found.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(found) => Lineage::new(found, &self.transcript, self.keys),
            Poll::Pending => Lineage::default(),
        }
    }

    fn ladder(&self, lineage: &Lineage) -> Ladder<'_> {
        Ladder {
            transcript: &self.transcript,
            sizes: Sizes::new(self.limit.window, self.output_cap, self.compaction.threshold),
            calibration: Calibration { anchor: lineage.seen.lessons.anchor, cautious: false },
            binds_thinking: crate::models::binds_thinking(&self.model),
        }
    }

    fn case<'a>(&'a self, lineage: &Lineage, current: &'a Rewrite) -> Case<'a> {
        let (turn_start, turn) = lineage.turn(&self.transcript);
        Case {
            ladder: self.ladder(lineage),
            limit: self.limit,
            mode: self.mode,
            compaction: &self.compaction,
            breaker: &self.config.breaker,
            current,
            summary: lineage.summary.clone(),
            control: lineage.control.in_turn(turn),
            turn_start,
            running: lineage.seen.running,
            rewritable: !self.transcript.leans_on_provider(),
            signalable: self.signalable,
            own_compaction: false,
            subscription: false,
            failed_in: None,
            now: self.now,
        }
    }

    /// Makes the calls that a summary would take, and stores it with empty notes.
    fn summarise(&mut self, lineage: &Lineage, base: &Rewrite, cut: Position) -> Result<(), Cause> {
        let case = self.case(lineage, base);
        let summary = Arc::new(case.ladder.summary(cut, ""));
        let mut calls = Vec::new();
        let result = self.call_for_notes(&case, cut, &mut calls).and_then(|()| case.judge(summary.clone()));
        let mut control = case.control;
        control.summary_ended(result, &self.config.breaker, self.now);
        let mut writes = Writes::new();
        let summary_key = self.transcript.prefix(cut).filter(|_| result.is_ok());
        writes.extend(summary_key.map(|key| (key, Record::Summary(summary))));
        let place = lineage.control_place(&self.transcript, Some(cut)).1;
        writes.push((place, Record::Control(Box::new(control))));
        self.state.write(writes, self.now);
        self.summary_calls.append(&mut calls);
        result.map(drop)
    }

    fn call_for_notes(&self, case: &Case, cut: Position, calls: &mut Vec<Bytes>) -> Result<(), Cause> {
        let window = self.limit.window.tokens;
        let output_cap = SUMMARY_OUTPUT_CAP.min(window / 4);
        let mut prompts = case.ladder.summary_prompts(&case.current.checkpoint, cut, window - output_cap);
        let model = self.compaction.model.as_deref().unwrap_or(&self.model);
        while !prompts.is_done() {
            let text = &prompts.next_prompt().ok_or(Cause::NoRoom)?;
            let prompt = Prompt { model, instructions: &prompts.instructions, text, output_cap };
            let dialect = self.endpoint.api.dialect();
            let body = dialect.prompt_body(&prompt, &self.endpoint, &self.transcript.fields());
            calls.push(body.to_string().into());
        }
        Ok(())
    }
}
