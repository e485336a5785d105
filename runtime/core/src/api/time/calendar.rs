//! Dates and times of day in the spellings that have one reading.

use jiff::{
    civil::{self, DateTime},
    fmt::{rfc2822, strtime::BrokenDownTime, temporal::Pieces},
    tz::{AmbiguousOffset, Offset, TimeZone},
};

use super::Time;

const DATES: [&str; 11] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%b/%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%Y.%m.%d",
];
const CLOCKS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
pub const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// The time at which clocks show this, at an offset or else in a zone.
pub fn locate(shown: DateTime, offset: Option<Offset>, zone: &TimeZone) -> Result<Time, String> {
    let name = || zone.iana_name().unwrap_or("its zone");
    let offset = match (offset, zone.to_ambiguous_timestamp(shown).offset()) {
        (Some(offset), _) | (_, AmbiguousOffset::Unambiguous { offset }) => offset,
        (_, AmbiguousOffset::Gap { .. }) => {
            return Err(format!("is skipped by the clocks of {}", name()));
        }
        (_, AmbiguousOffset::Fold { .. }) => {
            return Err(format!(
                "is shown twice by the clocks of {}, so it needs an offset",
                name()
            ));
        }
    };
    // A `Timestamp` ends a day before the year 9999 does.
    let since =
        shown.duration_since(EPOCH).as_nanos() - i128::from(offset.seconds()) * 1_000_000_000;
    Ok(Time(since.div_euclid(1000) as i64))
}

pub fn parse(text: &str, zone: &TimeZone) -> Result<Time, String> {
    let error = match Pieces::parse(text) {
        Ok(it) if it.offset().is_none() && it.time_zone_annotation().is_some() => {
            return Err("names a zone but no offset".into());
        }
        Ok(it) => {
            let shown = it.date().to_datetime(it.time().unwrap_or_default());
            return locate(shown, it.to_numeric_offset(), zone);
        }
        Err(error) => error,
    };
    if let Some((shown, offset)) = loosely(text) {
        return locate(shown, offset, zone);
    }
    // That parser takes a zone that it does not know for UTC.
    let names = ["UT", "EST", "EDT", "CST", "CDT", "MST", "MDT", "PST", "PDT"];
    let has_zone =
        text.contains(['+', '-']) || names.iter().any(|name| text.ends_with(&format!(" {name}")));
    if let Some(mailed) = rfc2822::parse(text).ok().filter(|_| has_zone) {
        return Ok(mailed.timestamp().into());
    }
    Err(match day_and_month(text) {
        Some(cause) => cause.into(),
        None if text.starts_with(|first: char| first.is_ascii_digit()) && text.contains('-') => {
            format!("is not a time ({error})")
        }
        None => "is not a time".into(),
    })
}

/// What the first of the patterns that fits has read, and the rest of the text.
fn prefix<'a>(patterns: &[&str], text: &'a str) -> Option<(BrokenDownTime, &'a str)> {
    patterns.iter().find_map(|pattern| {
        let (read, len) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
        // A year of two digits could be of any century, or be the day.
        read.year().is_none_or(|year| year >= 1000).then(|| (read, &text[len..]))
    })
}

/// A weekday, a date, a time of day and an offset, of which only the date is needed.
fn loosely(text: &str) -> Option<(DateTime, Option<Offset>)> {
    let text = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text);
    let text =
        prefix(&["%A,", "%a,", "%A ", "%a "], text).map_or(text, |(_, rest)| rest.trim_start());
    if let Some((read, "")) = prefix(&["%b %d %H:%M:%S%.f %Y"], text) {
        return Some((read.to_datetime().ok()?, None));
    }
    let (date, rest) = prefix(&DATES, text)?;
    let date = date.to_date().ok()?;
    let Some(rest) = rest.strip_prefix([' ', 'T', ':', ',']) else {
        return rest.is_empty().then(|| (date.into(), None));
    };
    let mut rest = rest.trim_start().replacen(',', ".", 1);
    // The parser takes nine digits of a fraction at most.
    if let Some(point) = rest.find('.') {
        let digits = rest[point + 1..].bytes().take_while(u8::is_ascii_digit).count();
        rest.replace_range(point + 1 + digits.min(9)..point + 1 + digits, "");
    }
    let (clock, rest) = prefix(&CLOCKS, &rest)?;
    let offset = match rest.trim().trim_end_matches(" UTC") {
        "" => None,
        "Z" | "z" | "UTC" | "GMT" => Some(Offset::UTC),
        offset => match prefix(
            &["%:z", "%z", "%:::z"],
            offset.trim_start_matches("GMT").trim_start_matches("UTC"),
        )? {
            (read, "") => Some(read.offset()?),
            _ => return None,
        },
    };
    Some((date.to_datetime(clock.to_time().ok()?), offset))
}

/// The cause, if the text starts like 03/04/2026.
fn day_and_month(text: &str) -> Option<&'static str> {
    let is_short = |part: &str| part.len() <= 2 && part.parse::<u8>().is_ok();
    let parts: Vec<_> = text.splitn(3, ['/', '.', '-']).collect();
    matches!(parts[..], [first, second, _] if is_short(first) && is_short(second))
        .then_some("is an ambiguous date: in this form, the day or the month may come first")
}
