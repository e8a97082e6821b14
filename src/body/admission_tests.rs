//! The order in which bodies get room.

use http::HeaderMap;
use plimsoll_core::conversation::TenantRule;
use plimsoll_core::transcript::{Secret, Tenant};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::admission::Admission;

const LIMIT: usize = 256_000;

fn tenant(key: usize) -> Tenant {
    TenantRule::Credential.tenant(Secret([0; 4]), &HeaderMap::new(), Some(&format!("key={key}")))
}

#[test]
fn forty_large_requests_go_in_two_waves_and_small_ones_pass_them() {
    let mut admission = Admission::new(LIMIT);
    let wave: Vec<_> = (0..40).filter(|id| admission.grow(*id, tenant(0), 8_400).is_none()).collect();
    assert_eq!(wave.len(), 28);
    for (id, bytes) in [(40, 3_000), (41, 3_000), (42, 400), (43, 1)] {
        assert!(admission.grow(id, tenant(0), bytes).is_none(), "{id}");
    }
    wave.into_iter().for_each(|id| admission.remove(id));
    assert_eq!(admission.waiters(), 0);
}

#[test]
fn the_tenant_that_uses_least_goes_next() {
    let mut admission = Admission::new(LIMIT);
    let mut flood: Vec<_> = (0..10).filter_map(|id| admission.grow(id, tenant(0), 100_000)).collect();
    let mut other = admission.grow(10, tenant(1), 100_000).unwrap();
    admission.remove(0);
    assert!(other.try_recv().is_ok() && flood[0].try_recv().is_err());
    admission.remove(1);
    assert!(flood[0].try_recv().is_ok());
}

#[test]
fn a_request_as_large_as_the_limit_gets_its_turn_among_smaller_ones() {
    let mut admission = Admission::new(LIMIT);
    assert!(admission.grow(0, tenant(0), 20_000).is_none());
    let mut whole = admission.grow(1, tenant(1), LIMIT).unwrap();
    assert!(admission.grow(2, tenant(2), 20_000).is_some());
    assert!(admission.grow(3, tenant(3), 100).is_none());
    admission.remove(0);
    assert!(whole.try_recv().is_ok());
}

#[test]
fn background_summaries_have_bounded_room_of_their_own() {
    let mut admission = Admission::new(LIMIT);
    assert!((0..2).all(|id| admission.grow(id, tenant(0), 100_000).is_none()));
    let mut third = admission.grow(2, tenant(0), 100_000).unwrap();
    assert!(admission.move_to_background(0) && third.try_recv().is_ok());
    assert!(!admission.move_to_background(1));
    admission.remove(0);
    assert!(admission.move_to_background(1));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// Each request grows in steps and then ends. `picks` chooses which one moves next.
    #[test]
    fn every_request_finishes_and_at_most_one_is_past_the_limit(
        mut requests in prop::collection::vec((0..3usize, prop::collection::vec(1..90_000usize, 1..4)), 1..20),
        picks in prop::collection::vec(any::<usize>(), 80),
    ) {
        let mut admission = Admission::new(LIMIT);
        let mut held = vec![0; requests.len()];
        let mut open: Vec<_> = (0..requests.len()).collect();
        let mut waiting = Vec::new();
        for pick in picks {
            if open.is_empty() {
                break;
            }
            let index = open.swap_remove(pick % open.len());
            let (key, steps) = &mut requests[index];
            if let Some(step) = steps.pop() {
                let bytes = held[index] + step;
                waiting.push((index, bytes, admission.grow(index as u64, tenant(*key), bytes)));
            } else {
                admission.remove(index as u64);
                held[index] = 0;
            }
            waiting.retain_mut(|(index, bytes, granted)| {
                let waits = granted.as_mut().is_some_and(|granted| granted.try_recv().is_err());
                if !waits {
                    held[*index] = *bytes;
                    open.push(*index);
                }
                waits
            });
            prop_assert!(held.iter().sum::<usize>() - held.iter().max().unwrap() <= LIMIT);
        }
        prop_assert!(open.is_empty() && waiting.is_empty());
    }
}
