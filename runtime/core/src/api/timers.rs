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
pub(crate) struct Timers {
    pub first: Option<Time>,
    /// In microseconds, since a `Time` may lie past those that have a spelling.
    later: Option<Box<SlotMap<i64, ()>>>,
}

impl Timers {
    pub fn one(first: Option<Time>) -> Self {
        Self { first, later: None }
    }

    pub fn iter(&self) -> impl Iterator<Item = Time> {
        let later = self.later.iter().flat_map(|later| later.iter());
        self.first.into_iter().chain(later.map(|(&due, ())| Time::from_micros(due)))
    }

    pub fn add(&mut self, due: Time) {
        let first = self.first.get_or_insert(due);
        if *first != due {
            self.later.get_or_insert_default().insert(due.max(*first).as_micros(), ());
            *first = due.min(*first);
        }
    }

    pub fn remove(&mut self, due: Time) {
        if self.first == Some(due) {
            let next = self.later.as_mut().and_then(|later| later.pop_first());
            self.first = next.map(|(due, ())| Time::from_micros(due));
        } else if let Some(later) = &mut self.later {
            later.remove(&due.as_micros());
        }
    }

    /// What a record holds for these timers and this value.
    pub fn wrap(&self, value: String) -> Result<String> {
        match self.later.as_deref().filter(|later| !later.is_empty()) {
            Some(later) => Ok(format!("{OPENING}[{},{value}]}}", encode(later)?)),
            None => Ok(value),
        }
    }

    /// The inverse of `wrap`.
    pub fn unwrap(json: &str, due: Option<i64>) -> Result<(Self, &str)> {
        let (later, value) = without_timers(json)?;
        let later = later.map(decode).transpose()?;
        Ok((Self { first: due.map(Time::from_micros), later }, value))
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
