//! The Valkey or Redis store through which replicas share records and attempts. After any error
//! or time-out it is left alone until `join` succeeds again, so no request waits for it twice.

use std::{
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Context;
use arc_swap::ArcSwapOption;
use redis::{
    AsyncConnectionConfig, FromRedisValue, RedisError, Script, ScriptInvocation, aio::MultiplexedConnection,
};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use plimsoll_core::{
    Time,
    conversation::{CHAINED, Found, Keys, RecordKey, Stored, stored_format},
    transcript::{Prefix, Secret},
};

/// The store is asked about this many prefixes, which is several windows of ordinary rounds.
const MAX_DEPTH: usize = 8192;
/// How long the attempt of a replica that died holds up its conversation.
const LEASE: Duration = Duration::from_secs(5);
/// No request waits for a connection, so it gets time for TLS and a distant server.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Many times the period at which replicas ask for the secret, however short `state.idle` is.
const MIN_SECRET_LIFE: Duration = Duration::from_mins(1);

static RECALL: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("recall.lua")));
/// ARGV: the idle time, then a kind, a revision and a record for each key.
static WRITE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "for index, key in ipairs(KEYS) do
           local kind, revision, record = unpack(ARGV, 3 * index - 1, 3 * index + 1)
           if tonumber(revision) > tonumber(redis.call('HGET', key, kind .. ':revision') or 0) then
             redis.call('HSET', key, kind, record, kind .. ':revision', revision)
             redis.call('PEXPIRE', key, ARGV[1])
           end
         end",
    )
});
/// The first secret offered stands, until no replica has asked for it for the given time.
static AGREE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "redis.call('SET', KEYS[1], ARGV[1], 'NX'); redis.call('PEXPIRE', KEYS[1], ARGV[2])
         return redis.call('GET', KEYS[1])",
    )
});
/// Takes the first key, unless any of them is taken.
static ACQUIRE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "for _, key in ipairs(KEYS) do if redis.call('EXISTS', key) == 1 then return 0 end end
         redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]); return 1",
    )
});
/// Takes the lease again if the store has lost it. A time of 0 gives it up.
static RENEW: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "redis.call('SET', KEYS[1], ARGV[1], 'NX')
         if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end",
    )
});

pub struct Shared {
    client: redis::Client,
    link: ArcSwapOption<MultiplexedConnection>,
    timeout: Duration,
    idle_ms: u64,
    reported_down: AtomicBool,
    outages: AtomicU64,
}

/// Held for the length of an attempt.
#[derive(Default)]
pub struct Lease {
    _renewal: Option<DropGuard>,
}

impl Shared {
    pub fn new(url: &str, timeout: Duration, idle: Duration) -> anyhow::Result<Self> {
        // The library's own message may quote the URL, and so its password.
        let client = redis::Client::open(url)
            .ok()
            .context("`state.url` must look like redis://HOST:PORT or rediss://HOST:PORT")?;
        let idle_ms = idle.as_millis().try_into()?;
        Ok(Self {
            client,
            link: ArcSwapOption::empty(),
            timeout,
            idle_ms,
            reported_down: false.into(),
            outages: 0.into(),
        })
    }

    pub fn health(&self) -> (bool, u64) {
        (self.link.load().is_some(), self.outages.load(Relaxed))
    }

    /// Offers our secret to the store, and returns the one that it holds.
    pub async fn join(&self, ours: Secret) -> Option<Secret> {
        let agreed = async {
            let mut link = match self.link.load_full() {
                Some(link) => MultiplexedConnection::clone(&link),
                None => {
                    let config = AsyncConnectionConfig::new()
                        .set_connection_timeout(Some(CONNECT_TIMEOUT))
                        .set_response_timeout(Some(self.timeout));
                    self.client.get_multiplexed_async_connection_with_config(&config).await?
                }
            };
            let offer = serde_json::to_string(&ours.0).unwrap_or_default();
            let kept_ms = self.idle_ms.max(MIN_SECRET_LIFE.as_millis() as u64);
            let held: String =
                AGREE.key("plimsoll:secret").arg(offer).arg(kept_ms).invoke_async(&mut link).await?;
            Ok((link, held))
        };
        let (link, held) = agreed.await.inspect_err(|error| self.lose(error)).ok()?;
        self.link.store(Some(Arc::new(link)));
        if self.reported_down.swap(false, Relaxed) {
            tracing::info!("the state store is back");
        }
        serde_json::from_str(&held).ok().map(Secret)
    }

