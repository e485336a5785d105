//! How a record's value is spelt. A format is a type that is named and never built.

use std::marker::PhantomData;

use serde::{Serialize, de::DeserializeOwned};
use stormglass_core::{Error, Result};

use crate::Kafka;

/// A format that a spout can read. The same bytes must always give the same result.
pub trait Decode: 'static {
    /// What a value becomes.
    type Value;

    /// Reads a value.
    ///
    /// # Errors
    ///
    /// If `bytes` are not in this format. The record then takes the `Bad` stream.
    fn decode(bytes: &[u8]) -> Result<Self::Value>;

    /// Reads a record without a value, which in a compacted topic deletes its key.
    ///
    /// # Errors
    ///
    /// By default, always. The record then takes the `Bad` stream.
    fn tombstone() -> Result<Self::Value> {
        Err(Error::new(NO_VALUE))
    }
}

/// A format that a sink can write.
pub trait Encode: 'static {
    /// What a value is made from.
    type Value;

    /// Writes a value, or `None` for a tombstone.
    ///
    /// # Errors
    ///
    /// If the format cannot hold `value`. The sink then fails with a permanent error.
    fn encode(value: Self::Value) -> Result<Option<Vec<u8>>>;
}

/// Reads a value, or a tombstone. The inner error makes the record bad, and the outer one fails the read.
pub(crate) type Decoder<T> = Box<dyn FnMut(Option<&[u8]>) -> Result<Result<T>> + Send + Sync>;
pub(crate) type Encoder<T> = Box<dyn FnMut(T) -> Result<Option<Vec<u8>>> + Send + Sync>;

/// The formats of a spout: each that implements [`Decode`], and those that ask a registry.
pub trait Readable: 'static {
    /// What a value becomes.
    type Value;

    #[doc(hidden)]
    fn decoder(kafka: &Kafka) -> Result<Decoder<Self::Value>>;
}

/// The formats of a sink: each that implements [`Encode`], and those that ask a registry.
pub trait Writable: 'static {
    /// What a value is made from.
    type Value;

    #[doc(hidden)]
    fn encoder(kafka: &Kafka, topic: &str) -> Result<Encoder<Self::Value>>;
}

impl<F: Decode> Readable for F {
    type Value = F::Value;

    fn decoder(_: &Kafka) -> Result<Decoder<F::Value>> {
        Ok(Box::new(|bytes| Ok(bytes.map_or_else(F::tombstone, F::decode))))
    }
}

impl<F: Encode> Writable for F {
    type Value = F::Value;

    fn encoder(_: &Kafka, _: &str) -> Result<Encoder<F::Value>> {
        Ok(Box::new(F::encode))
    }
}

pub(crate) const NO_VALUE: &str =
    "it has no value; to accept tombstones, wrap the format in `Option`";

/// Values as they are, in a `Vec<u8>`.
#[derive(Debug)]
pub enum Bytes {}

/// Values in UTF-8, as a `String`.
#[derive(Debug)]
pub enum Text {}

/// Values in JSON, as a `T`.
#[derive(Debug)]
pub struct Json<T>(PhantomData<fn() -> T>);

impl Decode for Bytes {
    type Value = Vec<u8>;

    fn decode(bytes: &[u8]) -> Result<Vec<u8>> {
        Ok(bytes.to_vec())
    }
}

impl Encode for Bytes {
    type Value = Vec<u8>;

    fn encode(value: Vec<u8>) -> Result<Option<Vec<u8>>> {
        Ok(Some(value))
    }
}

impl Decode for Text {
    type Value = String;

    fn decode(bytes: &[u8]) -> Result<String> {
        Ok(str::from_utf8(without_byte_order_mark(bytes))?.to_owned())
    }
}

impl Encode for Text {
    type Value = String;

    fn encode(value: String) -> Result<Option<Vec<u8>>> {
        Ok(Some(value.into_bytes()))
    }
}

impl<T: DeserializeOwned + 'static> Decode for Json<T> {
    type Value = T;

    fn decode(bytes: &[u8]) -> Result<T> {
        Ok(serde_json::from_slice(without_byte_order_mark(bytes))?)
    }
}

impl<T: Serialize + 'static> Encode for Json<T> {
    type Value = T;

    fn encode(value: T) -> Result<Option<Vec<u8>>> {
        Ok(Some(stormglass_core::store::to_json(&value)?.into_bytes()))
    }
}

/// `None` is a tombstone.
impl<F: Decode> Decode for Option<F> {
    type Value = Option<F::Value>;

    fn decode(bytes: &[u8]) -> Result<Self::Value> {
        F::decode(bytes).map(Some)
    }

    fn tombstone() -> Result<Self::Value> {
        Ok(None)
    }
}

/// `None` is a tombstone.
impl<F: Encode> Encode for Option<F> {
    type Value = Option<F::Value>;

    fn encode(value: Self::Value) -> Result<Option<Vec<u8>>> {
        value.map_or(Ok(None), F::encode)
    }
}

/// A file piped into a console producer leaves its mark on the first record.
fn without_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

#[test]
fn a_float_that_is_not_finite_is_not_written_as_null() {
    let written = Json::encode([1.5, f64::NEG_INFINITY]).unwrap().unwrap();
    assert_eq!(str::from_utf8(&written).unwrap(), r#"[1.5,{"$sg.float":"-inf"}]"#);
}
