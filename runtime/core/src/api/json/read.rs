//! JSON text to serde's data model. serde_json splits and parses it, a level at a time.

use std::{borrow::Cow, cell::Cell, fmt, str::FromStr, vec};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, Error as _, Visitor},
};
use serde_json::{Error, Result, value::RawValue};

use super::{
    BYTES, FLOAT, MAP, RAW, RESERVED, SOME, VERBATIM,
    entries::{self, ENTRIES},
};

/// Past anything that is written, so only a damaged value meets it.
const MAX_DEPTH: u16 = 512;

/// One JSON value.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub json: &'a str,
    /// An object's key is in quotes even if it is a number.
    is_key: bool,
    depth: u16,
    /// Set when a list, an object or a key is read without its type.
    buffered: &'a Cell<bool>,
}

/// An object's entries, in order and with any repeats.
struct Object<'a>(Vec<&'a RawValue>);

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Vec<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(
        mut self,
        mut map: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.0.extend([key, value]);
        }
        Ok(self.0)
    }
}

enum Number {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
}

impl<'a> Node<'a> {
    pub fn new(json: &'a str, buffered: &'a Cell<bool>) -> Self {
        Self { json: json.trim_ascii(), is_key: false, depth: 0, buffered }
    }

    fn is_no(self, what: &str) -> Error {
        Error::custom(format_args!("{:.60} is not {what}", self.json))
    }

    /// What it holds, if it is the object with this one reserved key.
    pub fn inside(self, key: &str) -> Option<Self> {
        let json = self.json.strip_prefix("{\"")?.strip_prefix(key)?.strip_prefix("\":")?;
        Some(Self { json: json.strip_suffix('}')?, ..self })
    }

    fn children(self, all: Vec<&'a RawValue>, has_keys: bool) -> Result<Items<'a>> {
        if self.depth == MAX_DEPTH {
            return Err(Error::custom("it nests too deep"));
        }
        let child = |(at, json): (usize, &'a RawValue)| {
            let is_key = has_keys && at % 2 == 0;
            Self { json: json.get(), is_key, depth: self.depth + 1, ..self }
        };
        Ok(Items(Vec::from_iter(all.into_iter().enumerate().map(child)).into_iter(), ""))
    }

    pub fn list(self) -> Result<Items<'a>> {
        let all = serde_json::from_str(self.json).map_err(|_| self.is_no("a list"))?;
        self.children(all, false)
    }

    /// Keys and values in turn.
    pub fn map(self) -> Result<Items<'a>> {
        if let Some(pairs) = self.inside(MAP) {
            let pairs: Vec<[&RawValue; 2]> = serde_json::from_str(pairs.json)?;
            return self.children(pairs.into_flattened(), false);
        }
        let all = serde_json::Deserializer::from_str(self.json).deserialize_map(Object(Vec::new()));
        self.children(all.map_err(|_| self.is_no("a map or a struct"))?, true)
    }

    pub fn text(self) -> Result<Cow<'a, str>> {
        match self.json.strip_prefix('"').and_then(|text| text.strip_suffix('"')) {
            Some(text) if !text.contains('\\') => Ok(text.into()),
            Some(_) => serde_json::from_str::<String>(self.json).map(Cow::from),
            None => Err(self.is_no("text")),
        }
    }

    fn parse<T: FromStr>(self, what: &str) -> Result<T> {
        let json = self.inside(FLOAT).map_or(self.json, |name| name.json.trim_matches('"'));
        let json = if self.is_key { json.trim_matches('"') } else { json };
        json.parse().map_err(|_| self.is_no(what))
    }

    fn number(self) -> Result<Number> {
        match self.json.trim_start_matches('"').starts_with('-') {
            _ if self.json.contains(['.', 'e', 'E']) => self.parse("a number").map(Number::Float),
            true => self.parse("a number of 64 bits").map(Number::Signed),
            false => self.parse("a number of 64 bits").map(Number::Unsigned),
        }
    }

    fn bytes(self) -> Result<Vec<u8>> {
        match self.text() {
            Ok(text) => Ok(text.into_owned().into()),
            Err(_) => serde_json::from_str(self.inside(BYTES).unwrap_or(self).json),
        }
    }

    /// The list of a collection whose entries were stored one by one, and have been joined.
    fn entries(self) -> Result<Option<(entries::Extent, Self)>> {
        let Some(inside) = self.inside(ENTRIES) else { return Ok(None) };
        let parts = Vec::from_iter(inside.list()?.0);
        let number = |at: usize| parts.get(at).map_or(Ok(0), |part| part.parse("a number"));
        let (id, first, next, token) = (number(0)?, number(1)?, number(2)?, number(3)?);
        let list = parts.get(4).copied().unwrap_or(Self { json: "[]", ..self });
        Ok(Some((entries::Extent { id, first, next, token }, list)))
    }
}

/// The rest of a list or a map, and the last key.
pub struct Items<'a>(pub vec::IntoIter<Node<'a>>, &'a str);

