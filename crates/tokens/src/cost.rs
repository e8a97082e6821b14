//! Arithmetic on a number of tokens and its bounds.

use std::{
    iter::Sum,
    ops::{Add, AddAssign, Mul},
};

use serde::{Deserialize, Serialize};

use crate::Tokens;

/// A count and the bounds that hold the provider's. It is exact when they meet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Estimate {
    pub tokens: Tokens,
    pub low: Tokens,
    pub high: Tokens,
}

impl Estimate {
    pub const fn exact(tokens: Tokens) -> Self {
        Self { tokens, low: tokens, high: tokens }
    }
}

/// Tokens, or a factor on tokens: the least, the likeliest and the most. Fractions are kept until
/// the total, and a correction may be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub low: f64,
    pub likely: f64,
    pub high: f64,
}

impl Cost {
    pub const ZERO: Self = Self::exact(0.0);
    pub const ONE: Self = Self::exact(1.0);

    pub const fn new(low: f64, likely: f64, high: f64) -> Self {
        Self { low, likely, high }
    }

    pub const fn exact(tokens: f64) -> Self {
        Self::new(tokens, tokens, tokens)
    }

    pub const fn about(tokens: f64, error: f64) -> Self {
        Self::new(tokens - error, tokens, tokens + error)
    }

    /// Each of the three is the larger of the two.
    pub fn max(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.likely.max(other.likely), self.high.max(other.high))
    }

    pub fn tokens(self) -> Tokens {
        Tokens(self.likely.round() as u64)
    }

    pub fn estimate(self) -> Estimate {
        let tokens = self.tokens();
        Estimate {
            tokens,
            low: Tokens(self.low as u64).min(tokens),
            high: Tokens(self.high.ceil() as u64).max(tokens),
        }
    }
}

impl Add for Cost {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.low + other.low, self.likely + other.likely, self.high + other.high)
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul for Cost {
    type Output = Self;
    fn mul(self, share: Self) -> Self {
        Self::new(self.low * share.low, self.likely * share.likely, self.high * share.high)
    }
}

impl Mul<f64> for Cost {
    type Output = Self;
    fn mul(self, times: f64) -> Self {
        self * Self::exact(times)
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::ZERO, Add::add)
    }
}
