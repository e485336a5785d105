//! Gives tuples their time.
//!
//! A tuple is judged late against its own partition's watermark at the moment that it was read. That
//! depends on the input alone, not on how many workers read it or how fast.

use std::{collections::BTreeMap, mem, time::Duration};

use crate::api::{Stamp, Time, micros};

pub type PartitionId = u64;
pub type Newest = BTreeMap<PartitionId, Time>;

/// The same in every run, so that times can be stored under it.
pub fn partition_id(spout: &str, partition: &str) -> PartitionId {
    xxhash_rust::xxh3::xxh3_64(format!("{spout}/{partition}").as_bytes())
}

/// What one task with `#[event_time]` has seen.
pub struct Stamper {
    /// In microseconds.
    lag: i64,
    newest: Newest,
    /// Of the partitions that had a tuple in this round.
    heard: Newest,
    /// The partition of the last tuple, and its newest time, which the maps lack so far.
    current: Option<(PartitionId, Time)>,
}

impl Stamper {
    pub fn new(lag: Duration, newest: Newest) -> Self {
        Self { lag: micros(lag), newest, heard: Newest::new(), current: None }
    }

    #[inline]
    pub fn stamp(&mut self, stamp: &mut Stamp, time: Time) {
        let newest = match self.current {
            Some((partition, newest)) if partition == stamp.partition => newest,
            _ => self.switch_to(stamp.partition),
        };
        self.current = Some((stamp.partition, newest.max(time)));
        let watermark = Time::from_micros(newest.as_micros().saturating_sub(self.lag));
        (stamp.time, stamp.watermark) = (time, stamp.watermark.min(watermark));
    }

    fn switch_to(&mut self, partition: PartitionId) -> Time {
        self.put_away();
        self.newest.get(&partition).copied().unwrap_or(Time::MIN)
    }

    fn put_away(&mut self) {
        self.newest.extend(self.current);
        self.heard.extend(self.current.take());
    }

    pub fn end_round(&mut self) -> Newest {
        self.put_away();
        mem::take(&mut self.heard)
    }
}
