//! The consumer group's offsets. They trail the settled positions, so a commit that fails costs
//! at most a repeat. One may wait long for a coordinator, so it has a thread.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{CommitMode, Consumer as _},
    error::KafkaResult,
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
    under_way: Option<(Offsets, JoinHandle<KafkaResult<()>>)>,
    tried: Instant,
    has_begun: bool,
    failing: bool,
}

impl Group {
    pub(super) fn new(role: GroupRole) -> Self {
        Self {
            role,
            uncommitted: Offsets::new(),
            under_way: None,
            tried: Instant::now(),
            has_begun: false,
            failing: false,
        }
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

    /// Where the group is the only record, a refusal is an error, and the first commit is awaited, so that
    /// a short run meets it too.
    pub(super) fn commit_if_due(&mut self, consumer: &Arc<Consumer>, topic: &Topic) -> Result<()> {
        if self.role == GroupRole::Resume && !self.has_begun {
            return self.commit_all(consumer, topic);
        }
        if self.under_way.as_ref().is_none_or(|(_, thread)| thread.is_finished()) {
            self.await_commit(consumer, topic)?;
            if self.tried.elapsed() >= COMMIT_EVERY {
                self.begin_commit(consumer, topic)?;
            }
        }
        Ok(())
    }

    pub(super) fn commit_all(&mut self, consumer: &Arc<Consumer>, topic: &Topic) -> Result<()> {
        self.await_commit(consumer, topic)?;
        self.begin_commit(consumer, topic)?;
        self.await_commit(consumer, topic)
    }

    fn begin_commit(&mut self, consumer: &Arc<Consumer>, topic: &Topic) -> Result<()> {
        if self.uncommitted.is_empty() {
            return Ok(());
        }
        let (mut list, consumer) = (TopicPartitionList::new(), consumer.clone());
        for (&partition, &offset) in &self.uncommitted {
            list.add_partition_offset(&topic.name, partition, Offset::Offset(offset))?;
        }
        self.has_begun = true;
        let thread = thread::Builder::new()
            .name("kafka commit".into())
            .spawn(move || consumer.commit(&list, CommitMode::Sync))?;
        (self.under_way, self.tried) = (Some((self.uncommitted.clone(), thread)), Instant::now());
        Ok(())
    }

    fn await_commit(&mut self, consumer: &Consumer, topic: &Topic) -> Result<()> {
        let Some((sent, thread)) = self.under_way.take() else { return Ok(()) };
        let outcome = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let was_failing = std::mem::replace(&mut self.failing, outcome.is_err());
        match outcome.map_err(|error| {
            topic.failed("update the consumer group's offsets in", &error, consumer.context())
        }) {
            Ok(()) => {
                self.uncommitted.retain(|partition, offset| sent.get(partition) != Some(offset))
            }
            Err(error) if error.is_permanent() && self.role == GroupRole::Resume => {
                return Err(error);
            }
            Err(_) if was_failing => {}
            Err(error) => tracing::warn!("{error}"),
        }
        Ok(())
    }
}
