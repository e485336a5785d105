//! Avro records as Confluent's serializers frame them: a zero byte, the id of the writer's schema in a
//! registry, and the record. `stormglass-kafka` has them as the format `Avro<T>`.
#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod reading;
mod registry;
#[cfg(test)]
mod tests;
mod writing;

use std::{
    collections::{HashMap, hash_map::Entry},
    fmt,
};

use apache_avro::{reader::datum::GenericDatumReader, writer::datum::GenericDatumWriter};
use serde::{Serialize, de::DeserializeOwned};
use stormglass_core::{Error, Result, store::to_json};

use self::registry::{Registered, Registry};

/// The schemas that a decoder keeps. With one more, it asks for each again.
const KEPT_SCHEMAS: usize = 1024;

/// Reads each record under the schema that it was written with, and finds a tuple's fields by name.
pub struct Decoder {
    registry: Registry,
    schemas: HashMap<u32, Registered>,
}

impl Decoder {
    /// For the registry at this URL, which may hold a user and a password.
    ///
    /// # Errors
    ///
    /// If the URL is malformed.
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self { registry: Registry::new(url)?, schemas: HashMap::new() })
    }

    /// Reads a record. The inner error says why it is bad.
    ///
    /// # Errors
    ///
    /// If the registry gives no answer, and so nothing is known of the record.
    pub fn decode<T: DeserializeOwned>(&mut self, bytes: &[u8]) -> Result<Result<T>> {
        let Some(([0, id @ ..], record)) = bytes.split_first_chunk::<5>() else {
            return Ok(Err(Error::new(
                "it does not start with a zero byte and a schema's id, as Avro under a registry does",
            )));
        };
        let id = u32::from_be_bytes(*id);
        if self.schemas.len() > KEPT_SCHEMAS {
            self.schemas.clear();
        }
        let schema = match self.schemas.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => match self.registry.by_id(id)? {
                Ok(schema) => place.insert(schema),
                Err(error) => return Ok(Err(error)),
            },
        };
        Ok(decode(schema, record).map_err(|error| error.context(format_args!("under schema {id}"))))
    }
}

fn decode<T: DeserializeOwned>(schema: &Registered, mut record: &[u8]) -> Result<T> {
    let reader =
        GenericDatumReader::builder(&schema.root).writer_schemata(schema.all())?.build()?;
    let value = reader.read_value(&mut record)?;
    if !record.is_empty() {
        return Err(Error::new(format_args!("{} bytes are left over", record.len())));
    }
    reading::value(&value, &schema.root, schema)?.read()
}

/// Writes tuples under the schema that was a subject's latest when it was made.
pub struct Encoder {
    id: u32,
    schema: Registered,
}

impl Encoder {
    /// For this subject of the registry at `url`.
    ///
    /// # Errors
    ///
    /// If the registry gives no answer, or has no such subject.
    pub fn new(url: &str, subject: &str) -> Result<Self> {
        Registry::new(url)?.latest(subject).map(|(id, schema)| Self { id, schema })
    }

    /// Writes a record.
    ///
    /// # Errors
    ///
    /// If the schema cannot hold all of the tuple, exactly.
    pub fn encode<T: Serialize>(&self, tuple: &T) -> Result<Vec<u8>> {
        let Self { id, schema } = self;
        let value = writing::value(&serde_json::from_str(&to_json(tuple)?)?, &schema.root, schema);
        let value = value.map_err(|error| error.context(format_args!("under schema {id}")))?;
        let mut bytes = [&[0], &id.to_be_bytes()[..]].concat();
        GenericDatumWriter::builder(&schema.root)
            .schemata(schema.all())?
            .build()?
            .write_value_ref(&mut bytes, &value)?;
        Ok(bytes)
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder").finish_non_exhaustive()
    }
}

impl fmt::Debug for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Encoder").field(&self.id).finish()
    }
}
