//! The spellings from which a [`Time`] is read. One that could mean two times is refused.

use std::{cell::Cell, fmt, ops::Range, str::FromStr};

use jiff::{Timestamp, civil, tz::TimeZone};
use serde::{Deserializer, de};

use super::{
    Time, calendar,
    format::{CURRENT, Form, TimeFormat, by_pattern, of_day_number},
};
use crate::Error;

/// As a spreadsheet's day numbers, these are the years 1927 to 2118. As seconds they are one day of 1970.
const DAY_NUMBERS: Range<u32> = 10_000..80_000;

thread_local! {
    /// The date that was read last, and its start in seconds.
    static LAST_DAY: Cell<(civil::Date, i64)> = const { Cell::new((civil::date(1970, 1, 1), 0)) };
}

/// Reads RFC 3339, RFC 2822, the common log format, other dates that have one reading, and Unix time.
///
/// A time with no zone is UTC. The unit of a Unix time follows from its digits before any point:
/// up to 10 are seconds, 13 milliseconds, 16 microseconds and 19 nanoseconds.
impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim_ascii();
        CURRENT.with_borrow(|format| {
            if format.as_ref().is_none_or(|it| !it.is_spelt())
                && let Some(time) = usual(text)
            {
                return Ok(time);
            }
            let time = match format {
                Some(TimeFormat { form, zone }) => parse(text, form.as_ref(), zone),
                None => parse(text, None, &TimeZone::UTC),
            };
            time.map_err(|cause| {
                let shown = &text[..text.floor_char_boundary(80)];
                let fix = match format {
                    Some(_) => {
                        "give its spelling with `--time-format`, and its zone with `--time-zone`"
                    }
                    None => "write a time like 2026-03-04T10:00:00Z, or as Unix time",
                };
                Error::permanent(format_args!("{shown:?} {cause}; {fix}"))
            })
        })
    }
}

/// Unix time in seconds, milliseconds or microseconds, if its digits say which.
#[inline]
fn of_count(count: u64) -> Option<Time> {
    match count.checked_ilog10()? + 1 {
        10 => Some(Time::from_secs(count.cast_signed())),
        13 => Some(Time::from_millis(count.cast_signed())),
        16 => Some(Time(count.cast_signed())),
        _ => None,
    }
}

/// The spellings that machines write. The general parser took a fifth of the time to read a row.
#[inline]
fn usual(text: &str) -> Option<Time> {
    let number = |digits: &[u8]| {
        digits
            .iter()
            .try_fold(0, |sum, it| it.is_ascii_digit().then(|| sum * 10 + u64::from(it - b'0')))
    };
    let Some((shown, [fraction @ .., b'Z'])) = text.as_bytes().split_first_chunk::<19>() else {
        return (text.len() <= 16 && !text.starts_with('0'))
            .then(|| of_count(number(text.as_bytes())?))?;
    };
    let micros = match fraction {
        [] => 0,
        [b'.', digits @ ..] if (1..=6).contains(&digits.len()) => {
            number(digits)? * 10u64.pow(6 - digits.len() as u32)
        }
        _ => return None,
    };
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', _, _] = shown else {
        return None;
    };
    let pair = |at: usize| number(&shown[at..at + 2]).map(|it| it as i8);
    let date = civil::Date::new(number(&shown[..4])? as i16, pair(5)?, pair(8)?).ok()?;
    let clock = civil::Time::new(pair(11)?, pair(14)?, pair(17)?, 0).ok()?;
    if LAST_DAY.get().0 != date {
        LAST_DAY.set((date, date.duration_since(calendar::EPOCH.date()).as_secs()));
    }
    let [hour, minute, second] = [clock.hour(), clock.minute(), clock.second()].map(i64::from);
    Some(Time((LAST_DAY.get().1 + hour * 3600 + minute * 60 + second) * 1_000_000 + micros as i64))
}

