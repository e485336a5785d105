//! `#[window("1m", every = "10s")]`, `#[window(tuples = 5, every = 2)]`, `#[window(gap = "5m")]`,
//! `#[window(day, zone = "Europe/Berlin")]`.

use std::time::Duration;

use syn::{Ident, Result};

use super::{
    attribute::Attribute,
    calendar::Calendar,
    options::Options,
    value::{self, Value},
};
use crate::errors::{Errors, Range};

/// Without `every`, a window tumbles.
pub enum Window {
    Time { length: Value<Duration>, every: Option<Value<Duration>> },
    Count { tuples: Value<u32>, every: Option<Value<u32>> },
    Session { gap: Value<Duration> },
    Calendar(Calendar),
}

/// The word `clock`, and the value of `early`.
pub type Extras = (Option<Ident>, Option<Value<Duration>>);

impl Window {
    pub fn parse(attribute: &Attribute, errors: &mut Errors) -> Option<(Self, Extras)> {
        const KINDS: &str = "a length such as \"1m\", `day`, `tuples = 100` or `gap = \"5m\"`";
        let mut options = Options::parse(
            attribute,
            "\"1m\"",
            &["every", "tuples", "gap", "zone", "early", "clock"],
            errors,
        );
        let every = options.take("every");
        let (zone, sizes) = (
            options.take("zone"),
            (options.first.take(), options.take("tuples"), options.take("gap")),
        );
        if let (Some(zone), (None, Some(_), None) | (None, None, Some(_))) = (&zone, &sizes) {
            errors.at(&zone.name, "only days, weeks and months have a zone; remove `zone`");
        }
        let window = match sizes {
            (Some(period), None, None) if zone.is_some() || Calendar::is_unit(&period) => {
                let is_known = zone.is_some() || !options.damaged;
                Self::Calendar(errors.ok(is_known.then(|| Calendar::parse(period, every, zone))?)?)
            }
            (Some(length), None, None) => {
                let every = every.map(|every| value::duration(every.value, every.name));
                let (length, every) = sliding(value::duration(length, "window"), every, errors)?;
                Self::Time { length, every }
            }
            (None, Some(tuples), None) => {
                let count = |expr, name| value::number(expr, name, 1..=u32::MAX);
                let every = every.map(|every| count(every.value, every.name));
                let (tuples, every) = sliding(count(tuples.value, tuples.name), every, errors)?;
                Self::Count { tuples, every }
            }
            (None, None, Some(gap)) => {
                if let Some(every) = every {
                    let message = "a session ends at a gap and does not slide; remove `every`";
                    errors.at(every.name, message);
                }
                Self::Session { gap: errors.ok(value::duration(gap.value, gap.name))? }
            }
            (None, None, None) => {
                if !options.damaged {
                    errors.at(&attribute.name, format!("the window has no size; give {KINDS}"));
                }
                return None;
            }
            (_, _, Some(extra)) | (_, Some(extra), _) => {
                errors.at(extra.name, format!("the window has two sizes; give only one: {KINDS}"));
                return None;
            }
        };
        if let (Self::Count { .. }, Some(clock)) = (&window, &options.clock) {
            errors.at(clock, "a window of `tuples` goes by no clock; remove `clock`");
        }
        let early = options.take("early").map(|early| value::duration(early.value, early.name));
        let early = errors.ok(early.transpose())?;
        // What could not be read may have been `clock`.
        (!options.damaged).then_some((window, (options.clock, early)))
    }
}

/// A size and a step that leaves no hole between windows.
fn sliding<T: Copy + PartialOrd>(
    size: Result<Value<T>>,
    every: Option<Result<Value<T>>>,
    errors: &mut Errors,
) -> Option<(Value<T>, Option<Value<T>>)> {
    let (size, every) = (errors.ok(size), every.and_then(|every| errors.ok(every)));
    if let (Some(Value::Literal(size, _)), Some(Value::Literal(step, span))) = (&size, &every)
        && step > size
    {
        errors.at(
            Range::from(*span),
            "`every` exceeds the window's size, so tuples between two windows would be in none; \
             make it at most the size",
        );
    }
    Some((size?, every))
}
