//! The spout. The cutter picks ranges of offsets below the last stable one, and readers fetch
//! them. Such a range holds the same records for as long as the topic keeps them.

mod cutter;
mod group;
mod identity;
mod reader;

use std::{fmt, marker::PhantomData, ops::Range};

use serde::{Deserialize, Serialize};
use stormglass_core::{
    Cut, Error, OpaqueSpout, Opening, PartitionedSpout, Result, SpoutKind, Time,
    TransactionalSpout,
    metrics::{BadInput, Progress},
};

use crate::{Consumed, Kafka, Readable, client::Topic};
use cutter::Cutter;
use group::GroupRole;
use reader::Reader;

/// Reads the committed records of one topic, with values in the format `F`.
///
/// As a [`TransactionalSpout`], the default, it refuses a compacted topic, where a replay may
/// hold fewer records. `KafkaSpout<F, OpaqueSpout>` reads any topic.
pub struct KafkaSpout<F: Readable, K = TransactionalSpout> {
    settings: Settings,
    cutter: Option<Cutter>,
    reader: Option<Reader<F::Value>>,
    /// Of the last range.
    bad: Vec<BadInput>,
    types: PhantomData<fn() -> (F, K)>,
}

#[derive(Clone, Debug)]
struct Settings {
    topic: Topic,
    start: Start,
    group: Option<String>,
    stop_at_end: bool,
    skip_lost: bool,
    range_size: u32,
}

/// Where to begin in a topic that the job has not read before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Start {
    /// At the oldest record that the topic still has.
    #[default]
    Earliest,
    /// After the newest record. A partition that is added later is read from its beginning.
    Latest,
    /// In each partition, at the first record stamped with this time or a later one, else at the
    /// end.
    At(Time),
}

/// The next offset to read in a partition, once its [`Start`] has been looked up. The runtime
/// stores it with the state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Position {
    offset: Option<i64>,
    /// The id of the topic in which that offset is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    topic: Option<uuid::Uuid>,
}

/// The kinds that a [`KafkaSpout`] can have: [`TransactionalSpout`] and [`OpaqueSpout`]. It is
/// sealed.
pub trait KafkaKind: SpoutKind {
    #[doc(hidden)]
    const ALLOWS_COMPACTION: bool;
}

impl KafkaKind for TransactionalSpout {
    const ALLOWS_COMPACTION: bool = false;
}

impl KafkaKind for OpaqueSpout {
    const ALLOWS_COMPACTION: bool = true;
}

impl<F: Readable, K: KafkaKind> KafkaSpout<F, K> {
    /// Reads `topic` from its earliest record, without end.
    pub fn new(kafka: &Kafka, topic: impl Into<String>) -> Self {
        let settings = Settings {
            topic: Topic { kafka: kafka.clone(), name: topic.into() },
            start: Start::Earliest,
            group: None,
            stop_at_end: false,
            skip_lost: false,
            range_size: 1000,
        };
        Self { settings, cutter: None, reader: None, bad: Vec::new(), types: PhantomData }
    }

    /// Where to begin if there is no saved position.
    #[must_use]
    pub fn start(mut self, start: Start) -> Self {
        self.settings.start = start;
        self
    }

    /// Mirrors progress to this consumer group, for lag tools. A topology with neither a store nor
    /// state also resumes from there.
    #[must_use]
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.settings.group = Some(group.into());
        self
    }

    /// Whether to end at the records that are committed when the spout opens.
    #[must_use]
    pub fn stop_at_end(mut self, stop: bool) -> Self {
        self.settings.stop_at_end = stop;
        self
    }

    /// Whether to warn and go on when retention has deleted unread records, rather than stop. The
    /// topology's guarantee does not cover a batch that held any of them. It also accepts a topic
    /// with unclean leader elections.
    #[must_use]
    pub fn skip_lost(mut self, skip: bool) -> Self {
        self.settings.skip_lost = skip;
        self
    }

    /// The most records that a reader holds at once: 1,000 by default, and at least 1. Lower it
    /// for very large records.
    #[must_use]
    pub fn range_size(mut self, records: u32) -> Self {
        self.settings.range_size = records.max(1);
        self
    }

    fn cutter(&mut self) -> Result<&mut Cutter> {
        self.cutter.as_mut().ok_or_else(|| Error::permanent("the Kafka spout was not opened"))
    }
}

