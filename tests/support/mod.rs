//! What tests of the whole proxy are built from. A test binary takes it with
//! `#[path = "../support/mod.rs"] mod support;`.
//!
//! ```ignore
//! let rig = Rig::start(8_000, "compaction.strategy = 'summarize'").await;
//! let mut agent = rig.agent(Api::Anthropic);
//! agent.user("Fix the bug.");
//! agent.read("src/a.rs", &prose(1, 500)).await.expect("forwarded");
//! rig.mock.assert_clean();
//! ```
//!
//! | Part | Is |
//! |---|---|
//! | [`Mock`] | a strict provider of all six APIs |
//! | [`Proxy`] | the real binary, as a child process |
//! | [`Rig`] | one of each, wired together |
//! | [`Agent`] | a client that resends its whole history, on any API |

#![allow(dead_code, unused_imports, reason = "each test binary uses its own part")]

pub mod agent;
pub mod content;
pub mod fixed;
pub mod http;
pub mod mock;
pub mod process;
pub mod rig;
pub mod shapes;
pub mod traffic;
pub mod wire;

pub use self::{
    agent::Agent,
    content::{png, prose},
    http::{Request, Response},
    mock::{Api, Kind, Mock, Reply, Settings, Summariser},
    process::Proxy,
    rig::Rig,
};

/// Repeats a check until it gives a value, for a change in the proxy that no event announces.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let repeat = async {
        loop {
            match check().await {
                Some(value) => break value,
                None => tokio::time::sleep(std::time::Duration::from_millis(20)).await,
            }
        }
    };
    patiently(what, repeat).await
}

/// Fails the test, naming `what`, if the future does not finish.
pub async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(mock::PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}
