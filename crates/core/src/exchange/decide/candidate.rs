//! A rewrite on the way down the ladder.

use crate::{Tokens, compact::Rewrite};

#[derive(Clone)]
pub struct Candidate {
    pub rewrite: Rewrite,
    /// The steps that made the rewrite's checkpoint, if it is new.
    pub steps: Vec<LadderStep>,
    /// The prune repeats earlier ones, and so counts against the cap.
    pub loops: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum LadderStep {
    Prune,
    Summarize,
    Clip,
}

impl Candidate {
    pub fn new(rewrite: Rewrite) -> Self {
        Self { rewrite, steps: Vec::new(), loops: false }
    }

    /// The candidate after `step`, which is listed only if it changed anything.
    pub fn then(&self, step: LadderStep, rewrite: Rewrite) -> Self {
        let mut steps = self.steps.clone();
        if !rewrite.is_same(&self.rewrite) {
            steps.push(step);
        }
        Self { rewrite, steps, loops: self.loops }
    }

    pub fn tokens(&self) -> Tokens {
        self.rewrite.tokens()
    }
}