impl<'a> Items<'a> {
    fn value(&mut self) -> Result<Node<'a>> {
        self.0.next().ok_or_else(|| Error::custom("a key has no value"))
    }

    fn blame(&self, error: Error) -> Error {
        Error::custom(format_args!("in the field `{:.60}`, {error}", self.1.trim_matches('"')))
    }

    fn end(self) -> Result<()> {
        self.0.as_slice().first().map_or(Ok(()), |extra| Err(extra.is_no("expected")))
    }
}

impl<'de> de::SeqAccess<'de> for Items<'de> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let Some(node) = self.0.next() else { return Ok(None) };
        Ok(Some(seed.deserialize(node)?))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

impl<'de> de::MapAccess<'de> for Items<'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let Some(key) = self.0.next() else { return Ok(None) };
        self.1 = key.json;
        Ok(Some(seed.deserialize(key)?))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        seed.deserialize(self.value()?).map_err(|error| self.blame(error))
    }
}

impl<'de> de::EnumAccess<'de> for Node<'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self)> {
        if self.json.starts_with('"') {
            return Ok((seed.deserialize(self)?, Self { json: "null", ..self }));
        }
        let mut items = self.map().map_err(|_| self.is_no("a variant"))?;
        let (name, content) = (items.value()?, items.value()?);
        items.end()?;
        Ok((seed.deserialize(name)?, content))
    }
}

impl<'de> de::VariantAccess<'de> for Node<'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }
}

macro_rules! methods {
    ($node:ident, $visitor:ident; $($($method:ident $(($($more:ty),*))?)* => $body:expr;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, $($(_: $more,)*)? $visitor: V) -> Result<V::Value> {
            let $node = self;
            $body
        }
    )*)*};
}

impl<'de> Deserializer<'de> for Node<'de> {
    type Error = Error;

    methods! { node, visitor;
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_i8 deserialize_i16
            deserialize_i32 deserialize_i64 => node.deserialize_u64(visitor);
        deserialize_u64 => match node.number()? {
            Number::Unsigned(number) => visitor.visit_u64(number),
            Number::Signed(number) => visitor.visit_i64(number),
            Number::Float(number) => visitor.visit_f64(number),
        };
        deserialize_u128 => visitor.visit_u128(node.parse("a `u128`")?);
        deserialize_i128 => visitor.visit_i128(node.parse("an `i128`")?);
        deserialize_f32 => visitor.visit_f32(node.parse("a number")?);
        deserialize_f64 => visitor.visit_f64(node.parse("a number")?);
        deserialize_bool => visitor.visit_bool(node.parse("true or false")?);
        deserialize_char deserialize_str deserialize_string => visitor.visit_str(&node.text()?);
        deserialize_bytes deserialize_byte_buf => visitor.visit_byte_buf(node.bytes()?);
        deserialize_unit deserialize_unit_struct(&str) => match node.json {
            "null" => visitor.visit_unit(),
            _ => Err(node.is_no("null")),
        };
        deserialize_ignored_any => { _ = node; visitor.visit_unit() };
        deserialize_option => match node.json {
            "null" => visitor.visit_none(),
            _ => visitor.visit_some(node.inside(SOME).unwrap_or(node)),
        };
        deserialize_tuple(usize) deserialize_tuple_struct(&str, usize) => node.deserialize_seq(visitor);
        deserialize_seq => {
            let mut items = node.entries()?.map_or(node, |(_, list)| list).list()?;
            let value = visitor.visit_seq(&mut items)?;
            items.end().map(|()| value)
        };
        deserialize_map deserialize_struct(&str, &[&str]) => visitor.visit_map(node.map()?);
        deserialize_enum(&str, &[&str]) => visitor.visit_enum(node);
        deserialize_identifier => match node.text() {
            Ok(text) => visitor.visit_str(&text),
            Err(_) => node.deserialize_any(visitor),
        };
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if name.starts_with(VERBATIM) {
            let json =
                self.inside(RAW).map_or_else(|| Ok(self.json.into()), String::deserialize)?;
            return visitor.visit_map(de::value::MapDeserializer::new([(name, json)].into_iter()));
        }
        if name == ENTRIES {
            entries::offer(self.entries()?.map(|(extent, _)| extent));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let is_whole = |json: &str| json.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        let first = self.json.bytes().next();
        self.buffered.set(self.buffered.get() || self.is_key || matches!(first, Some(b'[' | b'{')));
        match first {
            Some(b'n') => visitor.visit_unit(),
            Some(b't' | b'f') => self.deserialize_bool(visitor),
            Some(b'"') => self.deserialize_str(visitor),
            Some(b'[') => self.deserialize_seq(visitor),
            Some(b'{') if !self.json[1..].trim_start_matches('"').starts_with(RESERVED) => {
                self.deserialize_map(visitor)
            }
            _ if self.inside(SOME).is_some() => self.deserialize_option(visitor),
            _ if self.inside(FLOAT).is_some() => self.deserialize_f64(visitor),
            _ if self.inside(BYTES).is_some() => self.deserialize_bytes(visitor),
            _ if self.inside(ENTRIES).is_some() => self.deserialize_seq(visitor),
            Some(b'{') => self.deserialize_map(visitor),
            _ if !is_whole(self.json) || self.number().is_ok() => self.deserialize_u64(visitor),
            Some(b'-') => self.deserialize_i128(visitor),
            _ => self.deserialize_u128(visitor),
        }
    }
}
