//! Gives tuples their time.
//!
//! A tuple is judged late against its own partition's watermark at the moment that it was read. That
//! depends on the input alone, not on how many workers read it or how fast.

use std::{collections::BTreeMap, mem, time::Duration};

use serde::{Deserialize, Serialize};

use super::front::{Front, LEAP};
use crate::api::{Disorder, Maker, Stamp, Time, micros};

/// The stray times that one task logs in an attempt.
const REPORTED_STRAYS: usize = 100;

pub type PartitionId = u64;
pub type Newest = BTreeMap<PartitionId, Front>;

/// The same in every run, so that times can be stored under it.
pub fn partition_id(spout: &str, partition: &str) -> PartitionId {
    xxhash_rust::xxh3::xxh3_64(format!("{spout}/{partition}").as_bytes())
}

#[inline]
fn distance(later: Time, earlier: Time) -> i64 {
    later.as_micros().saturating_sub(earlier.as_micros())
}

/// The least lag with which no tuple of this disorder is late.
pub fn lag_for(Disorder { behind, behind_strays, nearest_stray }: Disorder) -> Duration {
    // A stray that such a lag reaches would carry time along.
    let reaches = nearest_stray.is_some_and(|ahead| ahead <= behind.saturating_add(micros(LEAP)));
    Duration::from_micros(if reaches { behind.max(behind_strays) } else { behind }.unsigned_abs())
}

/// What the next task that stamps a partition must know of it.
#[derive(Serialize, Deserialize)]
pub struct Baton {
    front: Front,
    leaps: Vec<(PartitionId, Time, u64)>,
}

/// What one task with `#[event_time]` has seen.
pub struct Stamper {
    /// In microseconds, as is how far ahead is no leap.
    lag: i64,
    reach: i64,
    newest: Newest,
    /// Of the partitions that had a tuple in this round.
    heard: Newest,
    /// The partition of the last tuple, and its front, which the maps lack so far.
    current: Option<PartitionId>,
    front: Front,
    /// The positions of the leaps that are not confirmed.
    leaps: Vec<(PartitionId, Time, u64)>,
    /// All, and those that are not yet counted.
    strays: usize,
    new_strays: u64,
    pub disorder: Disorder,
    /// Its task's, which is not the current one while a bolt follows it.
    span: tracing::Span,
}

impl Stamper {
    pub fn new(lag: Duration, newest: Newest) -> Self {
        let (heard, current, front, leaps, strays, disorder) = Default::default();
        let (lag, reach) = (micros(lag), micros(lag + LEAP));
        Self {
            lag,
            reach,
            newest,
            heard,
            current,
            front,
            leaps,
            strays,
            new_strays: 0,
            disorder,
            span: tracing::Span::current(),
        }
    }

    #[inline]
    pub fn stamp(&mut self, stamp: &mut Stamp, maker: &Maker, time: Time) {
        if self.current != Some(stamp.partition) {
            self.switch_to(stamp.partition);
        }
        let mut newest = self.front.newest;
        if self.front.leaps.is_empty()
            && time.as_micros() <= newest.as_micros().saturating_add(self.reach)
        {
            self.front.newest = newest.max(time);
        } else if !stamp.is_replay() {
            newest = self.leap(stamp, maker, time);
        }
        if !stamp.is_replay() {
            self.disorder.behind = self.disorder.behind.max(distance(newest, time));
            if let Some(stray) = self.front.stray {
                self.disorder.behind_strays =
                    self.disorder.behind_strays.max(distance(stray, time));
            }
        }
        let watermark = Time::from_micros(newest.as_micros().saturating_sub(self.lag));
        (stamp.time, stamp.watermark) = (time, stamp.watermark.min(watermark));
    }

    #[cold]
    fn leap(&mut self, stamp: &Stamp, maker: &Maker, time: Time) -> Time {
        let (reached, span) = (self.front.newest.max(time), &self.span);
        let before = self.front.take(time, Duration::from_micros(self.reach.unsigned_abs()), |stray| {
            self.strays += 1;
self.new_strays += 1;
self.disorder.add(Disorder { nearest_stray: Some(distance(stray, reached)), ..Disorder::default() });
            if self.strays > REPORTED_STRAYS {
                return;
            }
            // One from an earlier run is known only by the tuple after it.
            let own = self.leaps.iter().position(|it| (it.0, it.1) == (stamp.partition, stray));
            let (word, position) = own.map_or(("before", stamp.position), |at| ("in", self.leaps.remove(at).2));
            let place = maker.place(position).map_or(String::new(), |place| format!(" {word} {place}"));
            tracing::warn!(parent: span, "the time {stray}{place} is followed by {time}, so event time does not go on to it");
        });
        // With a longer lag, a leap would count at once.
        let furthest = self.front.leaps.last().map_or(0, |&leap| distance(leap, time));
        self.disorder.behind = self.disorder.behind.max(furthest);
        self.leaps.push((stamp.partition, time, stamp.position));
        self.leaps.retain(|it| it.0 != stamp.partition || self.front.leaps.contains(&it.1));
        before
    }

    pub fn take_strays(&mut self) -> u64 {
        mem::take(&mut self.new_strays)
    }

    fn switch_to(&mut self, partition: PartitionId) {
        self.put_away();
        self.current = Some(partition);
        self.front = self.newest.get(&partition).cloned().unwrap_or_default();
    }

    fn put_away(&mut self) {
        if let Some(partition) = self.current.take() {
            self.newest.insert(partition, self.front.clone());
            self.heard.insert(partition, mem::take(&mut self.front));
        }
    }

    pub fn hand_over(&mut self, partition: PartitionId) -> Baton {
        self.put_away();
        let leaps = self.leaps.extract_if(.., |it| it.0 == partition).collect();
        Baton { front: self.newest.remove(&partition).unwrap_or_default(), leaps }
    }

    pub fn take_over(&mut self, partition: PartitionId, Baton { front, leaps }: Baton) {
        self.newest.insert(partition, Front { handovers: front.handovers + 1, ..front });
        self.leaps.extend(leaps);
    }

    pub fn forget(&mut self, gone: &[PartitionId]) {
        for partition in gone {
            self.newest.remove(partition);
            self.leaps.retain(|it| it.0 != *partition);
        }
    }

    pub fn end_round(&mut self) -> Newest {
        self.put_away();
        mem::take(&mut self.heard)
    }
}
