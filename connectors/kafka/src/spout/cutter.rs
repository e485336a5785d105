//! Picks ranges from offsets alone, without fetching a record. Every range ends at or below the
//! last stable offset, so no transaction in it is still open.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use rdkafka::{Offset, TopicPartitionList, consumer::Consumer as _, error::KafkaError};
use stormglass_core::{Cut, Error, Result, metrics::Progress};

use super::{GroupRole, Position, Settings, Start, group::Group, identity::topic_id};
use crate::client::{Consumer, serve_events};

/// While no partition catches up, the ends are asked for this often, to show the lag.
const ENDS_FOR_LAG: Duration = Duration::from_secs(5);
/// Partitions that have caught up share one request for the ends in this time.
const ENDS_STAY_FRESH: Duration = Duration::from_millis(10);

pub(super) type Offsets = BTreeMap<i32, i64>;

pub(super) struct Cutter {
    settings: Settings,
    consumer: Arc<Consumer>,
    group: Group,
    topic_id: Option<uuid::Uuid>,
    /// Where each known partition begins if it has no position. It has the keys of `ends`.
    starts: Offsets,
    /// The last stable offsets. With `stop_at_end` they never move.
    ends: Offsets,
    ends_asked: Instant,
}

impl Cutter {
    pub(super) fn new(settings: Settings, role: GroupRole) -> Result<Self> {
        let role = if settings.group.is_some() { role } else { GroupRole::Unused };
        Ok(Self {
            consumer: settings.topic.consumer(settings.group.as_deref(), &[])?.into(),
            group: Group::new(role),
            settings,
            topic_id: None,
            starts: Offsets::new(),
            ends: Offsets::new(),
            ends_asked: Instant::now(),
        })
    }

    pub(super) fn open(&mut self, saved: BTreeMap<i32, Position>) -> Result<()> {
        let topic = &self.settings.topic;
        let count = topic.count_partitions(&self.consumer)?;
        let mut resumed = self.group.resume(&self.consumer, topic, count)?;
        resumed.extend(saved.iter().filter_map(|(partition, at)| Some((*partition, at.offset?))));

        let earliest = self.ask(count, Offset::Beginning)?;
        let ends = self.ask(count, Offset::End)?;
        for (partition, &offset) in &resumed {
            let (Some(&first), Some(&end)) = (earliest.get(partition), ends.get(partition)) else {
                return Err(Error::permanent(format_args!(
                    "partition {partition} of {topic} was read before and is gone: the topic was \
                     created again, or this is another cluster"
                )));
            };
            self.settings.check_offset(*partition, offset, first..end)?;
        }
        self.topic_id = topic_id(topic, &self.consumer)?;
        let mut ids = saved.values().filter_map(|at| at.topic.zip(self.topic_id));
        if ids.any(|(saved, found)| saved != found) {
            return Err(Error::permanent(format_args!(
                "{topic} is not the topic that was read before: it was created again, or this is \
                 another cluster; give the job a new store"
            )));
        }
        self.group.catch_up(&resumed);
        // A replay keeps the starts and ends that the run began with.
        if self.starts.is_empty() {
            let mut starts = self.starts_among(&ends, resumed.is_empty())?;
            starts.extend(resumed);
            (self.starts, self.ends) = (starts, ends);
        }
        Ok(())
    }

    pub(super) fn check_settings(&self, allows_compaction: bool) -> Result<()> {
        let (topic, unclean) = (&self.settings.topic, "unclean.leader.election.enable");
        let settings = topic.describe()?;
        if settings.get(unclean).is_some_and(|on| on == "true") && !self.settings.skip_lost {
            return Err(Error::permanent(format_args!(
                "{topic} has `{unclean}`, so it may give an offset to a second record: turn that \
                 off, or accept it with `KafkaSpout::skip_lost`"
            )));
        }
        let problem = match settings.get("cleanup.policy") {
            _ if allows_compaction => return Ok(()),
            Some(policy) if !policy.contains("compact") => return Ok(()),
            Some(_) => "is compacted, so a replayed batch may hold fewer records",
            None => "may be compacted: reading its cleanup.policy takes the right DescribeConfigs",
        };
        Err(Error::permanent(format_args!(
            "{topic} {problem}. A transactional spout cannot read it: use \
             `KafkaSpout<_, OpaqueSpout>`, with `Opaque` states"
        )))
    }