fn parse(text: &str, form: Option<&Form>, zone: &TimeZone) -> Result<Time, String> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let is_number = unsigned.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        && unsigned.find('.') == unsigned.rfind('.');
    let spelt =
        || text.parse::<Timestamp>().map(Time::from).or_else(|_| calendar::parse(text, zone));
    match form {
        Some(Form::Pattern(pattern)) => by_pattern(pattern, text, zone).or_else(|cause| {
            let other = if is_number { None } else { spelt().ok() };
            other.ok_or_else(|| format!("does not fit {pattern:?}: {cause}"))
        }),
        _ if !is_number => spelt(),
        Some(Form::Spreadsheet) => of_day_number(text, zone),
        Some(&Form::Unix(places)) => unix(unsigned, unsigned != text, Some(places)),
        None => unix(unsigned, unsigned != text, None),
    }
}

/// The places from the unit of a number to nanoseconds, if its digits tell.
fn places_of(number: &str, whole: &str) -> Result<usize, String> {
    let is_recent = whole.starts_with("19") || whole.starts_with("20");
    match whole.len() {
        8 if is_recent && number.parse::<civil::Date>().is_ok() => {
            Err("could be a date or a count of seconds".into())
        }
        5 if whole.parse().is_ok_and(|days| DAY_NUMBERS.contains(&days)) => {
            Err("could be the day number of a `spreadsheet`, or `seconds` in 1970".into())
        }
        ..=10 => Ok(9),
        13 => Ok(6),
        16 => Ok(3),
        19 => Ok(0),
        digits => Err(format!(
            "has {digits} digits, so its unit is unclear \
             (seconds have up to 10, milliseconds 13, microseconds 16, nanoseconds 19)"
        )),
    }
}

fn unix(number: &str, is_negative: bool, places: Option<usize>) -> Result<Time, String> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() {
        return Err("is not a time".into());
    }
    let places = places.map_or_else(|| places_of(number, whole), Ok)?;
    if whole.len() + places > 19 {
        return Err("has too many digits for its unit".into());
    }
    let fraction = fraction.bytes().chain(std::iter::repeat(b'0')).take(places);
    let nanos = whole.bytes().chain(fraction).fold(0, |n, digit| n * 10 + u64::from(digit - b'0'));
    let micros = (nanos / 1_000) as i64;
    Ok(Time(if is_negative { -micros } else { micros }))
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    deserializer.deserialize_any(Spelling)
}

struct Spelling;

impl Spelling {
    fn visit_number<E: de::Error>(self, number: impl fmt::Display) -> Result<Time, E> {
        de::Visitor::visit_str(self, &compact_str::format_compact!("{number}"))
    }
}

