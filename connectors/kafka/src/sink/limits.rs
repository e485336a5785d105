//! What Kafka is sure to refuse. It is refused before the commit, since a committed batch cannot be
//! taken back.

use std::time::{Duration, SystemTime};

use stormglass_core::{Error, Result, Time};

use super::batch::Encoded;
use crate::client::Topic;

/// The header of a record batch, which a topic's limit includes.
const BATCH_OVERHEAD: usize = 61;

/// The client's limits, and those of the topic if it shows them.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    client_bytes: usize,
    /// For one record batch, after compression.
    pub(super) topic_bytes: Option<usize>,
    compresses: bool,
    needs_key: bool,
    /// How far before and after the broker's clock a timestamp may be, with the setting's name.
    drifts: [(&'static str, Option<Duration>); 2],
}

impl Limits {
    pub(super) fn of(topic: &Topic) -> Result<Self> {
        let settings = topic.describe()?;
        let has = |name, word| settings.get(name).is_some_and(|value| value.contains(word));
        let drift = |name| {
            let millis = settings.get(name).filter(|_| has("message.timestamp.type", "CreateTime"));
            (name, millis.and_then(|millis| millis.parse().ok()).map(Duration::from_millis))
        };
        Ok(Self {
            client_bytes: topic.kafka.property("message.max.bytes")?.parse()?,
            topic_bytes: settings.get("max.message.bytes").and_then(|bytes| bytes.parse().ok()),
            compresses: topic.kafka.property("compression.codec")? != "none",
            needs_key: has("cleanup.policy", "compact"),
            drifts: ["message.timestamp.before.max.ms", "message.timestamp.after.max.ms"]
                .map(drift),
        })
    }

    pub(super) fn check(&self, record: &Encoded) -> Result<()> {
        let topic_bytes = self.topic_bytes.filter(|_| !self.compresses);
        for (setting, size, limit) in [
            ("the property `message.max.bytes`", record.size(), Some(self.client_bytes)),
            ("the topic's `max.message.bytes`", record.size() + BATCH_OVERHEAD, topic_bytes),
        ] {
            if let Some(limit) = limit.filter(|&limit| size > limit) {
                return Err(Error::new(format_args!(
                    "it takes {size} bytes, and {setting} allows {limit}"
                )));
            }
        }
        if self.needs_key && record.key.is_none() {
            return Err(Error::new("it has no key, and the topic is compacted"));
        }
        record.millis.map_or(Ok(()), |millis| self.check_timestamp(Time::from_millis(millis)))
    }

    fn check_timestamp(&self, time: Time) -> Result<()> {
        // Kafka refuses a negative timestamp, and librdkafka takes 0 for "now".
        if time <= Time::UNIX_EPOCH {
            return Err(Error::new(format_args!(
                "its timestamp {time} is not after the Unix epoch"
            )));
        }
        let now = Time::from(SystemTime::now());
        for ((setting, limit), drift) in self.drifts.iter().zip([now.since(time), time.since(now)])
        {
            if limit.is_some_and(|limit| drift > limit) {
                return Err(Error::new(format_args!(
                    "its timestamp {time} is further from now than the topic's `{setting}` allows"
                )));
            }
        }
        Ok(())
    }
}
