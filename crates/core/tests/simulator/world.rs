//! A proxy, its provider and their clock.

use std::{sync::Arc, time::Duration};

use http::HeaderMap;
use plimsoll_core::{
    Time, Tokens,
    api::Endpoint,
    conversation::{AttemptLimits, BreakerState, ConversationId},
    exchange::{ChatRequest, LadderStep, ModelProfile, Origin, Report, SplitRequest, Upstream},
    limit::ConfiguredWindow,
    offline::{OfflineProxy, Served},
    settings::{PastCap, RateLimit, Settings, WhenOpen},
    transcript::{ItemCache, Scope, Secret, Tenant},
};

use crate::{
    agent::Agent,
    provider::{SimulatedProvider, window},
};

/// Sizes for [`Agent::talk`], on a window of 10,000 tokens.
pub const UNDER_THRESHOLD: usize = 10;
pub const OVER_THRESHOLD: usize = 17;
pub const OVER_LIMIT: usize = 24;
const STATE_BYTES: u64 = 64 << 20;

pub struct World {
    pub proxy: OfflineProxy,
    pub provider: SimulatedProvider,
    pub settings: Settings,
    pub now: Time,
    /// The window in the configuration, given the model's true one.
    pub configured: fn(Tokens) -> Option<ConfiguredWindow>,
    rate_limit: RateLimit,
    secret: Secret,
    cache: Arc<ItemCache>,
}

/// What a client got.
#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// The value of `x-plimsoll-action`, followed by that of `x-plimsoll-reason` if there is one.
    pub outcome: String,
    pub tokens: u64,
    pub retry_after: Option<u64>,
    pub conversation: ConversationId,
    pub body: String,
}

impl From<Served> for Answer {
    fn from(Served { response, marks }: Served) -> Self {
        let header = |name| Some(response.headers().get(name)?.to_str().unwrap());
        let marks = marks.unwrap();
        Self {
            status: response.status().as_u16(),
            outcome: [header("x-plimsoll-action"), header("x-plimsoll-reason")]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" "),
            tokens: marks.tokens.0,
            retry_after: header("retry-after").map(|seconds| seconds.parse().unwrap()),
            conversation: marks.conversation,
            body: String::from_utf8(response.body().to_vec()).unwrap(),
        }
    }
}

impl World {
    pub fn new(configure: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::default();
        configure(&mut settings);
        Self {
            proxy: OfflineProxy::new(STATE_BYTES),
            provider: SimulatedProvider::default(),
            settings,
            now: Time(1_800_000_000_000_000),
            configured: |window| Some(ConfiguredWindow::MaxInput(window)),
            rate_limit: RateLimit::default(),
            secret: Secret([1, 2, 3, 4]),
            cache: Arc::new(ItemCache::new(8 << 20)),
        }
    }

    /// With the settings under which the breaker and the cap end the work.
    pub fn strict(configure: impl FnOnce(&mut Settings)) -> Self {
        Self::new(|settings| {
            settings.breaker.when_open = WhenOpen::Refuse;
            settings.compaction.past_cap = PastCap::Refuse;
            configure(settings);
        })
    }

    /// With the default settings, except that a request waits for its summary.
    pub fn waiting() -> Self {
        Self::new(|settings| settings.compaction.background = false)
    }

    pub fn reported(&self, report: &Report) -> usize {
        self.proxy.reports.iter().filter(|other| *other == report).count()
    }

    /// Sends a request that must be accepted, and returns the steps of any new compaction.
    #[track_caller]
    pub fn steps(&mut self, agent: &Agent) -> Vec<LadderStep> {
        let before = self.proxy.reports.len();
        let answer = self.send(agent);
        assert_eq!(answer.status, 200, "{answer:?}");
        let steps = self.proxy.reports[before..].iter().filter_map(|report| match report {
            Report::Checkpoint { steps, .. } => Some(steps.clone()),
            _ => None,
        });
        steps.flatten().collect()
    }

    pub fn advance(&mut self, time: Duration) {
        self.now = self.now + time;
    }

    pub fn set_rate_limit(&mut self, requests: u32, tokens: u32) {
        self.rate_limit = RateLimit {
            requests_per_minute: requests.try_into().ok(),
            tokens_per_minute: tokens.try_into().ok(),
        };
        self.proxy.accounts.quotas.configure(self.rate_limit);
    }

    /// Loses all state, and takes a new secret.
    pub fn restart(&mut self) {
        self.proxy = OfflineProxy::new(STATE_BYTES);
        self.proxy.accounts.quotas.configure(self.rate_limit);
        self.secret.0[0] += 1;
    }

    /// Makes the agent's conversation a running one, and then adds this many rounds of prose.
    pub fn running(&mut self, mut agent: Agent, rounds: usize) -> Agent {
        assert_eq!(self.send(&agent).outcome, "forwarded");
        agent.talk(rounds);
        agent
    }

    /// Sends a request, and lets any attempt that it starts run to its end.
    pub fn send(&mut self, agent: &Agent) -> Answer {
        self.proxy.serve(self.read(agent), &mut self.provider, self.now).unwrap().into()
    }

    /// Sends a request, and leaves any attempt running. None if the request waits for it.
    pub fn start(&mut self, agent: &Agent) -> Option<Answer> {
        self.proxy.start(self.read(agent), &mut self.provider, self.now).map(Answer::from)
    }

    pub fn finish_attempts(&mut self) -> Vec<Answer> {
        self.proxy.finish_attempts(&mut self.provider, self.now).into_iter().map(Answer::from).collect()
    }

    pub fn limits(&self, conversation: ConversationId) -> AttemptLimits {
        self.proxy.memory.conversation(conversation).map(|found| found.limits).unwrap_or_default()
    }

    pub fn breaker(&self, conversation: ConversationId) -> BreakerState {
        self.limits(conversation).breaker.state(self.now)
    }

    /// As `plimsoll reset` does.
    pub fn reset(&mut self, conversation: ConversationId) {
        self.proxy.write(
            self.proxy.memory.conversation(conversation).into_iter().flat_map(|found| found.reset()),
            self.now,
        );
    }

    pub fn read(&self, agent: &Agent) -> Arc<ChatRequest> {
        let endpoint = Endpoint::of(agent.path).unwrap();
        let tenant = Tenant(agent.tenant.into());
        let scope = Scope { secret: self.secret, tenant, cache: self.cache.clone() };
        let split = SplitRequest::new(&endpoint, agent.body().into(), scope).unwrap();
        let limit = (self.configured)(Tokens(window(agent.model)));
        let model = Arc::new(ModelProfile::new(agent.model, &endpoint, Upstream::default(), limit, None));
        let transcript = split.body.look_up(model.counter.clone(), false).count().unwrap();
        let mut headers = HeaderMap::new();
        for (name, value) in &agent.headers {
            headers.insert(*name, value.parse().unwrap());
        }
        let origin = Origin {
            endpoint,
            headers: &headers,
            tenant,
            client: agent.client,
            upstream: "simulated",
            model,
            summariser: None,
            settings: self.settings.clone(),
        };
        Arc::new(ChatRequest::new(origin, split.envelope, transcript))
    }
}
