//! The time-out on an upstream that sends nothing.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep};

thread_local! {
    /// Putting a timer off is far cheaper than starting and stopping one.
    static SPARE: Cell<Option<Pin<Box<Sleep>>>> = const { Cell::new(None) };
}

pub struct IdleTimeout {
    pub limit: Duration,
    timer: Option<Pin<Box<Sleep>>>,
    /// Whether anything has happened since the timer was set.
    broken: bool,
}

impl IdleTimeout {
    pub fn new(limit: Duration) -> Self {
        Self { limit, timer: SPARE.take(), broken: true }
    }

    pub fn interrupt(&mut self) {
        self.broken = true;
    }

    /// Ready once nothing has happened for the whole limit.
    pub fn poll(&mut self, context: &mut Context) -> Poll<()> {
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(self.limit)));
        if std::mem::take(&mut self.broken)
            && let Some(deadline) = Instant::now().checked_add(self.limit)
        {
            timer.as_mut().reset(deadline);
        }
        timer.as_mut().poll(context)
    }
}

impl Drop for IdleTimeout {
    fn drop(&mut self) {
        let _ = SPARE.try_with(|spare| spare.set(self.timer.take()));
    }
}
