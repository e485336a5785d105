//! The spellings from which a [`Time`] is read.

use std::str::FromStr;

use serde::{Deserialize, Deserializer};

use super::Time;
use crate::Error;

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(text.parse::<jiff::Timestamp>()?.into())
    }
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}