impl<F: Readable, K: KafkaKind> PartitionedSpout for KafkaSpout<F, K> {
    type Out = Consumed<F::Value>;
    type Kind = K;
    type Position = Position;

    const PINNED: bool = true;
    const BLOCKING: bool = true;

    fn open(&mut self, start: &Opening<Position>) -> Result<()> {
        F::decoder(&self.settings.topic.kafka).map(drop)?;
        let role = GroupRole::of(start.durable, start.volatile_state);
        let cutter = match &mut self.cutter {
            Some(cutter) => cutter,
            empty => empty.insert(Cutter::new(self.settings.clone(), role)?),
        };
        // The store may also hold positions in a topic that the spout read in the past.
        let saved = start.positions.iter().filter_map(|(name, position)| {
            Some((self.settings.partition_number(name).ok()?, *position))
        });
        cutter.open(saved.collect())?;
        cutter.check_settings(K::ALLOWS_COMPACTION)
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        let count = self.cutter()?.discover()?;
        Ok((0..count).map(|number| format!("{}/{number}", self.settings.topic.name)).collect())
    }

    fn is_endless(&self) -> bool {
        !self.settings.stop_at_end
    }

    fn cut(&mut self, partition: &str, from: &Position) -> Result<Cut<Position>> {
        let number = self.settings.partition_number(partition)?;
        self.cutter()?.cut(number, *from)
    }

    fn read(
        &mut self,
        partition: &str,
        range: Range<Position>,
        out: &mut Vec<Self::Out>,
    ) -> Result<()> {
        // A partition's first range is empty. It only puts the starting offset on record.
        let (Some(start), Some(end)) = (range.start.offset, range.end.offset) else {
            return Ok(());
        };
        let number = self.settings.partition_number(partition)?;
        let mut reader = self.reader.take().map_or_else(
            || Reader::new(&self.settings, F::decoder(&self.settings.topic.kafka)?),
            Ok,
        )?;
        let before = out.len();
        // After an error nothing is known of the reader's place, so it is not kept.
        reader.read(number, start..end, out).inspect_err(|_| out.truncate(before))?;
        self.reader = Some(reader);
        let bad = out[before..]
            .iter()
            .filter_map(|it| if let Consumed::Bad(bad) = it { Some(bad.into()) } else { None });
        self.bad = bad.collect();
        Ok(())
    }

    fn bad(&mut self) -> Vec<BadInput> {
        std::mem::take(&mut self.bad)
    }

    fn progress(&mut self, partition: &str, position: &Position) -> Option<Progress> {
        self.cutter.as_ref()?.progress(self.settings.partition_number(partition).ok()?, *position)
    }

    fn settled(&mut self, partition: &str, position: &Position) -> Result<()> {
        if let (Ok(number), Some(offset)) =
            (self.settings.partition_number(partition), position.offset)
        {
            self.cutter()?.settled(number, offset)?;
        }
        Ok(())
    }
}

impl<F: Readable, K> fmt::Debug for KafkaSpout<F, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("KafkaSpout").field(&self.settings).finish()
    }
}

impl Settings {
    fn partition_number(&self, name: &str) -> Result<i32> {
        name.split_once('/')
            .filter(|(topic, _)| *topic == self.topic.name)
            .and_then(|(_, number)| number.parse().ok())
            .ok_or_else(|| Error::permanent(format_args!("{name} is not in {}", self.topic)))
    }

    /// Fails unless `offset` lies within what a partition `holds`, or its loss is accepted.
    fn check_offset(&self, partition: i32, offset: i64, holds: Range<i64>) -> Result<()> {
        let topic = &self.topic;
        if offset > holds.end {
            return Err(Error::permanent(format_args!(
                "partition {partition} of {topic} ends at offset {}, but was read up to {offset}: \
                 the topic was truncated or created again, or this is another cluster",
                holds.end
            )));
        }
        if offset < holds.start {
            let loss = format!(
                "offsets {offset} to {} in partition {partition} of {topic} were deleted, by \
                 retention or by hand, before they were processed",
                holds.start - 1
            );
            if !self.skip_lost {
                return Err(Error::permanent(format_args!(
                    "{loss}; to go on without them, use `KafkaSpout::skip_lost`"
                )));
            }
            tracing::warn!("{loss}");
        }
        Ok(())
    }
}
