//! The `model` label. Clients choose model names, so only a bounded number become labels.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
};

/// More than one company uses.
const MAX_KNOWN: usize = 60;
/// A local server answers to any name, so these cannot be allowed to crowd out the known ones.
const MAX_UNKNOWN: usize = 20;
const MAX_NAME: usize = 100;

#[derive(Default)]
pub struct ModelLabels {
    known: Mutex<HashSet<Arc<str>>>,
    unknown: Mutex<HashSet<Arc<str>>>,
}

impl ModelLabels {
    pub const OTHER: &str = "other";

    /// Whether the name is a label. It becomes one if it has `earned` a place and there is one.
    pub fn admit(&self, name: &Arc<str>, in_catalogue: bool, earned: bool) -> bool {
        let (pool, most) = if in_catalogue { (&self.known, MAX_KNOWN) } else { (&self.unknown, MAX_UNKNOWN) };
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:/@".contains(&byte);
        let mut labels = pool.lock().unwrap_or_else(PoisonError::into_inner);
        if earned && labels.len() < most && (1..=MAX_NAME).contains(&name.len()) && name.bytes().all(plain) {
            labels.insert(name.clone());
        }
        labels.contains(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invented_names_neither_grow_the_labels_nor_crowd_out_real_ones() {
        let labels = ModelLabels::default();
        let admitted = (0..2000).filter(|number| labels.admit(&format!("m{number}").into(), false, true));
        assert_eq!(admitted.count(), MAX_UNKNOWN);
        assert!(labels.admit(&"gpt-5".into(), true, true));
    }

    #[test]
    fn a_name_that_no_upstream_accepted_or_that_is_not_plain_is_other() {
        let labels = ModelLabels::default();
        assert!(!labels.admit(&"typo".into(), false, false));
        assert!(!labels.admit(&"two\nlines".into(), false, true));
    }
}