    /// Returns the records that the store has and `ours` lacks, and sends it those that it lacks.
    pub async fn exchange(
        self: &Arc<Self>,
        chain: &[Prefix],
        keys: Keys,
        ours: &Found,
    ) -> Vec<(RecordKey, Stored)> {
        if self.link.load().is_none() {
            return Vec::new();
        }
        let skipped = chain.len().saturating_sub(MAX_DEPTH);
        let mut places: Vec<_> = chain.iter().skip(skipped).map(|prefix| RecordKey::from(*prefix)).collect();
        // Each query has a kind, the last and first place to look (from 1), and what we hold at the first.
        let mut queries = Vec::new();
        for kind in CHAINED {
            let held = ours.get(kind).filter(|(position, _)| position.0 > skipped);
            queries.push((
                kind,
                places.len(),
                held.map_or(1, |(position, _)| position.0 - skipped),
                held.map(|held| held.1),
            ));
        }
        for (key, kind) in Found::unchained(keys) {
            places.push(key);
            queries.push((kind, places.len(), places.len(), ours.get(kind).map(|held| held.1)));
        }
        let mut call = RECALL.arg(self.idle_ms);
        call.key(places.iter().map(record_key).collect::<Vec<_>>());
        for (kind, last, first, held) in &queries {
            call.arg(<&str>::from(kind)).arg(last).arg(first).arg(held.map_or(0, |held| held.revision.0));
        }
        let Some(finds) = self.run::<Vec<(usize, usize, u64, Vec<u8>)>>(&call).await else {
            return Vec::new();
        };

        let place = |index: usize| places.get(index.checked_sub(1)?).copied();
        let lacking = queries.iter().enumerate().filter_map(|(number, (_, _, first, held))| {
            let held = (*held)?;
            let is_as_new = |(query, index, revision, _): &(usize, usize, u64, _)| {
                *query == number && (index, *revision) >= (first, held.revision.0)
            };
            Some((place(*first)?, held.clone())).filter(|_| !finds.iter().any(is_as_new))
        });
        let lacking: Vec<_> = lacking.collect();
        if !lacking.is_empty() {
            self.push(lacking);
        }
        let news = |(_, index, revision, bytes): &(_, usize, u64, Vec<u8>)| {
            Some((
                place(*index)?,
                Stored { record: stored_format::decode(bytes)?, revision: Time(*revision) },
            ))
        };
        finds.iter().filter_map(news).collect()
    }

    pub fn push(self: &Arc<Self>, records: Vec<(RecordKey, Stored)>) -> JoinHandle<()> {
        let shared = self.clone();
        tokio::spawn(async move {
            let mut call = WRITE.arg(shared.idle_ms);
            for (key, stored) in &records {
                if let Some(bytes) = stored_format::encode(&stored.record) {
                    call.key(record_key(key))
                        .arg(<&str>::from(stored.kind()))
                        .arg(stored.revision.0)
                        .arg(bytes);
                }
            }
            shared.run::<()>(&call).await;
        })
    }

    /// Without the store, each replica makes its own attempts.
    pub async fn lease(self: &Arc<Self>, chain: &[Prefix], key: Prefix) -> Option<Lease> {
        let lease_key = |key: &Prefix| format!("plimsoll:attempt:{}", key.0);
        let own = lease_key(&key);
        let token = getrandom::u64().unwrap_or_default();
        let mut call = ACQUIRE.key(&own);
        call.key(chain.iter().rev().take(MAX_DEPTH).map(lease_key).collect::<Vec<_>>());
        if self.run::<bool>(call.arg(token).arg(LEASE.as_millis() as u64)).await == Some(false) {
            return None;
        }
        let shared = self.clone();
        let released = CancellationToken::new();
        let lease = Lease { _renewal: Some(released.clone().drop_guard()) };
        tokio::spawn(async move {
            let mut held = true;
            while held {
                held = tokio::time::timeout(LEASE / 3, released.cancelled()).await.is_err();
                let time = if held { LEASE.as_millis() as u64 } else { 0 };
                shared.run::<()>(RENEW.key(&own).arg(token).arg(time)).await;
            }
        });
        Some(lease)
    }

    async fn run<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Option<T> {
        let mut link = MultiplexedConnection::clone(&*self.link.load_full()?);
        call.invoke_async(&mut link).await.inspect_err(|error| self.lose(error)).ok()
    }

    fn lose(&self, error: &RedisError) {
        self.link.store(None);
        if !self.reported_down.swap(true, Relaxed) {
            self.outages.fetch_add(1, Relaxed);
            // The error's details can quote a record.
            tracing::warn!(
                error = error.category(),
                code = error.code(),
                "the state store is not answering: serving from memory"
            );
        }
    }
}

fn record_key(key: &RecordKey) -> String {
    format!("plimsoll:record:{key}")
}
