//! Values as JSON. What JSON would change is refused.

use ciborium::Value;
use serde::{Serialize, de::DeserializeOwned};

use crate::api::{Error, Result, type_name};

/// serde_json writes any depth, but reads no deeper than this.
const MAX_DEPTH: usize = 127;

/// A value as the JSON that a store keeps.
///
/// # Errors
///
/// If it would not come back as it is.
pub fn encode<V: Serialize>(value: &V) -> Result<String> {
    // Most values are short, and a commit holds all of them at once.
    let mut json = Vec::with_capacity(24);
    let written = serde_json::to_writer(&mut json, value);
    check(written.map(|()| json), &|| Value::serialized(value).ok())
}

fn check(json: serde_json::Result<Vec<u8>>, tree: &dyn Fn() -> Option<Value>) -> Result<String> {
    let refuse = |why: &dyn std::fmt::Display| {
        Error::permanent(format_args!("a value cannot be stored as JSON: {why}"))
    };
    let json = String::from_utf8(json.map_err(|error| refuse(&error))?)?;
    if json.matches(['[', '{']).nth(MAX_DEPTH).is_some()
        && serde_json::from_str::<serde_json::Value>(&json).is_err()
    {
        return Err(refuse(&format_args!("it nests more than {MAX_DEPTH} levels deep")));
    }
    // serde_json writes NaN and the infinities as `null`, so only such text needs a closer look.
    match json.contains("null").then(tree).flatten().as_ref().and_then(non_finite) {
        Some(float) => Err(refuse(&format_args!("it holds the float {float}"))),
        None => Ok(json),
    }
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

pub fn decode<V: DeserializeOwned>(json: &str) -> Result<V> {
    serde_json::from_str(json).map_err(|error| {
        Error::permanent(format_args!(
            "a stored value is no `{}` ({error}); if its type has changed, migrate it with \
             `#[stored(\"..\", version = .., from = ..)]`",
            type_name::<V>()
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
