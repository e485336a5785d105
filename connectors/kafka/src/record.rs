//! The tuples that come from Kafka and go to it.

use std::fmt;

use serde::{Deserialize, Serialize};
use stormglass_core::{Time, metrics::BadInput};

/// The two streams of a [`KafkaSpout`](crate::KafkaSpout). Every record takes one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Consumed<T> {
    /// A record whose value decoded.
    Good(Record<T>),
    /// A record whose value did not.
    Bad(BadRecord),
}

/// A record that was read.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record<T> {
    /// Its decoded value.
    pub value: T,
    /// Its key.
    pub key: Option<Vec<u8>>,
    /// Its headers, in order. A name may repeat.
    pub headers: Vec<Header>,
    /// The producer's or the broker's time, as the topic is set; the Unix epoch if it has none.
    pub timestamp: Time,
    /// The number of its partition.
    pub partition: i32,
    /// Its offset in the partition.
    pub offset: i64,
}

impl<T> Record<T> {
    /// A record with only a value, as input for a test.
    pub fn new(value: T) -> Self {
        let timestamp = Time::UNIX_EPOCH;
        Self { value, key: None, headers: Vec::new(), timestamp, partition: 0, offset: 0 }
    }
}

/// A record that did not decode. It prints as its place and the reason.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BadRecord {
    /// Its topic.
    pub topic: String,
    /// Why it did not decode.
    pub reason: String,
    /// The record, with its value as it came.
    pub record: Box<Record<Option<Vec<u8>>>>,
}

impl fmt::Display for BadRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Record { partition, offset, .. } = *self.record;
        write!(f, "{}, partition {partition}, offset {offset}: {}", self.topic, self.reason)
    }
}

impl From<&BadRecord> for BadInput {
    fn from(BadRecord { topic, reason, record }: &BadRecord) -> Self {
        let place = format!("{topic}, partition {}, offset {}", record.partition, record.offset);
        Self::new(
            place,
            reason,
            &String::from_utf8_lossy(record.value.as_deref().unwrap_or_default()),
        )
    }
}

/// A header of a record.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Header {
    /// Its name.
    pub name: String,
    /// Its value, which Kafka allows to be null.
    pub value: Option<Vec<u8>>,
}

/// A record to write: the input of a [`KafkaSink`](crate::KafkaSink).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message<T> {
    /// The value, which the sink's format encodes.
    pub value: T,
    /// The key. It picks the same partition as in Kafka's Java client.
    pub key: Option<Vec<u8>>,
    /// The headers, in order.
    pub headers: Vec<Header>,
    /// The timestamp, kept to the millisecond. Without one, it is the time of publication.
    pub timestamp: Option<Time>,
}

impl<T> Message<T> {
    /// A message with only a value.
    pub fn new(value: T) -> Self {
        Self { value, key: None, headers: Vec::new(), timestamp: None }
    }

    /// Sets the key.
    #[must_use]
    pub fn key(mut self, key: impl Into<Vec<u8>>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push(Header { name: name.into(), value: Some(value.into()) });
        self
    }

    /// Sets the timestamp.
    #[must_use]
    pub fn timestamp(mut self, timestamp: Time) -> Self {
        self.timestamp = Some(timestamp);
        self
    }
}
