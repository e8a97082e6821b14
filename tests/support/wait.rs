//! Waiting, with a deadline that turns a hang into a failure.

use std::{panic::Location, time::Duration};

use super::mock::PATIENCE;

/// Waits for the future. If it never finishes, the test fails with a message that names `what`.
pub async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Repeats a check until it gives a value, for a change in the proxy that no event announces.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let repeat = async {
        loop {
            match check().await {
                Some(value) => break value,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    patiently(what, repeat).await
}

/// Calls [`patiently`], with the caller's line as the name.
#[track_caller]
pub fn soon<T>(future: impl Future<Output = T>) -> impl Future<Output = T> {
    let what = format!("the future at {}", Location::caller());
    async move { patiently(&what, future).await }
}

/// Calls [`eventually`] on a condition, with the caller's line as the name.
#[track_caller]
pub fn until(mut holds: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    let what = format!("the condition at {}", Location::caller());
    async move { eventually(&what, async || holds().await.then_some(())).await }
}
