//! The time-out on an upstream that sends nothing.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep};

pub struct IdleTimeout {
    pub limit: Duration,
    timer: Pin<Box<Sleep>>,
    /// Whether anything has happened since the timer was set.
    broken: bool,
}

impl IdleTimeout {
    pub fn new(limit: Duration) -> Self {
        Self { limit, timer: Box::pin(sleep(limit)), broken: false }
    }

    pub fn interrupt(&mut self) {
        self.broken = true;
    }

    /// Ready once nothing has happened for the whole limit.
    pub fn poll(&mut self, context: &mut Context) -> Poll<()> {
        if std::mem::take(&mut self.broken)
            && let Some(deadline) = Instant::now().checked_add(self.limit)
        {
            self.timer.as_mut().reset(deadline);
        }
        self.timer.as_mut().poll(context)
    }
}