impl<'de> de::Visitor<'de> for Spelling {
    type Value = Time;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a time in RFC 3339, or Unix time")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Time, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Time, E> {
        self.visit_number(number)
    }

    // The usual units skip the digits, which took an eighth of the time to read a line of JSON.
    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Time, E> {
        let is_spelt =
            CURRENT.with_borrow(|format| format.as_ref().is_some_and(TimeFormat::is_spelt));
        of_count(number).filter(|_| !is_spelt).map_or_else(|| self.visit_number(number), Ok)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut micros: A) -> Result<Time, A::Error> {
        micros.next_element()?.map(Time).ok_or_else(|| de::Error::invalid_length(0, &self))
    }

    // A float prints as the shortest decimal that gives it, so .1 stays 100,000 microseconds.
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Time, E> {
        self.visit_number(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-03-04T10:00:00Z.
    const MICROS: i64 = 1_772_618_400_000_000;

    #[test]
    fn every_spelling_gives_the_same_time() {
        for text in [
            "2026-03-04T10:00:00.25Z",
            "2026-03-04 10:00:00.25z",
            " 2026-03-04T15:30:00.250+05:30 ",
            "2026-03-04T11:00:00.25+0100",
            "2026-03-04 10:00:00.25",
            "2026-03-04 9:00:00.25-01:00",
            "2026-03-04 10:00:00.25 UTC",
            "2026-03-04 11:00:00.25 +0100",
            "2026-03-04 10:00:00.25 +0000 UTC",
            "2026-03-04 10:00:00,250",
            "2026-03-04T10:00:00.2500000009Z",
            "2026/03/04 10:00:00.25",
            "2026.03.04 11:00:00.25 +01",
            "4 Mar 2026 10:00:00.25",
            "Wednesday, 4 March 2026 10:00:00.25 GMT",
            "04-MAR-2026 10:00:00.25",
            "Mar 4, 2026, 10:00:00.25 AM",
            "March 4 2026 3:30:00.25 pm GMT+05:30",
            "Wed Mar  4 10:00:00.25 2026",
            "[04/Mar/2026:02:00:00.25 -0800]",
            "1772618400.25",
            "1772618400250",
            "1772618400250000",
            "1772618400250000999",
        ] {
            assert_eq!(text.parse(), Ok(Time(MICROS + 250_000)), "{text}");
        }
        for text in ["Wed, 04 Mar 2026 11:00:00 +0100", "4 Mar 2026 05:00 EST", "2026/3/4 10:00"] {
            assert_eq!(text.parse(), Ok(Time(MICROS)), "{text}");
        }
        for text in ["2026-03-04", "4 Mar 2026", "2026.03.04"] {
            assert_eq!(text.parse(), Ok(Time(MICROS - 36_000_000_000)), "{text}");
        }
        let last: Time = "9999-12-31 23:59:59".parse().unwrap();
        assert_eq!(last.as_secs(), 253_402_300_799);
        assert_eq!(serde_json::to_string(&last).unwrap(), "\"9999-12-31T23:59:59Z\"");
        assert_eq!("-1.5".parse(), Ok(Time(-1_500_000)));
        assert_eq!("0".parse(), Ok(Time::UNIX_EPOCH));
        assert_eq!("9999999999999999999".parse(), Ok(Time(9_999_999_999_999_999)));
    }

    #[test]
    fn a_binary_format_keeps_a_time_that_serde_buffers() {
        #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(untagged)]
        enum Buffered {
            At(Time),
        }
        for time in [Time::from_secs(5), Time::from_secs(500_000), Time(MICROS)] {
            let (sent, mut bytes) = ((time, Buffered::At(time)), Vec::new());
            ciborium::into_writer(&sent, &mut bytes).unwrap();
            assert_eq!(ciborium::from_reader::<(Time, Buffered), _>(&bytes[..]).unwrap(), sent);
        }
    }

    #[test]
    fn the_usual_spellings_mean_what_the_general_parser_makes_of_them() {
        let (mut rng, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let texts = [
                "2026-03-04T10:00:00Z",
                "1969-12-31T23:59:59.123456Z",
                "2024-02-29T00:00:00.5Z",
                "1772618400250",
            ];
            let mut text = texts[rng.usize(..4)].as_bytes().to_vec();
            for _ in 0..2 {
                let at = rng.usize(..text.len());
                text[at] = b"0123456789-:.Z"[rng.usize(..14)];
            }
            let text = String::from_utf8(text).unwrap();
            if let Some(time) = usual(&text) {
                assert_eq!(parse(&text, None, &TimeZone::UTC), Ok(time), "{text}");
                read += 1;
            }
        }
        assert!(read > 2000);
    }

    #[test]
    fn json_numbers_are_unix_time() {
        let times: Vec<Time> =
            serde_json::from_str("[1772618400, 1772618400.1, 1772618400123, -2]").unwrap();
        assert_eq!(times, [MICROS, MICROS + 100_000, MICROS + 123_000, -2_000_000].map(Time));
    }

    #[test]
    fn a_number_means_what_its_digits_mean_as_text() {
        for number in (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]) {
            let text = number.to_string();
            assert_eq!(serde_json::from_str::<Time>(&text).ok(), text.parse().ok(), "{text}");
        }
    }

    #[test]
    fn what_is_ambiguous_or_wrong_is_refused_with_its_cause() {
        for (text, cause) in [
            ("03/04/2026", "day or the month"),
            ("3/4/26 10:00", "day or the month"),
            ("03.04.2026", "day or the month"),
            ("20260304", "a date or a count"),
            ("46085.4", "day number"),
            ("4 Mar 26", "not a time"),
            ("2026-03-04 10:00 IST", "not a time"),
            ("Wed, 04 Mar 2026 10:00:00 CET", "not a time"),
            ("20260304100000", "14 digits"),
            ("2026-03-04T10:00[Europe/Paris]", "no offset"),
            ("2026-02-30T10:00:00Z", "day"),
            ("", "not a time"),
            ("-", "not a time"),
            ("noon", "not a time"),
        ] {
            let error = text.parse::<Time>().unwrap_err();
            assert!(error.is_permanent() && error.to_string().contains(cause), "{text}: {error}");
        }
    }
}
