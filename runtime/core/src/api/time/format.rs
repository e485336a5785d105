//! A spelling and a zone that a user has given for the times of an input.

use std::{cell::RefCell, sync::Arc};

use jiff::{SignedDuration, Timestamp, civil, fmt::strtime, tz::TimeZone};

use super::{Time, calendar::locate};
use crate::{Error, Result};

thread_local! {
    pub(super) static CURRENT: RefCell<Option<TimeFormat>> = const { RefCell::new(None) };
}

/// How the times of an input are spelt. A spout reads its rows within [`apply`](Self::apply).
#[derive(Clone, Debug)]
pub struct TimeFormat {
    pub(super) form: Option<Form>,
    pub(super) zone: TimeZone,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Pattern(Arc<str>),
    /// Unix time, with this many places from its unit to nanoseconds.
    Unix(usize),
    Spreadsheet,
}

impl Default for TimeFormat {
    fn default() -> Self {
        Self { form: None, zone: TimeZone::UTC }
    }
}

impl TimeFormat {
    /// Reads a pattern of `strptime`, such as `%d/%m/%Y %H:%M`; or numbers as `seconds` or `millis`
    /// of Unix time, or as the days of a `spreadsheet`. Other spellings that have one reading still work.
    ///
    /// # Errors
    ///
    /// If it is none of those, or the pattern lacks the year, the month or the day.
    pub fn spelt(self, form: &str) -> Result<Self> {
        let form = match form {
            "seconds" => Form::Unix(9),
            "millis" => Form::Unix(6),
            "spreadsheet" => Form::Spreadsheet,
            pattern => {
                let sample = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
                let text = strtime::format(pattern, &sample).map_err(|it| it.to_string());
                text.and_then(|text| by_pattern(pattern, &text, &TimeZone::UTC)).map_err(
                    |cause| {
                        Error::permanent(format_args!(
                            "{pattern:?} cannot read a time ({cause}); give a pattern such as \
                         \"%d/%m/%Y %H:%M\", or seconds, millis or spreadsheet"
                        ))
                    },
                )?;
                Form::Pattern(pattern.into())
            }
        };
        Ok(Self { form: Some(form), ..self })
    }

    /// Takes a time without an offset to be in this zone, such as `Europe/Berlin`, and not in UTC.
    ///
    /// # Errors
    ///
    /// If the zone is unknown.
    pub fn in_zone(self, zone: &str) -> Result<Self> {
        Ok(Self { zone: TimeZone::get(zone).map_err(Error::permanent)?, ..self })
    }

    /// Whether a spelling was given.
    pub fn is_spelt(&self) -> bool {
        self.form.is_some()
    }

    /// Calls `read`, during which this thread parses and deserializes each [`Time`] by this format.
    pub fn apply<T>(&self, read: impl FnOnce() -> T) -> T {
        struct Restore(Option<TimeFormat>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _restore = Restore(CURRENT.replace(Some(self.clone())));
        read()
    }
}

pub(super) fn by_pattern(pattern: &str, text: &str, zone: &TimeZone) -> Result<Time, String> {
    let read = strtime::parse(pattern, text).map_err(|error| error.to_string())?;
    if let Some(timestamp) = read.timestamp() {
        return Ok(timestamp.into());
    }
    // `%Y` takes fewer than four digits too.
    if read.year().is_some_and(|year| year < 1000) {
        return Err("its year is short; `%y` reads two digits".into());
    }
    let named =
        read.iana_time_zone().map(TimeZone::get).transpose().map_err(|it| it.to_string())?;
    let shown = read.to_datetime().map_err(|error| error.to_string())?;
    locate(shown, read.offset(), named.as_ref().unwrap_or(zone))
}

/// To the millisecond, since a spreadsheet keeps it as a float.
pub(super) fn of_day_number(text: &str, zone: &TimeZone) -> Result<Time, String> {
    // Before March 1900, spreadsheets disagree by a day.
    let days = text.parse::<f64>().ok().filter(|days| (61.0..2_958_466.0).contains(days));
    let days = days.ok_or("is no day number from March 1900 to the year 9999")?;
    let since = SignedDuration::from_millis((days * 86_400_000.0).round() as i64);
    locate(civil::date(1899, 12, 30).at(0, 0, 0, 0).saturating_add(since), None, zone)
}
