//! What `#[window]` says.

use std::{fmt, sync::Arc, time::Duration};

use super::steps::INSTANT;

#[derive(Clone, Debug, PartialEq)]
pub enum WindowSpec {
    Time { length: Duration, every: Duration },
    Count { tuples: u32, every: u32 },
    Session { gap: Duration },
    Calendar { unit: CalendarUnit, zone: Arc<str> },
}

/// Each has the number of days that it never exceeds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CalendarUnit {
    Day = 2,
    Week = 8,
    Month = 32,
}

impl WindowSpec {
    pub fn closes_by_time(&self) -> bool {
        !matches!(self, Self::Count { .. })
    }

    /// How long after a tuple its last window closes, at most.
    pub fn delay(&self) -> Duration {
        match *self {
            Self::Time { length, .. } => length,
            Self::Count { .. } => INSTANT,
            Self::Session { gap } => gap,
            Self::Calendar { unit, .. } => Duration::from_hours(24 * unit as u64),
        }
    }
}

impl fmt::Display for WindowSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let human = humantime::format_duration;
        match *self {
            Self::Time { length, every } if length == every => write!(f, "{}", human(length)),
            Self::Time { length, every } => write!(f, "{} every {}", human(length), human(every)),
            Self::Count { tuples, every } if tuples == every => write!(f, "{tuples} tuples"),
            Self::Count { tuples, every } => write!(f, "{tuples} tuples every {every}"),
            Self::Session { gap } => write!(f, "sessions with a gap of {}", human(gap)),
            Self::Calendar { unit, ref zone } => {
                write!(f, "a {} in {zone}", format!("{unit:?}").to_lowercase())
            }
        }
    }
}
