//! The one place that reads the wall clock.

use std::time::SystemTime;

use plimsoll_core::Time;

pub fn now() -> Time {
    Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
