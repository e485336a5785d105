//! When a key last had a tuple, and when it expires. A record that knows this has the value
//! `{"$sg.life":[that time, the expiry, the first timer, the rest]}`, and is due at the earlier of the two.

use std::time::Duration;

use serde_json::value::RawValue;

use crate::api::{Entry, Result, Time};

const OPENING: &str = "{\"$sg.life\":";

#[derive(Clone, Copy)]
pub struct Life {
    pub last: Time,
    pub expires: Option<Time>,
    /// Whether only a stray time has reached its expiry, which then waits for another run.
    pub is_spared: bool,
}

impl Life {
    pub fn new(last: Time, expire: Option<Duration>) -> Self {
        Self { last, expires: expire.map(|expire| last + expire), is_spared: false }
    }

    pub fn wrap(life: Option<Self>, entry: Entry) -> Result<Entry> {
        let Some(Self { last, expires, .. }) = life else { return Ok(entry) };
        let expires = expires.map(Time::as_micros);
        let times = serde_json::to_string(&(last.as_micros(), expires, entry.due))?;
        let json = format!("{OPENING}{},{}]}}", times.trim_end_matches(']'), entry.json);
        Ok(Entry { json, due: expires.into_iter().chain(entry.due).min() })
    }

    /// The inverse of `wrap`.
    pub fn unwrap(json: &str, due: Option<i64>) -> Result<(Option<Self>, &str, Option<i64>)> {
        let Some(list) = json.strip_prefix(OPENING).and_then(|rest| rest.strip_suffix('}')) else {
            return Ok((None, json, due));
        };
        let (last, expires, due, rest): (_, Option<_>, _, &RawValue) = serde_json::from_str(list)?;
        let (last, expires) = (Time::from_micros(last), expires.map(Time::from_micros));
        let life = Self { last, expires, is_spared: false };
        Ok((Some(life), rest.get(), due))
    }
}
