//! The spellings from which a [`Time`] is read. One that could mean two times is refused.

use std::{fmt, str::FromStr};

use jiff::{Timestamp, civil, fmt::temporal::Pieces, tz::Offset};
use serde::{Deserializer, de};

use super::Time;
use crate::Error;

/// Reads RFC 3339, also with a space for the `T`, or Unix time.
///
/// A time with no zone is UTC. The unit of a Unix time follows from its digits before any point:
/// up to 10 are seconds, 13 milliseconds, 16 microseconds and 19 nanoseconds.
impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim_ascii();
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let is_number = unsigned.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        let time = if is_number { unix(unsigned, unsigned != text) } else { calendar(text) };
        time.map_err(|cause| {
            let shown = &text[..text.floor_char_boundary(80)];
            Error::permanent(format_args!(
                "{shown:?} {cause}; write a time like 2026-03-04T10:00:00Z, or as Unix time"
            ))
        })
    }
}

fn unix(number: &str, is_negative: bool) -> Result<Time, String> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() || fraction.contains('.') {
        return Err(day_and_month(number).unwrap_or("is not a time").into());
    }
    let is_recent = whole.starts_with("19") || whole.starts_with("20");
    if number.len() == 8 && is_recent && number.parse::<civil::Date>().is_ok() {
        return Err("could be a date or a count of seconds".into());
    }
    let places: usize = match whole.len() {
        ..=10 => 9,
        13 => 6,
        16 => 3,
        19 => 0,
        digits => {
            return Err(format!(
                "has {digits} digits, so its unit is unclear \
                 (seconds have up to 10, milliseconds 13, microseconds 16, nanoseconds 19)"
            ));
        }
    };
    let fraction = fraction.bytes().chain(std::iter::repeat(b'0')).take(places);
    let nanos = whole.bytes().chain(fraction).fold(0, |n, digit| n * 10 + u64::from(digit - b'0'));
    let micros = (nanos / 1_000) as i64;
    Ok(Time(if is_negative { -micros } else { micros }))
}

fn calendar(text: &str) -> Result<Time, String> {
    if let Ok(timestamp) = text.parse::<Timestamp>() {
        return Ok(timestamp.into());
    }
    // A spreadsheet writes 8:06 for 08:06.
    if let [b' ' | b'T', b'0'..=b'9', b':', ..] = text.as_bytes().get(10..).unwrap_or_default() {
        return calendar(&format!("{}0{}", &text[..11], &text[11..]));
    }
    let explain = |error: jiff::Error| match day_and_month(text) {
        Some(cause) => cause.into(),
        None if text.starts_with(|first: char| first.is_ascii_digit()) && text.contains('-') => {
            format!("is not a time ({error})")
        }
        None => "is not a time".to_owned(),
    };
    let pieces = Pieces::parse(text.strip_suffix(" UTC").unwrap_or(text)).map_err(explain)?;
    if pieces.offset().is_none() && pieces.time_zone_annotation().is_some() {
        return Err("names a zone but no offset".into());
    }
    let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    offset.to_timestamp(civil).map(Time::from).map_err(explain)
}

/// The cause, if the text starts like 03/04/2026.
fn day_and_month(text: &str) -> Option<&'static str> {
    let is_short = |part: &str| part.len() <= 2 && part.parse::<u8>().is_ok();
    let parts: Vec<_> = text.splitn(3, ['/', '.', '-']).collect();
    matches!(parts[..], [first, second, _] if is_short(first) && is_short(second))
        .then_some("is an ambiguous date: in this form, the day or the month may come first")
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
        match number.checked_ilog10().map(|power| power + 1) {
            Some(10) => Ok(Time::from_secs(number.cast_signed())),
            Some(13) => Ok(Time::from_millis(number.cast_signed())),
            Some(16) => Ok(Time(number.cast_signed())),
            _ => self.visit_number(number),
        }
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
            "1772618400.25",
            "1772618400250",
            "1772618400250000",
            "1772618400250000999",
        ] {
            assert_eq!(text.parse(), Ok(Time(MICROS + 250_000)), "{text}");
        }
        assert_eq!("2026-03-04".parse(), Ok(Time(MICROS - 36_000_000_000)));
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
