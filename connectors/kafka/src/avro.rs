//! Avro under a schema registry, as a format.

use std::marker::PhantomData;

use serde::{Serialize, de::DeserializeOwned};
use stormglass_core::{Error, Result};

use crate::{
    Kafka,
    format::{Decoder, Encoder, NO_VALUE, Readable, Writable},
};

/// Values in Avro, as a `T`. It needs [`Kafka::schema_registry`].
///
/// A spout reads each record under the schema that it was written with. A sink writes under the latest
/// schema of the subject `TOPIC-value`.
#[derive(Debug)]
pub struct Avro<T>(PhantomData<fn() -> T>);

fn registry(kafka: &Kafka) -> Result<&str> {
    kafka
        .registry
        .as_deref()
        .ok_or_else(|| Error::permanent("`Avro` needs a URL in `Kafka::schema_registry`"))
}

impl<T: DeserializeOwned + 'static> Readable for Avro<T> {
    type Value = T;

    fn decoder(kafka: &Kafka) -> Result<Decoder<T>> {
        let mut decoder = stormglass_avro::Decoder::new(registry(kafka)?)?;
        Ok(Box::new(move |bytes| {
            bytes.map_or_else(|| Ok(Err(Error::new(NO_VALUE))), |bytes| decoder.decode(bytes))
        }))
    }
}

/// `None` is a tombstone.
impl<T: DeserializeOwned + 'static> Readable for Option<Avro<T>> {
    type Value = Option<T>;

    fn decoder(kafka: &Kafka) -> Result<Decoder<Option<T>>> {
        let mut decode = Avro::decoder(kafka)?;
        Ok(Box::new(move |bytes| {
            Ok(bytes.map(|bytes| decode(Some(bytes))).transpose()?.transpose())
        }))
    }
}

impl<T: Serialize + 'static> Writable for Avro<T> {
    type Value = T;

    fn encoder(kafka: &Kafka, topic: &str) -> Result<Encoder<T>> {
        let encoder = stormglass_avro::Encoder::new(registry(kafka)?, &format!("{topic}-value"))?;
        Ok(Box::new(move |value| encoder.encode(&value).map(Some)))
    }
}

/// `None` is a tombstone.
impl<T: Serialize + 'static> Writable for Option<Avro<T>> {
    type Value = Option<T>;

    fn encoder(kafka: &Kafka, topic: &str) -> Result<Encoder<Option<T>>> {
        let mut encode = Avro::encoder(kafka, topic)?;
        Ok(Box::new(move |value| value.map_or(Ok(None), &mut encode)))
    }
}
