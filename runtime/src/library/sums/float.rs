//! The exact sum of floats.
//!
//! A sum that is a float is stored as one. Any other has all its digits, and more characters than a
//! float ever has, so that it is not rounded when it is read.

use std::{fmt, marker::PhantomData, str::FromStr};

use num_bigint::BigInt;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;
use stormglass_core::internal::api::{decode, encode};

use super::{
    Total,
    scaled::{Scaled, Units, with_point, without_point},
};
use crate::Number;

const LONGEST_FLOAT: usize = "-2.2250738585072014e-308".len();
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// That of the least float above zero.
const LEAST_EXPONENT: i32 = -1074;

pub trait Float: Number + Into<f64> + FromStr {
    fn from_units(units: i128) -> Self;
    fn narrow(wide: f64) -> Self;
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Float for $type {
            fn from_units(units: i128) -> Self {
                units as Self
            }

            fn narrow(wide: f64) -> Self {
                wide as Self
            }
        }
    )*};
}

floats!(f32, f64);

#[derive(Clone)]
pub enum FloatSum<F> {
    Finite(Scaled<2>),
    /// The sum of the terms that are not finite.
    Beyond(f64, PhantomData<F>),
}

impl<F: Float> FloatSum<F> {
    #[inline]
    pub fn of(term: f64) -> Self {
        if !term.is_finite() {
            return Self::Beyond(if term.is_nan() { f64::NAN } else { term }, PhantomData);
        }
        let bits = term.abs().to_bits();
        let steps = (bits >> FRACTION_BITS).saturating_sub(1);
        let units = bits - (steps << FRACTION_BITS);
        let zeros = units.trailing_zeros() % u64::BITS;
        let exponent = if units == 0 { 0 } else { LEAST_EXPONENT + steps as i32 + zeros as i32 };
        let units = i128::from(units >> zeros);
        Self::Finite(Scaled::Small {
            units: Units(if term < 0.0 { -units } else { units }),
            exponent,
        })
    }

    #[inline]
    pub fn of_integer(term: impl Copy + TryInto<i128> + Into<BigInt>) -> Self {
        let small = term.try_into().map(|units| Scaled::Small { units: Units(units), exponent: 0 });
        Self::Finite(small.unwrap_or_else(|_| Scaled::new(term.into(), 0)))
    }

    /// The nearest float.
    pub fn rounded(&self) -> F {
        F::narrow(match *self {
            Self::Beyond(sum, _) => sum,
            Self::Finite(Scaled::Small { units, exponent }) => {
                F::from_units(units.0).into() * power_of_two(exponent)
            }
            Self::Finite(ref big) => Digits(big).to_string().parse::<F>().map_or(f64::NAN, F::into),
        })
    }

    fn to_json(&self) -> crate::Result<String> {
        let rounded = self.rounded();
        let (Self::Finite(sum), mut error) = (self, Self::of(-rounded.into())) else {
            return encode(&rounded);
        };
        error.add(self.clone());
        match error {
            Self::Finite(Scaled::Small { units: Units(0), .. }) => encode(&rounded),
            _ => Ok(format!("{:0<1$}", Digits(sum).to_string(), LONGEST_FLOAT + 1)),
        }
    }

    fn from_json(json: &str) -> crate::Result<Self> {
        if let Some((digits, places)) = without_point(json).filter(|_| json.len() > LONGEST_FLOAT)
            && let fives = BigInt::from(5).pow(places.into())
            && &digits % &fives == BigInt::ZERO
            && -i32::from(places) >= LEAST_EXPONENT
        {
            return Ok(Self::Finite(Scaled::new(digits / fives, -i32::from(places))));
        }
        Ok(Self::of(decode::<F>(json)?.into()))
    }
}

fn power_of_two(exponent: i32) -> f64 {
    let steps = exponent.abs_diff(LEAST_EXPONENT);
    f64::from_bits(match steps.checked_sub(FRACTION_BITS) {
        Some(normal) => u64::from(normal + 1) << FRACTION_BITS,
        None => 1 << steps,
    })
}

/// All the decimal digits of a number, and at least one after the point.
struct Digits<'a>(&'a Scaled<2>);

impl fmt::Display for Digits<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (units, exponent) = self.0.parts();
        let zeros = units.trailing_zeros().map_or(-exponent, |zeros| zeros as i32);
        let places = (-exponent - zeros).max(1).unsigned_abs();
        let shift = exponent + places.cast_signed();
        let units = if shift < 0 { units >> shift.unsigned_abs() } else { units << shift };
        f.write_str(&with_point(&(units * BigInt::from(5).pow(places)), places))
    }
}

impl<F: Float> Total for FloatSum<F> {
    #[inline]
    fn add(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Finite(sum), Self::Finite(other)) => sum.add(&other),
            (Self::Beyond(sum, _), Self::Beyond(other, _)) => *self = Self::of(*sum + other),
            (Self::Finite(_), beyond) => *self = beyond,
            (Self::Beyond(..), Self::Finite(_)) => {}
        }
    }
}

impl<F: Float> Serialize for FloatSum<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = || self.to_json().map_err(ser::Error::custom);
        match self {
            _ if !serializer.is_human_readable() => json()?.serialize(serializer),
            Self::Beyond(sum, _) => sum.serialize(serializer),
            Self::Finite(_) => {
                RawValue::from_string(json()?).map_err(ser::Error::custom)?.serialize(serializer)
            }
        }
    }
}

impl<'de, F: Float> Deserialize<'de> for FloatSum<F> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json: Box<str> = match deserializer.is_human_readable() {
            true => Box::<RawValue>::deserialize(deserializer)?.into(),
            false => Deserialize::deserialize(deserializer)?,
        };
        Self::from_json(&json).map_err(de::Error::custom)
    }
}
