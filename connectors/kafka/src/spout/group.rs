//! The consumer group's offsets. They trail the settled positions, so a commit that fails costs
//! at most a repeat, and never stops the run.

use std::time::{Duration, Instant};

use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{CommitMode, Consumer as _},
};
use stormglass_core::Result;

use super::cutter::{Offsets, offsets_in};
use crate::client::{Consumer, Topic};

const COMMIT_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GroupRole {
    /// The state dies with the process, so the next run needs every record again.
    Unused,
    /// The store has the positions. The group is written and never read: a new store is empty,
    /// however far an old one had come.
    Mirror,
    /// There is no other record of the positions.
    Resume,
}

impl GroupRole {
    pub(super) fn of(durable: bool, volatile_state: bool) -> Self {
        match (durable, volatile_state) {
            (_, true) => Self::Unused,
            (true, false) => Self::Mirror,
            (false, false) => Self::Resume,
        }
    }
}

pub(super) struct Group {
    role: GroupRole,
    uncommitted: Offsets,
    tried: Instant,
    failing: bool,
}

impl Group {
    pub(super) fn new(role: GroupRole) -> Self {
        Self { role, uncommitted: Offsets::new(), tried: Instant::now(), failing: false }
    }

    pub(super) fn resume(&self, consumer: &Consumer, topic: &Topic, count: i32) -> Result<Offsets> {
        if self.role != GroupRole::Resume {
            return Ok(Offsets::new());
        }
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&topic.name, 0, count - 1);
        let answer = consumer.committed_offsets(list, topic.kafka.timeout);
        answer.and_then(|list| offsets_in(&list)).map_err(|error| {
            topic.failed("read the consumer group's offsets in", &error, consumer.context())
        })
    }

    /// A run that was killed leaves the mirror behind the store, and an idle topic would keep it so.
    pub(super) fn catch_up(&mut self, saved: &Offsets) {
        if self.role == GroupRole::Mirror {
            self.uncommitted.extend(saved);
        }
    }

    pub(super) fn advance(&mut self, partition: i32, offset: i64) {
        if self.role != GroupRole::Unused {
            self.uncommitted.insert(partition, offset);
        }
    }

    pub(super) fn commit_if_due(&mut self, consumer: &Consumer, topic: &Topic) {
        if self.tried.elapsed() >= COMMIT_EVERY {
            self.commit(consumer, topic);
        }
    }

    pub(super) fn commit(&mut self, consumer: &Consumer, topic: &Topic) {
        if self.uncommitted.is_empty() {
            return;
        }
        let mut list = TopicPartitionList::new();
        let outcome = (self.uncommitted.iter())
            .try_for_each(|(&partition, &offset)| {
                list.add_partition_offset(&topic.name, partition, Offset::Offset(offset))
            })
            .and_then(|()| consumer.commit(&list, CommitMode::Sync));
        match &outcome {
            Ok(()) => self.uncommitted.clear(),
            Err(_) if self.failing => {}
            Err(error) => tracing::warn!(
                "{}",
                topic.failed("update the consumer group's offsets in", error, consumer.context())
            ),
        }
        self.failing = outcome.is_err();
        self.tried = Instant::now();
    }
}
