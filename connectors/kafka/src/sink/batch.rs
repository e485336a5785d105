//! A batch as it is stored between its commit and its publication. It names no topic or cluster,
//! so that a wrong setting can be mended while batches wait.

use base64::{Engine, prelude::BASE64_STANDARD};
use rdkafka::{
    message::{Header, OwnedHeaders},
    producer::BaseRecord,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use stormglass_core::Result;
use uuid::Uuid;

use crate::{Message, format::Encoder};

/// The most that Kafka's framing adds to a record, and to each of its headers.
const RECORD_OVERHEAD: usize = 36;
const HEADER_OVERHEAD: usize = 10;

/// A batch of a [`KafkaSink`](crate::KafkaSink), which the runtime stores with its commit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PreparedBatch {
    pub(super) mark: Mark,
    pub(super) records: Vec<Encoded>,
}

/// A batch's place among all that one transactional id publishes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Mark {
    /// One more than Kafka had on record when the writer began. A txid alone would not do: it
    /// starts again at 1 with a new store, or with none.
    pub(super) generation: u64,
    pub(super) txid: u64,
    /// The instance that prepared the batch. It exposes two sinks that share an id.
    pub(super) writer: Uuid,
}

impl Mark {
    pub(super) fn covers(self, other: Self) -> bool {
        (self.generation, self.txid) >= (other.generation, other.txid)
    }
}

impl std::fmt::Display for Mark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.txid, self.writer)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Encoded {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) key: Option<Blob>,
    value: Option<Blob>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    headers: Vec<(String, Option<Blob>)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) millis: Option<i64>,
}

impl Encoded {
    pub(super) fn new<T>(message: Message<T>, encode: &mut Encoder<T>) -> Result<Self> {
        Ok(Self {
            key: message.key.map(Blob),
            value: encode(message.value)?.map(Blob),
            headers: message.headers.into_iter().map(|h| (h.name, h.value.map(Blob))).collect(),
            millis: message.timestamp.map(|time| time.as_millis()),
        })
    }

    pub(super) fn size(&self) -> usize {
        let len = |blob| bytes(blob).map_or(0, <[u8]>::len);
        let headers = self.headers.iter().map(|h| HEADER_OVERHEAD + h.0.len() + len(&h.1));
        RECORD_OVERHEAD + len(&self.key) + len(&self.value) + headers.sum::<usize>()
    }

    pub(super) fn addressed_to<'a>(&'a self, topic: &'a str) -> BaseRecord<'a, [u8], [u8]> {
        let headers = (!self.headers.is_empty()).then(|| {
            self.headers.iter().fold(OwnedHeaders::new(), |all, (key, value)| {
                all.insert(Header { key, value: bytes(value) })
            })
        });
        BaseRecord {
            key: bytes(&self.key),
            payload: bytes(&self.value),
            timestamp: self.millis,
            headers,
            ..BaseRecord::to(topic)
        }
    }
}

/// Bytes, in base64: as a JSON array they would take up to four times their size.
#[derive(Clone, Debug)]
pub(super) struct Blob(Vec<u8>);

fn bytes(blob: &Option<Blob>) -> Option<&[u8]> {
    blob.as_ref().map(|blob| blob.0.as_slice())
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        BASE64_STANDARD.decode(text).map(Self).map_err(de::Error::custom)
    }
}
