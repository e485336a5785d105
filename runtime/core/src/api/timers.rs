//! The timers of one key. A record's `due` is the earliest. With more, its value is
//! `{"$sg.timers":[the others, the value]}`.

use serde_json::value::RawValue;

use super::{
    collections::SlotMap,
    json::{decode, encode},
};
use crate::{Result, Time};

const OPENING: &str = "{\"$sg.timers\":";

#[derive(Debug, Default)]
pub(crate) enum Timers {
    #[default]
    None,
    One(Time),
    /// The first, and the others in microseconds, since a `Time` may lie past those that have a spelling.
    Many(Box<(Time, SlotMap<i64, ()>)>),
}

impl Timers {
    #[inline]
    pub fn first(&self) -> Option<Time> {
        match self {
            Self::None => None,
            Self::One(first) => Some(*first),
            Self::Many(many) => Some(many.0),
        }
    }

    fn later(&self) -> Option<&SlotMap<i64, ()>> {
        if let Self::Many(many) = self { Some(&many.1) } else { None }
    }

    pub fn iter(&self) -> impl Iterator<Item = Time> {
        let later = self.later().into_iter().flat_map(|later| later.iter());
        self.first().into_iter().chain(later.map(|(&due, ())| Time::from_micros(due)))
    }

    pub fn add(&mut self, due: Time) {
        match self {
            Self::None => *self = Self::One(due),
            _ if self.first() == Some(due) => {}
            Self::One(first) => {
                *self = Self::Many(Box::new((*first, SlotMap::default())));
                self.add(due);
            }
            Self::Many(many) => {
                many.1.insert(due.max(many.0).as_micros(), ());
                many.0 = due.min(many.0);
            }
        }
    }

    pub fn remove(&mut self, due: Time) {
        match self {
            Self::Many(many) if many.0 != due => _ = many.1.remove(&due.as_micros()),
            Self::Many(many) => match many.1.pop_first() {
                Some((next, ())) => many.0 = Time::from_micros(next),
                None => *self = Self::None,
            },
            _ if self.first() == Some(due) => *self = Self::None,
            _ => {}
        }
    }

    /// What a record holds for these timers and this value.
    pub fn wrap(&self, value: String) -> Result<String> {
        match self.later().filter(|later| !later.is_empty()) {
            Some(later) => Ok(format!("{OPENING}[{},{value}]}}", encode(later)?)),
            None => Ok(value),
        }
    }

    /// The inverse of `wrap`.
    pub fn unwrap(json: &str, due: Option<i64>) -> Result<(Self, &str)> {
        let (later, value) = without_timers(json)?;
        let timers = match (due.map(Time::from_micros), later) {
            (None, _) => Self::None,
            (Some(first), None) => Self::One(first),
            (Some(first), Some(later)) => Self::Many(Box::new((first, decode(later)?))),
        };
        Ok((timers, value))
    }
}

/// The JSON of a record's further timers, if it has any, and that of its value.
pub(crate) fn without_timers(json: &str) -> Result<(Option<&str>, &str)> {
    let Some(pair) = json.strip_prefix(OPENING).and_then(|rest| rest.strip_suffix('}')) else {
        return Ok((None, json));
    };
    let [later, value]: [&RawValue; 2] = serde_json::from_str(pair)?;
    Ok((Some(later.get()), value.get()))
}
