//! What a state machine gives back for one event.

use smallvec::SmallVec;

use super::Report;
use crate::conversation::Writes;

/// The driver applies the effects, and then performs the action.
pub struct Step<A> {
    pub action: A,
    pub effects: Effects,
}

#[derive(Default)]
pub struct Effects {
    pub writes: Writes,
    pub reports: SmallVec<[Report; 2]>,
}

impl Effects {
    pub(super) fn report(&mut self, report: Report) {
        self.reports.push(report);
    }
}
