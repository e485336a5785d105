//! Points in time. Components read the clock from their context, so that a simulation can set it.

use std::{
    fmt,
    ops::{Add, Sub},
    time::{Duration, SystemTime},
};

use jiff::{SignedDuration, Timestamp, civil::DateTime, fmt::temporal::DateTimePrinter};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

mod calendar;
mod format;
mod spelling;

pub use self::format::TimeFormat;

/// A point in time, in microseconds since the Unix epoch. It prints and serializes as RFC 3339.
///
/// Arithmetic saturates.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    /// 1970-01-01T00:00:00Z.
    pub const UNIX_EPOCH: Self = Self(0);
    #[doc(hidden)]
    pub const MIN: Self = Self(i64::MIN);
    #[doc(hidden)]
    pub const MAX: Self = Self(i64::MAX);
    /// The start of the year 1, which is before all input and can be stored.
    #[doc(hidden)]
    pub const EARLIEST: Self = Self::from_secs(-62_135_596_800);

    /// The time this many seconds after the Unix epoch.
    pub const fn from_secs(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1_000_000))
    }

    /// The time this many milliseconds after the Unix epoch.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1_000))
    }

    /// The time this many microseconds after the Unix epoch.
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// Whole seconds since the Unix epoch.
    pub const fn as_secs(self) -> i64 {
        self.0.div_euclid(1_000_000)
    }

    /// Whole milliseconds since the Unix epoch.
    pub const fn as_millis(self) -> i64 {
        self.0.div_euclid(1_000)
    }

    /// Microseconds since the Unix epoch.
    pub const fn as_micros(self) -> i64 {
        self.0
    }

    /// As the clocks of a zone such as "Europe/Berlin" show it, in a pattern of `strftime`: `"%F"` is the date.
    ///
    /// # Errors
    ///
    /// If the zone or the pattern is unknown.
    pub fn format(self, pattern: &str, zone: &str) -> crate::Result<String> {
        let zoned = Timestamp::from_microsecond(self.0).and_then(|time| time.in_tz(zone));
        zoned
            .and_then(|time| jiff::fmt::strtime::format(pattern, &time))
            .map_err(crate::Error::permanent)
    }

    /// How long after `earlier` this is, or zero if it is not after it.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }
}

/// It saturates.
pub fn micros(duration: Duration) -> i64 {
    i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(micros(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(micros(duration)))
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_microsecond())
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => Self::UNIX_EPOCH + after,
            Err(before) => Self::UNIX_EPOCH - before.duration(),
        }
    }
}

impl Time {
    /// It reaches a day further than a `Timestamp`, to the end of the year 9999.
    fn in_utc(self) -> Option<DateTime> {
        calendar::EPOCH.checked_add(SignedDuration::from_micros(self.0)).ok()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Timestamp::from_microsecond(self.0).map_err(|_| self.in_utc()) {
            Ok(timestamp) => timestamp.fmt(f),
            Err(Some(shown)) => write!(f, "{shown}Z"),
            Err(None) => write!(f, "{} microseconds from the Unix epoch", self.0),
        }
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            // Under `flatten` or `untagged`, serde reads it back as a spelling, where a bare number
            // would have the unit that its digits suggest.
            return (self.0,).serialize(serializer);
        }
        if let Ok(timestamp) = Timestamp::from_microsecond(self.0) {
            return serializer
                .serialize_str(&DateTimePrinter::new().timestamp_to_string(&timestamp));
        } else if self.in_utc().is_none() {
            return Err(serde::ser::Error::custom(format_args!(
                "{self} is outside the years -9999 to 9999"
            )));
        }
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            spelling::deserialize(deserializer)
        } else {
            Deserialize::deserialize(deserializer).map(|(micros,)| Self(micros))
        }
    }
}
