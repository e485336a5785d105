//! How far event time has got in each *lane*: a partition, or the task of a plain spout.
//!
//! A tuple is judged late against its own lane's mark at the moment that it was read. That depends
//! on the input alone, not on how many workers read it or how fast.

use std::{collections::BTreeMap, mem, time::Duration};

use crate::{Time, held::Stamp, time::micros};

pub(crate) type LaneTimes = BTreeMap<u64, Time>;

/// The same in every run, so that marks can be stored.
pub(crate) fn lane(spout: &str, partition: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(format!("{spout}/{partition}").as_bytes())
}

/// The marks of one task with `#[event_time]`.
pub(crate) struct Marks {
    /// In microseconds.
    lag: i64,
    newest: LaneTimes,
    /// The lanes that had a tuple in this round.
    heard: LaneTimes,
    /// The lane of the last tuple, and its newest time, which the maps lack so far.
    current: Option<(u64, Time)>,
}

impl Marks {
    pub fn new(lag: Duration, newest: LaneTimes) -> Self {
        Self { lag: micros(lag), newest, heard: LaneTimes::new(), current: None }
    }

    #[inline]
    pub fn stamp(&mut self, stamp: &mut Stamp, time: Time) {
        let newest = match self.current {
            Some((lane, newest)) if lane == stamp.lane => newest,
            _ => self.switch_to(stamp.lane),
        };
        self.current = Some((stamp.lane, newest.max(time)));
        stamp.time = time;
        stamp.mark = stamp.mark.min(Time::from_micros(newest.as_micros().saturating_sub(self.lag)));
    }

    fn switch_to(&mut self, lane: u64) -> Time {
        self.put_away();
        self.newest.get(&lane).copied().unwrap_or(Time::MIN)
    }

    fn put_away(&mut self) {
        if let Some((lane, newest)) = self.current.take() {
            self.newest.insert(lane, newest);
            self.heard.insert(lane, newest);
        }
    }

    pub fn end_round(&mut self) -> LaneTimes {
        self.put_away();
        mem::take(&mut self.heard)
    }
}
