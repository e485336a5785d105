//! Asks a type's `Deserialize` what it wants. Each question ends in an error that holds the answer,
//! so no value has to be made up.

use std::fmt;

use serde::{
    Deserializer,
    de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, Visitor},
    forward_to_deserialize_any,
};
use stormglass_core::{Decimal, Time};

use super::Kind;

#[derive(Debug)]
enum Answer {
    Names(&'static [&'static str]),
    Field { kind: Kind, is_optional: bool },
    None,
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for Answer {}

impl de::Error for Answer {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::None
    }
}

/// The names and aliases of the fields of `T`, if it is a struct without `flatten`.
pub fn field_names<T: DeserializeOwned>() -> Option<&'static [&'static str]> {
    if let Err(Answer::Names(names)) = T::deserialize(Struct(None)) { Some(names) } else { None }
}

/// The kind of the field at `index`, and whether it is an `Option`.
pub(super) fn field<T: DeserializeOwned>(index: usize) -> Option<(Kind, bool)> {
    match T::deserialize(Struct(Some(index))) {
        Err(Answer::Field { kind, is_optional }) => Some((kind, is_optional)),
        _ => None,
    }
}

/// Offers the field at this index.
struct Struct(Option<usize>);

impl<'de> Deserializer<'de> for Struct {
    type Error = Answer;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Answer> {
        Err(Answer::None)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Answer> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Answer> {
        if self.0.is_some() { visitor.visit_map(self) } else { Err(Answer::Names(names)) }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de> MapAccess<'de> for Struct {
    type Error = Answer;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Answer> {
        self.0.take().map(|index| seed.deserialize(index.into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Answer> {
        seed.deserialize(Field { is_optional: false })
    }
}

struct Field {
    is_optional: bool,
}

impl Field {
    fn wants<T>(self, kind: Kind) -> Result<T, Answer> {
        let kind = match typeid::of::<T>() {
            id if id == typeid::of::<Time>() => Kind::Time,
            id if id == typeid::of::<Decimal>() => Kind::Decimal,
            id if id == typeid::of::<Vec<u8>>() => Kind::Bytes,
            _ => kind,
        };
        Err(Answer::Field { kind, is_optional: self.is_optional })
    }
}

macro_rules! kinds {
    ($($method:ident => $kind:expr,)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Answer> {
            self.wants($kind)
        }
    )*};
}

impl<'de> Deserializer<'de> for Field {
    type Error = Answer;

    kinds! {
        deserialize_any => Kind::Json,
        deserialize_bool => Kind::Bool,
        deserialize_i8 => Kind::Signed(8),
        deserialize_i16 => Kind::Signed(16),
        deserialize_i32 => Kind::Signed(32),
        deserialize_i64 => Kind::Signed(64),
        deserialize_i128 => Kind::Decimal,
        deserialize_u8 => Kind::Unsigned(8),
        deserialize_u16 => Kind::Unsigned(16),
        deserialize_u32 => Kind::Unsigned(32),
        deserialize_u64 => Kind::Unsigned(64),
        deserialize_u128 => Kind::Decimal,
        deserialize_f32 => Kind::Float(32),
        deserialize_f64 => Kind::Float(64),
        deserialize_char => Kind::Text,
        deserialize_str => Kind::Text,
        deserialize_string => Kind::Text,
        deserialize_bytes => Kind::Bytes,
        deserialize_byte_buf => Kind::Bytes,
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Answer> {
        visitor.visit_some(Self { is_optional: true })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Answer> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        _: V,
    ) -> Result<V::Value, Answer> {
        self.wants(Kind::Text)
    }

    // The index is past the last field.
    fn deserialize_ignored_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Answer> {
        Err(Answer::None)
    }

    forward_to_deserialize_any! { unit unit_struct seq tuple tuple_struct map struct identifier }
}
