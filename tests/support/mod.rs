//! The harness for all black-box tests.
//!
//! ```ignore
//! let rig = Rig::start(8_000, "compaction.strategy = 'summarize'").await;
//! let mut agent = rig.agent(Api::Anthropic);
//! agent.user("Fix the bug.");
//! agent.read("src/a.rs", &prose(1, 500)).await.expect("forwarded");
//! rig.mock.assert_clean();
//! ```
//!
//! | Part | What it is |
//! |---|---|
//! | [`plimsoll`], [`Proxy`] | the real binary, as a command and as a running server |
//! | [`Mock`] | a strict provider of all six APIs |
//! | [`Recorder`], [`wire::Wire`] | an upstream that keeps each request, and one whose bytes the test writes |
//! | [`Rig`], [`TransportRig`] | a proxy in front of the mock, and in front of one of those two |
//! | [`Agent`] | a client that resends its whole history, on any API |
//! | [`shapes`], [`fixed`] | the requests of real coding agents, and histories that never vary |

#![allow(dead_code, unused_imports, reason = "each test target uses a part of the harness")]

pub mod agent;
pub mod client;
pub mod content;
pub mod fixed;
pub mod mock;
pub mod process;
pub mod recorder;
pub mod response;
pub mod rig;
pub mod shapes;
pub mod sizes;
pub mod traffic;
pub mod transport_rig;
pub mod wait;
pub mod wire;

pub use self::{
    agent::Agent,
    client::{Request, get, next_data, send, send_http2, whole},
    content::{png, prose},
    mock::{Api, Kind, Mock, Reply, Settings, Summariser},
    process::{Proxy, plimsoll},
    recorder::Recorder,
    response::{Response, assert_refused},
    rig::Rig,
    transport_rig::TransportRig,
    wait::{eventually, patiently, soon, until},
};
