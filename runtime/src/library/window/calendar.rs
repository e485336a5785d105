//! Days, weeks and months in a time zone.

use std::{cell::Cell, str::FromStr, time::Duration};

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use stormglass_core::internal::{CalendarUnit, WindowSpec};

use crate::{Error, Result};

const DAY: i64 = 86_400_000_000;

/// The length of a window that is chosen at the start, as in `#[window(args.period, zone = &args.zone)]`.
/// It is parsed from `day`, `week`, `month`, or a duration such as `90s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// From midnight to midnight, which may be 23 or 25 hours.
    Day,
    /// From Monday to Monday.
    Week,
    /// From the first to the first.
    Month,
    /// Always this long, and aligned to the Unix epoch. Its zone must be UTC.
    Fixed(Duration),
}

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.to_ascii_lowercase().as_str() {
            "day" => Self::Day,
            "week" => Self::Week,
            "month" => Self::Month,
            _ => Self::Fixed(humantime::parse_duration(text).map_err(|error| {
                format!("it is neither day, week, month nor a duration such as 60s: {error}")
            })?),
        })
    }
}

impl Period {
    pub(crate) fn windows(self, every: Option<Duration>, zone: &str) -> Result<WindowSpec> {
        let found = find_zone(zone)?;
        let zone = found.iana_name().unwrap_or(zone);
        let unit = match self {
            Self::Day => CalendarUnit::Day,
            Self::Week => CalendarUnit::Week,
            Self::Month => CalendarUnit::Month,
            Self::Fixed(length) if zone == "UTC" => {
                return Ok(WindowSpec::Time { length, every: every.unwrap_or(length) });
            }
            Self::Fixed(_) => {
                return Err(Error::permanent(format_args!(
                    "windows of a fixed length are aligned to UTC; for {zone}, use day, week or month"
                )));
            }
        };
        match every {
            Some(_) => {
                Err(Error::permanent("days, weeks and months do not slide; leave out `every`"))
            }
            None => Ok(WindowSpec::Calendar { unit, zone: zone.into() }),
        }
    }
}

fn find_zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        Error::permanent(format_args!(
            "{name:?} is no time zone; use a name such as \"Europe/Berlin\" or \"UTC\""
        ))
    })
}

pub(super) struct Calendar {
    unit: CalendarUnit,
    zone: TimeZone,
    /// The bounds that were last asked for. Most tuples share them.
    recent: Cell<[i64; 2]>,
}

impl Calendar {
    pub fn new(unit: CalendarUnit, zone: &str) -> Result<Self> {
        Ok(Self { unit, zone: find_zone(zone)?, recent: Cell::new([0; 2]) })
    }

    /// The start and the end of the window around `at`, all in microseconds.
    #[inline]
    pub fn bounds(&self, at: i64) -> [i64; 2] {
        let [start, end] = self.recent.get();
        if !(start..end).contains(&at) {
            // Beyond the years that have a calendar, each day of UTC is a window.
            let day = at.saturating_sub(at.rem_euclid(DAY));
            self.recent.set(self.look_up(at).unwrap_or([day, day.saturating_add(DAY)]));
        }
        self.recent.get()
    }

    fn look_up(&self, at: i64) -> Result<[i64; 2], jiff::Error> {
        let date = self.zone.to_datetime(Timestamp::from_microsecond(at)?).date();
        let (mut first, span) = match self.unit {
            CalendarUnit::Day => (date, 1.day()),
            CalendarUnit::Week => {
                (date.checked_sub(date.weekday().to_monday_zero_offset().days())?, 1.week())
            }
            CalendarUnit::Month => (date.first_of_month(), 1.month()),
        };
        let midnight = |date: jiff::civil::Date| {
            self.zone.to_timestamp(date.into()).map(Timestamp::as_microsecond)
        };
        // A clock that is put back over midnight shows a day that has ended.
        if midnight(first.checked_add(span)?)? <= at {
            first = first.checked_add(span)?;
        }
        Ok([midnight(first)?, midnight(first.checked_add(span)?)?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Time;

    #[test]
    fn windows_follow_the_local_midnight() {
        use CalendarUnit::{Day, Month, Week};
        for (unit, zone, inside, start, hours) in [
            (Day, "Europe/Berlin", "2026-03-29T21:59:59Z", "2026-03-28T23:00:00Z", 23.0),
            (Day, "europe/berlin", "2026-10-24T22:00:00Z", "2026-10-24T22:00:00Z", 25.0),
            (Day, "Australia/Lord_Howe", "2026-10-04T00:00:00Z", "2026-10-03T13:30:00Z", 23.5),
            (Day, "America/Sao_Paulo", "2018-11-04T12:00:00Z", "2018-11-04T03:00:00Z", 23.0),
            (Day, "America/St_Johns", "2010-11-07T03:00:00Z", "2010-11-07T02:30:00Z", 25.0),
            (Week, "Europe/Berlin", "2026-03-29T12:00:00Z", "2026-03-22T23:00:00Z", 167.0),
            (Month, "Asia/Kolkata", "2028-01-31T18:30:00Z", "2028-01-31T18:30:00Z", 696.0),
        ] {
            let [inside, start] = [inside, start].map(|it| it.parse::<Time>().unwrap().as_micros());
            let end = start + (hours * 3.6e9) as i64;
            assert_eq!(Calendar::new(unit, zone).unwrap().bounds(inside), [start, end], "{zone}");
        }
    }
}
