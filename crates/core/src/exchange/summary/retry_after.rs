//! How long a provider asks us to wait.

use std::time::{Duration, UNIX_EPOCH};

use http::HeaderMap;

use crate::Time;

const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

#[derive(Clone, Copy)]
pub enum RetryAfter {
    Delay(Duration),
    Date(Time),
}

impl RetryAfter {
    pub fn read(headers: &HeaderMap) -> Option<Self> {
        let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
        let delay =
            |name, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
        let delay = delay("retry-after-ms", 0.001).or_else(|| delay("retry-after", 1.0));
        delay.map(Self::Delay).or_else(|| date(text("retry-after")?).map(Self::Date))
    }

    pub fn left(self, now: Time) -> Duration {
        match self {
            Self::Delay(delay) => delay,
            Self::Date(date) => date.since(now),
        }
    }
}

/// Reads the one form of date that HTTP lets a server send.
fn date(text: &str) -> Option<Time> {
    let [_, day, month, year, time, "GMT"] = text.split(' ').collect::<Vec<_>>()[..] else { return None };
    let month = MONTHS.iter().position(|name| *name == month)? + 1;
    let date = humantime::parse_rfc3339(&format!("{year}-{month:02}-{day}T{time}Z")).ok()?;
    Some(Time(0) + date.duration_since(UNIX_EPOCH).ok()?)
}