    /// Looks for new partitions, and returns how many are known.
    pub(super) fn discover(&mut self) -> Result<i32> {
        if !self.settings.stop_at_end {
            let count = self.settings.topic.count_partitions(&self.consumer)?;
            if count > self.known() {
                let ends = self.ask(count, Offset::End)?;
                for (partition, start) in self.starts_among(&ends, false)? {
                    self.starts.entry(partition).or_insert(start);
                }
                self.ends = ends;
            } else if self.ends_asked.elapsed() > ENDS_FOR_LAG {
                (self.ends, self.ends_asked) =
                    (self.ask(self.known(), Offset::End)?, Instant::now());
            }
        }
        self.group.commit_if_due(&self.consumer, &self.settings.topic)?;
        Ok(self.known())
    }

    pub(super) fn progress(&self, partition: i32, at: Position) -> Option<Progress> {
        let (start, end) = (*self.starts.get(&partition)?, *self.ends.get(&partition)?);
        let at = at.offset.unwrap_or(start);
        let [done, left] = [at - start, end - at].map(|count| count.max(0).unsigned_abs());
        Some(Progress { done, left, endless: !self.settings.stop_at_end })
    }

    pub(super) fn cut(&mut self, partition: i32, from: Position) -> Result<Cut<Position>> {
        let topic = self.topic_id;
        let until = |offset| Ok(Cut::Until(Position { offset: Some(offset), topic }));
        let Some(&start) = self.starts.get(&partition) else {
            let topic = &self.settings.topic;
            return Err(Error::new(format_args!("{topic} has no partition {partition}")));
        };
        let Some(from) = from.offset else { return until(start) };

        if from >= self.ends[&partition] {
            if self.settings.stop_at_end {
                return Ok(Cut::Exhausted);
            }
            if self.ends_asked.elapsed() < ENDS_STAY_FRESH {
                return Ok(Cut::Idle);
            }
            self.ends = self.ask(self.known(), Offset::End)?;
            self.ends_asked = Instant::now();
            self.settings.check_offset(partition, from, 0..self.ends[&partition])?;
        }
        match self.ends[&partition] {
            end if end == from => Ok(Cut::Idle),
            end => until(end.min(from + i64::from(self.settings.range_size))),
        }
    }

    pub(super) fn settled(&mut self, partition: i32, offset: i64) -> Result<()> {
        self.group.advance(partition, offset);
        self.group.commit_if_due(&self.consumer, &self.settings.topic)
    }

    fn known(&self) -> i32 {
        self.starts.last_key_value().map_or(0, |(last, _)| last + 1)
    }

    /// `Latest` holds only for a topic that is new to the job. Otherwise a partition without a
    /// position was added since, and all of it is news.
    fn starts_among(&self, ends: &Offsets, topic_is_new: bool) -> Result<Offsets> {
        let count = ends.last_key_value().map_or(0, |(last, _)| last + 1);
        match self.settings.start {
            Start::Latest if topic_is_new => Ok(ends.clone()),
            Start::Earliest | Start::Latest => self.ask(count, Offset::Beginning),
            Start::At(time) => {
                let mut starts = ends.clone();
                starts.extend(self.look_up(count, Offset::Offset(time.as_millis().max(0)))?);
                Ok(starts)
            }
        }
    }

    /// One offset for each of `count` partitions.
    fn ask(&self, count: i32, query: Offset) -> Result<Offsets> {
        let offsets = self.look_up(count, query)?;
        match (0..count).find(|partition| !offsets.contains_key(partition)) {
            None => Ok(offsets),
            Some(partition) => Err(Error::unavailable(format_args!(
                "partition {partition} of {} reports no offset",
                self.settings.topic
            ))),
        }
    }

    /// Takes one request per broker. The protocol spells the two ends as special timestamps.
    fn look_up(&self, count: i32, query: Offset) -> Result<Offsets> {
        let topic = &self.settings.topic;
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&topic.name, 0, count - 1);
        list.set_all_offsets(query)?;
        let answer = self.consumer.offsets_for_times(list, topic.kafka.timeout);
        answer.and_then(|list| offsets_in(&list)).or_else(|error| {
            serve_events(&self.consumer)?;
            Err(topic.failed("list the offsets of", &error, self.consumer.context()))
        })
    }
}

impl Drop for Cutter {
    fn drop(&mut self) {
        if let Err(error) = self.group.commit_all(&self.consumer, &self.settings.topic) {
            tracing::warn!("{error}");
        }
    }
}

/// Leaves out the partitions for which the broker knows no offset.
pub(super) fn offsets_in(list: &TopicPartitionList) -> Result<Offsets, KafkaError> {
    let mut offsets = Offsets::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            offsets.insert(element.partition(), offset);
        }
    }
    Ok(offsets)
}
