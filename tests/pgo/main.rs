//! The traffic from which `scripts/optimise` learns which code is busy. The compiler makes the rest
//! small and slow, so all that an ordinary request uses must be here.

#[path = "../support/mod.rs"]
mod support;

use std::{fs, path::Path};

use http_body_util::{BodyExt, Full};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use rustix::process::Signal;
use support::{Agent, Api, Mock, Proxy, Settings, mock::Encoding, png, rig::limit};

const WINDOW: u64 = 32_000;
const PROMPTS: usize = 1_000;
const ROUNDS: usize = 60;
const OTHER_SCRIPTS: &str =
    "Судно с грузом зерна вышло из порта. 船长在清晨检查了吃水线。Die Flut kam früh. 🙂";

#[tokio::test(flavor = "multi_thread")]
async fn prompts_and_agents_are_served_on_every_api_with_and_without_tls() {
    let mock = Mock::start(Settings::window(WINDOW)).await;
    let folder = tempfile::tempdir().unwrap();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (cert, key) = (folder.path().join("cert.pem"), folder.path().join("key.pem"));
    fs::write(&cert, made.cert.pem()).unwrap();
    fs::write(&key, made.signing_key.serialize_pem()).unwrap();

    // One proxy stands behind another, so that both ends of TLS and HTTP/2 are used.
    let plain = Proxy::start(&mock.url(), &limit(WINDOW)).await;
    let tls = format!("tls = {{ cert_file = {cert:?}, key_file = {key:?} }}");
    let inner = Proxy::start(&mock.url(), &(tls + &limit(WINDOW))).await;
    let outer = Proxy::start(&inner.url, &format!("ca_file = {cert:?}{}", limit(WINDOW))).await;

    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let sources = ["src", "crates/core/src"].map(|folder| sources(&root.join(folder))).concat();
    let lines: Vec<_> = sources.lines().collect();
    let mut passages = lines.chunks(20).map(|lines| lines.join("\n")).cycle();
    for (proxy, compress) in [(&plain, None), (&outer, Some(Encoding::Gzip))] {
        mock.set(|settings| settings.compress = compress);
        for (api, stream) in Api::ALL.into_iter().flat_map(|api| [(api, false), (api, true)]) {
            let agent = Agent::new(api, &proxy.url).streaming(stream);
            send_prompts(&agent, passages.by_ref().take(PROMPTS)).await;
            work(agent, &mut passages).await;
        }
        assert!(proxy.metric("plimsoll_checkpoints_total", &[]).await >= 12.0);
    }

    // A profile is written only at an orderly exit.
    for mut proxy in [plain, outer, inner] {
        proxy.signal(Signal::TERM);
        assert!(proxy.child.wait().await.unwrap().success());
    }
}

/// One-off prompts, on one connection.
async fn send_prompts(agent: &Agent, prompts: impl Iterator<Item = String>) {
    let client = Client::builder(TokioExecutor::new()).build_http();
    for prompt in prompts {
        let mut agent = agent.clone().header("user-agent", "training/1").header("accept", "application/json");
        agent.user(&prompt);
        let ours = agent.request();
        let mut request = http::Request::post(ours.url).body(Full::new(ours.body)).unwrap();
        *request.headers_mut() = ours.headers;
        let (head, body) = client.request(request).await.unwrap().into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        assert!(head.status.is_success(), "{body:?}");
    }
}

/// A conversation that outgrows its window.
async fn work(agent: Agent, passages: &mut impl Iterator<Item = String>) {
    let mut agent = agent.begin().await;
    agent.user_with(OTHER_SCRIPTS, Some(&png(1280, 800, 100_000)));
    for round in 0..ROUNDS {
        let file: String = passages.by_ref().take(4).collect();
        agent.read(&format!("src/{round}.rs"), &file).await.ok();
    }
    agent.request().compressed(Encoding::Zstd).send().await.ok();
}

fn sources(path: &Path) -> String {
    let Ok(entries) = fs::read_dir(path) else { return fs::read_to_string(path).unwrap() };
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| sources(path)).collect()
}
