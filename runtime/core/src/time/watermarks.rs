//! The watermarks of states. They move between rounds only, and never past a tuple that may still come.
//!
//! An origin is as far as its slowest partition, and a follower as far as its slowest origin. At
//! least once, both stay where they were before the round of the oldest pending root, so that a
//! replay finds its windows open.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::stamper::{Newest, PartitionId};
use crate::api::Time;

/// A node with `#[event_time]`.
#[derive(Default)]
pub struct Origin {
    pub node: usize,
    /// Those whose tuples reach it.
    pub spouts: Vec<usize>,
    /// Whether a state lies upstream, whose timers emit in no partition.
    pub behind_state: bool,
    pub lag: Duration,
    pub idle: Option<Duration>,
    pub newest: Newest,
    /// By the clock: when each partition last had a tuple, or appeared.
    pub heard_at: BTreeMap<PartitionId, Time>,
}

/// A state with event time and timers.
pub struct Follower {
    pub node: usize,
    /// The nodes upstream that have `#[event_time]`.
    pub origins: Vec<usize>,
    /// At least once: the states upstream that emit toward it.
    pub behind: Vec<usize>,
}

/// What one task says of time, at the end of a round.
#[derive(Default, Serialize, Deserialize)]
pub struct TaskTimes {
    /// For a source: the partitions that may have more.
    pub open: Vec<PartitionId>,
    /// Of the partitions whose tuples it stamped in this round.
    pub newest: Newest,
    /// Input had to wait, so a partition without tuples may not be idle.
    pub held_up: bool,
    /// The round in which its oldest pending root was first emitted.
    pub oldest_root: Option<u64>,
    /// For a state with timers: all its output up to this time is acked.
    pub acked: Option<Time>,
}

/// What all tasks said of a round, by node.
#[derive(Default)]
pub struct RoundTimes(BTreeMap<usize, TaskTimes>);

impl RoundTimes {
    pub fn oldest_root(&self) -> Option<u64> {
        self.0.values().filter_map(|node| node.oldest_root).min()
    }

    pub fn add(&mut self, node: usize, task: TaskTimes) {
        let all = self.0.entry(node).or_default();
        all.open.extend(task.open);
        raise(&mut all.newest, &task.newest);
        all.held_up |= task.held_up;
        all.oldest_root = all.oldest_root.into_iter().chain(task.oldest_root).min();
        all.acked = all.acked.into_iter().chain(task.acked).min();
    }
}

fn raise(newest: &mut Newest, others: &Newest) {
    for (&partition, &time) in others {
        newest.entry(partition).and_modify(|known| *known = time.max(*known)).or_insert(time);
    }
}

/// By origin: its newest times, and its watermark unless it has no partition left.
type Standings = BTreeMap<usize, (Newest, Option<Time>)>;

pub struct Watermarks {
    origins: Vec<Origin>,
    followers: Vec<Follower>,
    /// Where the origins stood after each of these rounds. The first is safe to use.
    history: VecDeque<(u64, Standings)>,
    /// By node.
    reached: Vec<Time>,
    acked: BTreeMap<usize, Time>,
}

impl Watermarks {
    pub fn new(nodes: usize, origins: Vec<Origin>, followers: Vec<Follower>) -> Self {
        let start = origins.iter().map(|it| (it.node, (it.newest.clone(), Some(Time::MIN))));
        let (history, reached) = ([(0, start.collect())].into(), vec![Time::MIN; nodes]);
        Self { origins, followers, history, reached, acked: BTreeMap::new() }
    }

    /// Takes in the round `txid`, which ended at `now`. Gives, by origin, the newest times that are
    /// safe to store.
    pub fn advance(&mut self, txid: u64, now: Time, round: &RoundTimes) -> BTreeMap<usize, Newest> {
        let standings = self.origins.iter_mut().map(|origin| {
            let watermark = origin.advance(now, round);
            (origin.node, (origin.newest.clone(), watermark))
        });
        let standings: Standings = standings.collect();
        if self.history.back().is_none_or(|(_, last)| *last != standings) {
            self.history.push_back((txid, standings));
        }
        let oldest = round.oldest_root();
        while self.history.get(1).is_some_and(|(txid, _)| *txid < oldest.unwrap_or(u64::MAX)) {
            self.history.pop_front();
        }
        let safe = &self.history[0].1;
        for Follower { node, origins, .. } in &self.followers {
            let slowest = origins.iter().filter_map(|origin| safe[origin].1).min();
            self.reached[*node] = slowest.unwrap_or(Time::MIN).max(self.reached[*node]);
        }
        self.acked.extend(round.0.iter().filter_map(|(&node, times)| Some((node, times.acked?))));
        safe.iter().map(|(&node, (newest, _))| (node, newest.clone())).collect()
    }

    /// By node: how far its watermark is behind `now`, if it has one.
    pub fn lags(&self, now: Time) -> impl Iterator<Item = Option<Duration>> {
        self.reached.iter().map(move |&time| (time > Time::MIN).then(|| now.since(time)))
    }

    /// By node, for the next barrier. At the end of the input, they go as far as they may.
    pub fn current(&self, input_ended: bool) -> Vec<Time> {
        let mut watermarks =
            if input_ended { vec![Time::MAX; self.reached.len()] } else { self.reached.clone() };
        for Follower { node, behind, .. } in &self.followers {
            let acked = behind.iter().map(|state| *self.acked.get(state).unwrap_or(&Time::MIN));
            watermarks[*node] = acked.fold(watermarks[*node], Time::min);
        }
        watermarks
    }
}

impl Origin {
    fn advance(&mut self, now: Time, RoundTimes(round): &RoundTimes) -> Option<Time> {
        if round.values().any(|node| node.held_up) {
            self.heard_at.clear();
        }
        if let Some(own) = round.get(&self.node) {
            raise(&mut self.newest, &own.newest);
            self.heard_at.extend(own.newest.keys().map(|&partition| (partition, now)));
        }
        let (mut slowest, mut last_heard) = (None::<Time>, None);
        for partition in self.spouts.iter().filter_map(|s| round.get(s)).flat_map(|s| &s.open) {
            let heard = *self.heard_at.entry(*partition).or_insert(now);
            last_heard = last_heard.max(Some(heard));
            if self.idle.is_none_or(|idle| now.since(heard) < idle) {
                let newest = self.newest.get(partition).copied().unwrap_or(Time::MIN);
                slowest = Some(slowest.map_or(newest, |slowest| slowest.min(newest)));
            }
        }
        let newest = self.newest.values().copied().max();
        let reached = match slowest {
            Some(_) if self.behind_state => newest.unwrap_or(Time::MIN),
            Some(slowest) => slowest,
            // Every partition is idle, so event time goes on at the pace of the clock.
            None => newest? + now.since(last_heard?),
        };
        Some(reached - self.lag)
    }
}
