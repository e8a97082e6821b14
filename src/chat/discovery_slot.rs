//! What one server has told one caller of a model's window, and when to ask it next.

use std::time::{Duration, Instant};

use plimsoll_core::limit::Discovered;

const FRESH: Duration = Duration::from_mins(5);
/// For Ollama, whose window changes with a restart, and for a server that is down.
const BRIEFLY_FRESH: Duration = Duration::from_secs(20);
/// The least time between two probes that are made before a refusal.
const SECOND_LOOK: Duration = Duration::from_secs(5);
/// This many denials in a row are forgotten at once. Some keys may chat and never list models, so after
/// those a pause begins at a second and doubles.
const FREE_DENIALS: u32 = 3;

/// How a probe ended.
pub enum Answer {
    /// The server spoke, though it may have stated no window.
    Given(Discovered),
    Denied,
    Failed,
}

#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub found: Discovered,
    /// When the newest probe began.
    pub started: Option<Instant>,
    pub is_probing: bool,
    fresh_until: Option<Instant>,
    second_look: Option<Instant>,
    denials: u32,
    /// A probe has ended in something other than a denial that is forgotten.
    pub is_settled: bool,
}

impl Slot {
    /// Whether a request that arrived at `arrived` needs a probe. `again` is true before a refusal.
    pub fn is_due(&self, arrived: Instant, again: bool) -> bool {
        if self.is_probing || self.started.is_some_and(|started| started >= arrived) {
            return false;
        }
        self.fresh_until.is_none_or(|until| arrived >= until)
            || again && self.second_look.is_none_or(|last| arrived >= last + SECOND_LOOK)
    }

    pub fn begin(&mut self, now: Instant, again: bool) {
        self.started = Some(now);
        self.is_probing = true;
        if again {
            self.second_look = Some(now);
        }
    }

    pub fn end(&mut self, answer: Answer, now: Instant) {
        self.is_probing = false;
        self.denials = if matches!(answer, Answer::Denied) { self.denials.saturating_add(1) } else { 0 };
        let fresh_for = match answer {
            Answer::Given(found) => {
                self.found = found;
                if found.truncates { BRIEFLY_FRESH } else { FRESH }
            }
            // A server that is down for a moment has not changed its window.
            Answer::Failed => BRIEFLY_FRESH,
            Answer::Denied => match self.denials.checked_sub(FREE_DENIALS + 1) {
                Some(doublings) => Duration::from_secs(2u64.saturating_pow(doublings)).min(FRESH),
                None => Duration::ZERO,
            },
        };
        self.is_settled |= !fresh_for.is_zero();
        self.fresh_until = Some(now + fresh_for);
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::{
        Tokens,
        models::{Output, Window},
    };

    use super::*;

    const MOMENT: Duration = Duration::from_millis(1);
    const WINDOW: Option<Window> = Some(Window { tokens: Tokens(8000), output: Output::Shared });
    const STATED: Answer = Answer::Given(Discovered { window: WINDOW, truncates: false });

    fn probed(mut slot: Slot, answer: Answer, now: Instant, again: bool) -> Slot {
        slot.begin(now, again);
        assert!(!slot.is_due(now + FRESH, true), "one probe at a time");
        slot.end(answer, now);
        slot
    }

    #[test]
    fn a_second_look_comes_at_once_and_then_once_in_five_seconds() {
        let start = Instant::now();
        let slot = probed(Slot::default(), STATED, start, false);
        assert!(!slot.is_due(start, true), "this request's own probe is fresh enough");
        let then = start + MOMENT;
        assert!(!slot.is_due(then, false) && slot.is_due(then, true));
        let slot = probed(slot, STATED, then, true);
        assert!(!slot.is_due(then + SECOND_LOOK / 2, true) && slot.is_due(then + SECOND_LOOK, true));
        assert!(slot.is_due(then + FRESH, false));
    }

    #[test]
    fn a_denial_is_forgotten_but_a_key_that_is_always_denied_asks_ever_less_often() {
        let start = Instant::now();
        let mut slot = probed(Slot::default(), Answer::Denied, start, false);
        assert!(slot.is_due(start + MOMENT, false) && !slot.is_settled);
        let mut probes = 1;
        for now in (1..=600).map(|second| start + Duration::from_secs(second)) {
            if slot.is_due(now, false) {
                (slot, probes) = (probed(slot, Answer::Denied, now, false), probes + 1);
            }
        }
        assert_eq!(probes, 13);
    }

    #[test]
    fn a_window_outlasts_a_fault_but_not_an_answer_without_one() {
        let now = Instant::now();
        let after =
            |answer| probed(probed(Slot::default(), STATED, now, false), answer, now, true).found.window;
        assert_eq!([after(Answer::Failed), after(Answer::Denied)], [WINDOW; 2]);
        assert_eq!(after(Answer::Given(Discovered::default())), None);
    }
}
