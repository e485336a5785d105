//! The exact sum of decimals. It has as many places as its longest term, and is stored as text.

use std::fmt;

use num_bigint::BigInt;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{
    Total,
    scaled::{Scaled, Units, with_point, without_point},
};
use crate::Decimal;

#[derive(Clone)]
pub struct DecimalSum(Scaled<10>);

impl DecimalSum {
    /// Rounds off the places that a `Decimal` has no room for, half away from zero.
    pub fn to_decimal(&self) -> Option<Decimal> {
        let fitting = |units, places| Decimal::try_from_i128_with_scale(units, places).ok();
        if let Scaled::Small { units, exponent } = self.0
            && let Some(sum) = fitting(units.0, exponent.unsigned_abs())
        {
            return Some(sum);
        }
        let (units, exponent) = self.0.parts();
        let places = exponent.unsigned_abs();
        (1..=places).find_map(|dropped| {
            let half = BigInt::from(10).pow(dropped) / 2;
            let away: BigInt = if units < BigInt::ZERO { &units - &half } else { &units + &half };
            fitting(i128::try_from(away / (half * 2)).ok()?, places - dropped)
        })
    }
}

impl From<Decimal> for DecimalSum {
    #[inline]
    fn from(term: Decimal) -> Self {
        Self(Scaled::Small { units: Units(term.mantissa()), exponent: -term.scale().cast_signed() })
    }
}

impl Total for DecimalSum {
    #[inline]
    fn add(&mut self, other: Self) {
        self.0.add(&other.0);
    }
}

impl fmt::Display for DecimalSum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (units, exponent) = self.0.parts();
        f.write_str(&with_point(&units, exponent.unsigned_abs()))
    }
}

impl Serialize for DecimalSum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for DecimalSum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a decimal")]
        enum Stored {
            Sum(String),
            /// A migration gives a mean's sum as a float.
            Term(Decimal),
        }
        match Stored::deserialize(deserializer)? {
            Stored::Term(term) => Ok(term.into()),
            Stored::Sum(text) => without_point(&text)
                .filter(|(_, places)| u32::from(*places) <= Decimal::MAX_SCALE)
                .map(|(units, places)| Self(Scaled::new(units, -i32::from(places))))
                .ok_or_else(|| de::Error::custom(format_args!("{text:?} is no decimal"))),
        }
    }
}
