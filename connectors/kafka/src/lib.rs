//! A Kafka spout and sink for Stormglass. The manual is `docs/kafka.md`.
//!
//! Constructors only record settings. Each part connects when it is first used.
//!
//! ```
//! use stormglass_kafka::{Json, Kafka, KafkaSink, KafkaSpout, Start, Text};
//!
//! #[derive(serde::Deserialize)]
//! struct Click {
//!     page: String,
//! }
//!
//! let kafka = Kafka::new("127.0.0.1:19092").set("compression.type", "lz4");
//! let clicks: KafkaSpout<Json<Click>> =
//!     KafkaSpout::new(&kafka, "clicks").start(Start::Latest).group("page-counter");
//! let pages: KafkaSink<Text> = KafkaSink::exactly_once(&kafka, "pages", "page-counter");
//! ```
#![warn(missing_debug_implementations, missing_docs, unreachable_pub)]

#[cfg(feature = "avro")]
mod avro;
mod client;
mod cluster;
mod format;
mod record;
mod sink;
mod spout;

#[cfg(all(doctest, feature = "examples"))]
#[doc = include_str!("../../../docs/kafka.md")]
mod manual {}

#[cfg(feature = "avro")]
pub use avro::Avro;
pub use cluster::Kafka;
pub use format::{Bytes, Decode, Encode, Json, Readable, Text, Writable};
pub use record::{BadRecord, Consumed, Header, Message, Record};
pub use sink::{KafkaSink, PreparedBatch};
pub use spout::{KafkaKind, KafkaSpout, Position, Start};
