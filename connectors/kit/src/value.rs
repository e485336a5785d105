//! A value of a format that has types of its own, on its way to or from a tuple.

use std::borrow::Cow;

use num_bigint::BigInt;
use serde::{
    Deserializer,
    de::{
        DeserializeOwned, DeserializeSeed, Error as _, IntoDeserializer, MapAccess, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::Error;
use stormglass_core::{Decimal, Time};

/// A value that serde can read, which keeps times and decimals exact.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say all")]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    /// Digits, with a sign and a point if it has them.
    Decimal(Cow<'a, str>),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    Time(Time),
    /// It is read as text, or as what it spells.
    Json(&'a str),
    List(Vec<Self>),
    Map(Vec<(Self, Self)>),
    /// A name also finds a field that differs from it in case alone.
    Record(Vec<(&'a str, Self)>),
}

impl Value<'_> {
    /// The decimal with this many places, whose digits are these bytes: big-endian, in two's complement.
    pub fn decimal(bytes: &[u8], places: usize) -> Self {
        let number = BigInt::from_signed_bytes_be(bytes);
        let digits = format!(
            "{:0>1$}",
            number.magnitude().to_string(),
            places.min(usize::from(u8::MAX)) + 1
        );
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
        let sign = if number < BigInt::ZERO { "-" } else { "" };
        let text = format!("{sign}{whole}.{}", fraction.trim_end_matches('0'));
        Self::Decimal(text.trim_end_matches('.').to_owned().into())
    }

    /// The day that is this many after 1970-01-01, as text, which also reads as a [`Time`].
    pub fn date(days: i32) -> Self {
        let time = Time::from_secs(i64::from(days) * 86_400);
        time.format("%F", "UTC").map_or(Self::Time(time), |date| Self::Text(date.into()))
    }

    /// Turns it into a tuple.
    ///
    /// # Errors
    ///
    /// If it is no `T`. The message names the field.
    pub fn read<T: DeserializeOwned>(self) -> stormglass_core::Result<T> {
        T::deserialize(self).map_err(stormglass_core::Error::new)
    }
}

/// A float as [`to_json`](stormglass_core::store::to_json) writes it.
pub fn float(json: &serde_json::Value) -> Option<f64> {
    json.as_f64().or_else(|| json.get("$sg.float")?.as_str()?.parse().ok())
}

/// The digits of a decimal with exactly this many places, unless that would round it or they are
/// more than `precision`.
pub fn unscaled(decimal: &str, places: usize, precision: usize) -> Option<BigInt> {
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
    let fraction = Some(fraction.trim_end_matches('0')).filter(|it| it.len() <= places)?;
    let digits = format!("{whole}{fraction:0<places$}");
    (digits.trim_start_matches(['-', '0']).len() <= precision).then(|| digits.parse().ok())?
}

fn parsed(json: &str) -> Result<serde_json::Value, Error> {
    serde_json::from_str(json)
}

macro_rules! numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let Self::Decimal(digits) = self else { return self.deserialize_any(visitor) };
            let number = digits.parse().map(Self::Integer).or_else(|_| digits.parse().map(Self::Float));
            number.map_err(Error::custom)?.deserialize_any(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Null => visitor.visit_unit(),
            Self::Bool(value) => visitor.visit_bool(value),
            Self::Integer(number) => match (number.try_into(), number.try_into()) {
                (Ok(number), _) => visitor.visit_u64(number),
                (_, Ok(number)) => visitor.visit_i64(number),
                _ => visitor.visit_i128(number),
            },
            Self::Float(number) => visitor.visit_f64(number),
            Self::Decimal(digits)
                if typeid::of::<V::Value>() == typeid::of::<Decimal>()
                    && Decimal::from_str_exact(&digits).is_err() =>
            {
                Err(Error::custom(format_args!("{digits} has more digits than a `Decimal` holds")))
            }
            Self::Decimal(text) | Self::Text(text) => visitor.visit_str(&text),
            Self::Bytes(bytes) => visitor.visit_bytes(&bytes),
            // A bare number would have the unit that its digits suggest.
            Self::Time(time) if typeid::of::<V::Value>() == typeid::of::<Time>() => {
                SeqDeserializer::new([time.as_micros()].into_iter()).deserialize_any(visitor)
            }
            Self::Time(time) => visitor.visit_string(time.to_string()),
            Self::Json(json) => parsed(json)?.deserialize_any(visitor),
            Self::List(items) => SeqDeserializer::new(items.into_iter()).deserialize_any(visitor),
            Self::Map(pairs) => MapDeserializer::new(pairs.into_iter()).deserialize_any(visitor),
            Self::Record(fields) => {
                visitor.visit_map(Fields { rest: fields.into_iter(), next: ("", Self::Null) })
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self == Self::Null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if let Self::Json(json) = self {
            visitor.visit_str(json)
        } else {
            self.deserialize_any(visitor)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Self::Bytes(bytes) = self else { return self.deserialize_any(visitor) };
        SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        _: &str,
        wanted: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if let Self::Record(fields) = &mut self {
            for name in wanted {
                if fields.iter().all(|field| field.0 != *name)
                    && let Some(field) = fields
                        .iter_mut()
                        .find(|it| it.0.eq_ignore_ascii_case(name) && !wanted.contains(&it.0))
                {
                    field.0 = name;
                }
            }
        }
        self.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self {
            Self::Text(json) if json.starts_with('{') => {
                parsed(&json)?.deserialize_enum(name, variants, visitor)
            }
            Self::Text(variant) => visitor.visit_enum(variant.into_deserializer()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    numbers! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_f32
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f64
    }

    forward_to_deserialize_any! { bool char str bytes byte_buf unit unit_struct tuple tuple_struct map identifier }
}

impl IntoDeserializer<'_, Error> for Value<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Fields<'a> {
    rest: std::vec::IntoIter<(&'a str, Value<'a>)>,
    next: (&'a str, Value<'a>),
}

impl<'de> MapAccess<'de> for Fields<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        let Some(next) = self.rest.next() else { return Ok(None) };
        self.next = next;
        seed.deserialize(self.next.0.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let (name, value) = std::mem::replace(&mut self.next, ("", Value::Null));
        seed.deserialize(value).map_err(|error| Error::custom(format_args!("`{name}`: {error}")))
    }
}

#[test]
fn a_decimal_keeps_every_digit_both_ways() {
    for (text, digits) in [("-0.05", -50), ("12", 12_000), ("0", 0), ("999.999", 999_999_i64)] {
        assert_eq!(unscaled(text, 3, 6), Some(digits.into()));
        assert_eq!(Value::decimal(&digits.to_be_bytes(), 3), Value::Decimal(text.into()));
    }
    assert!(
        Value::decimal(&10_i128.pow(30).wrapping_add(1).to_be_bytes(), 18)
            .read::<Decimal>()
            .is_err()
    );
    assert_eq!(Value::decimal(&[100], 0), Value::Decimal("100".into()));
    assert_eq!(
        [unscaled("0.0001", 3, 6), unscaled("-1000", 3, 6), unscaled("1e3", 0, 6)],
        [None, None, None]
    );
}
