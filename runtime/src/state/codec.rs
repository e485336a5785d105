//! Values as JSON. What JSON would change is refused.

use std::io::{self, Write};

use ciborium::Value;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Serializer, ser::Formatter};

use crate::{Error, Result};

/// serde_json writes any depth, but reads no deeper than this.
const MAX_DEPTH: usize = 127;

/// Writes compact JSON, and counts the lists and maps that are open.
struct Shallow(usize);

impl Shallow {
    fn open(&mut self, out: &mut (impl Write + ?Sized), bracket: u8) -> io::Result<()> {
        if self.0 == MAX_DEPTH {
            return Err(io::Error::other(format!("it nests more than {MAX_DEPTH} levels deep")));
        }
        self.0 += 1;
        out.write_all(&[bracket])
    }

    fn close(&mut self, out: &mut (impl Write + ?Sized), bracket: u8) -> io::Result<()> {
        self.0 -= 1;
        out.write_all(&[bracket])
    }
}

impl Formatter for Shallow {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b'[')
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b']')
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b'{')
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b'}')
    }
}

pub(crate) fn encode<V: Serialize>(value: &V) -> Result<String> {
    let refuse = |why: &dyn std::fmt::Display| {
        Error::permanent(format_args!("a value cannot be stored as JSON: {why}"))
    };
    // Most values are short, and a commit holds all of them at once.
    let mut json = Serializer::with_formatter(Vec::with_capacity(24), Shallow(0));
    value.serialize(&mut json).map_err(|error| refuse(&error))?;
    let json = String::from_utf8(json.into_inner()).map_err(|error| refuse(&error))?;
    // serde_json writes NaN and the infinities as `null`, so only such text needs a closer look.
    if json.contains("null")
        && let Some(float) = Value::serialized(value).ok().as_ref().and_then(non_finite)
    {
        return Err(refuse(&format_args!("it holds the float {float}")));
    }
    Ok(json)
}

fn non_finite(value: &Value) -> Option<f64> {
    match value {
        Value::Float(float) => Some(*float).filter(|float| !float.is_finite()),
        Value::Tag(_, inner) => non_finite(inner),
        Value::Array(items) => items.iter().find_map(non_finite),
        Value::Map(pairs) => pairs.iter().find_map(|(_, value)| non_finite(value)),
        _ => None,
    }
}

pub(crate) fn decode<V: DeserializeOwned>(json: &str) -> Result<V> {
    serde_json::from_str(json).map_err(|error| {
        Error::permanent(format_args!(
            "a stored value is no `{}` ({error}); if its type has changed, migrate it with \
             `#[stored(\"..\", version = .., from = ..)]`",
            crate::names::of::<V>()
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_survive_or_are_refused() {
        for float in [0.1, -0.0, f64::MAX, f64::MIN_POSITIVE, 5e-324, 1.0 / 3.0] {
            let back: f64 = decode(&encode(&float).unwrap()).unwrap();
            assert_eq!(back.to_bits(), float.to_bits());
        }
        for float in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            let error = encode(&(1, vec![Some(float)])).unwrap_err();
            assert!(error.to_string().contains(&float.to_string()), "{error}");
        }
        assert_eq!(encode(&(None::<f64>, "null")).unwrap(), r#"[null,"null"]"#);
    }
}
