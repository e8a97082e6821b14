//! Keeps slow work off the workers, so that small requests never queue behind a large one.

use std::sync::LazyLock;
use std::thread::available_parallelism;

use tokio::sync::Semaphore;

/// Even with fewer cores, so that one or two huge requests do not hold up all other large ones.
const MIN_THREADS: usize = 4;
/// Name look-ups share a runtime's blocking threads.
const LOOKUP_THREADS: usize = 2;

static THREADS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(turns()));

/// More threads than cores would finish no sooner, and each holds memory while it runs.
fn turns() -> usize {
    available_parallelism().map_or(0, usize::from).max(MIN_THREADS)
}

/// For one runtime. A turn ends before its thread is idle, so without this bound a busy runtime
/// keeps gaining threads, each with a heap of its own.
pub fn max_blocking_threads() -> usize {
    turns() + LOOKUP_THREADS
}

/// Offloads the work if it is slow, and otherwise runs it here.
pub async fn offload_if<T: Send + 'static>(is_slow: bool, work: impl FnOnce() -> T + Send + 'static) -> T {
    if is_slow { offload(work).await } else { work() }
}

/// Runs the work on another thread, once one is free.
pub async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let turn = THREADS.acquire().await;
    // The turn goes along, because the work outlasts a client that leaves.
    let in_turn = move || {
        let _turn = turn;
        work()
    };
    match tokio::task::spawn_blocking(in_turn).await {
        Ok(done) => done,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and this task with it.
        Err(_) => std::future::pending().await,
    }
}
