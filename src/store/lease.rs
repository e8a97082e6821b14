//! A replica's claim on a conversation's one summary attempt. Every release uses the same keys for it.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use plimsoll_core::transcript::Prefix;
use redis::Script;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{damage::Damage, records::MAX_DEPTH, shared::Shared};

/// How long the attempt of a replica that died holds up its conversation.
const LEASE: Duration = Duration::from_secs(5);

/// Takes the first key, unless any of them is taken. ARGV: a token and the lease's time. Returns whether
/// it did, and how many keys it deleted because they would outlast any lease.
static ACQUIRE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local deleted = 0
         for _, key in ipairs(KEYS) do
           local left = redis.call('PTTL', key)
           if left == -1 or left > 4 * ARGV[2] then deleted = deleted + redis.call('DEL', key)
           elseif left >= 0 then return {0, deleted} end
         end
         redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]); return {1, deleted}",
    )
});
/// Takes the lease again if the store has lost it. A time of 0 gives it up.
static RENEW: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "redis.call('SET', KEYS[1], ARGV[1], 'NX')
         if redis.pcall('GET', KEYS[1]) == ARGV[1] then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end",
    )
});

/// Held for the length of an attempt.
#[derive(Default)]
pub struct Lease {
    _renewal: Option<DropGuard>,
}

/// None while another replica has the lease. Without the store, each replica makes its own attempts.
pub async fn acquire(shared: &Arc<Shared>, chain: &[Prefix], key: Prefix) -> Option<Lease> {
    let lease_key = |key: &Prefix| format!("plimsoll:attempt:{}", key.0);
    let own = lease_key(&key);
    let token = getrandom::u64().unwrap_or_default();
    let mut call = ACQUIRE.key(&own);
    call.key(chain.iter().rev().take(MAX_DEPTH).map(lease_key).collect::<Vec<_>>());
    let (taken, deleted) =
        shared.run(call.arg(token).arg(LEASE.as_millis() as u64)).await.unwrap_or((true, 0));
    shared.damage.report(Damage::Key, deleted);
    if !taken {
        return None;
    }
    let shared = shared.clone();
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
