//! How fast an upload arrives. Only time spent waiting for the client counts, not time spent waiting for room.

use std::time::Duration;

/// While other requests wait for room, an upload that holds some must bring `LEAST_BYTES` in each
/// `PERIOD`. That is 256 kbit/s, below any link that an agent is usable on.
const PERIOD: Duration = Duration::from_secs(2);
const LEAST_BYTES: usize = 64 << 10;
/// Room is set aside for what an upload would bring in this many periods.
const PERIODS_AHEAD: usize = 15;
/// After this much silence, nothing is set aside for an upload until it goes on.
pub const PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Pace {
    pub silence: Duration,
    period: Duration,
    bytes: usize,
    /// What the last whole period brought.
    last: Option<usize>,
}

impl Pace {
    /// Records a wait and what it brought. True if that ends a period that brought too little.
    pub fn lags(&mut self, bytes: usize, waited: Duration) -> bool {
        self.silence = if bytes == 0 { self.silence + waited } else { Duration::ZERO };
        self.period += waited;
        self.bytes += bytes;
        if self.period < PERIOD {
            return false;
        }
        self.period = Duration::ZERO;
        *self.last.insert(std::mem::take(&mut self.bytes)) < LEAST_BYTES
    }

    /// The most bytes that are likely to come soon.
    pub fn forecast(&self) -> usize {
        if self.silence >= PAUSE {
            return 0;
        }
        self.last.map_or(usize::MAX, |last| last.max(self.bytes).saturating_mul(PERIODS_AHEAD))
    }
}
