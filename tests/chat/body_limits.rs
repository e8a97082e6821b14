//! Providers' limits on a body's bytes and on its number of images.

use crate::{support::*, *};

const WINDOW: u64 = 200_000;

/// Each image is different, and small in tokens.
fn show(agent: &mut Agent, n: u32, bytes: usize) -> String {
    let image = png(32 + n, 32, bytes);
    agent.answered("I see.");
    agent.user_with(&format!("Here is screen {n}."), Some(&image));
    image
}

/// The proxy is not told the limit, so it learns it from the provider's error.
async fn old_images_go(settings: Settings, kind: &str) {
    let rig = Rig::with(settings, &rig::limit(WINDOW)).await;
    for api in Api::ALL {
        let before = rig.mock.stats().oversized;
        let mut agent = rig.running(api).await;
        for n in 0..20 {
            let newest = show(&mut agent, n, 15_000);
            agent.send().await.ok();
            assert!(rig.mock.last(Kind::Chat).text().contains(&newest), "{api:?} lost image {n}");
        }
        assert!(rig.mock.last(Kind::Chat).text().contains("Here is screen 0."), "{api:?}");
        assert_eq!(rig.mock.stats().oversized, before + 1, "{api:?}");
    }
    assert_eq!(rig.proxy.metric("plimsoll_provider_errors_total", &[kind, "retried"]).await, 6.0);
    assert_eq!((rig.mock.stats().summaries, rig.mock.stats().violations), (0, vec![]));
}

#[tokio::test]
async fn after_one_413_old_images_go_and_the_client_sees_no_error() {
    old_images_go(Settings { max_bytes: Some(150_000), ..Settings::window(WINDOW) }, "too_large").await;
}

#[tokio::test]
async fn after_one_error_for_too_many_images_the_old_ones_go() {
    old_images_go(Settings { max_images: Some(6), ..Settings::window(WINDOW) }, "too_many_images").await;
}

#[tokio::test]
async fn a_documented_limit_is_met_with_no_error() {
    let settings = Settings { max_images: Some(100), ..Settings::window(WINDOW) };
    let rig = Rig::with(settings, &rig::limit(WINDOW)).await;
    let mut agent = rig.agent(Api::Anthropic).model("claude-haiku-4-5").begin().await;
    (0..100).for_each(|n| drop(show(&mut agent, n, 100)));
    agent.send().await.expect("forwarded");
    show(&mut agent, 100, 100);
    agent.send().await.expect("compacted");
    rig.mock.assert_clean();
}

#[tokio::test]
async fn a_413_that_no_removal_can_mend_is_relayed() {
    let settings = Settings { max_bytes: Some(50_000), ..Settings::window(LIMIT) };
    let rig = Rig::with(settings, &rig::limit(LIMIT)).await;
    let mut agent = rig.running(Api::Anthropic).await;
    show(&mut agent, 0, 60_000);
    assert_eq!(agent.send().await.says("request_too_large").status, 413);
    assert_eq!(rig.mock.stats().oversized, 1);
}
