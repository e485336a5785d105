//! Watermarks. They move between rounds only, and never past a tuple that may still come.
//!
//! A node with `#[event_time]` is as far as its slowest lane, less its lag, and a state is as far as
//! the slowest such node upstream. At least once, both stay where they were before the round of the
//! oldest pending root, so that a replay finds its windows open.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use super::summary::Summary;
use crate::{
    Semantics, Time,
    engine::{marks::LaneTimes, message::NodeStart, plan::Plan},
};

pub(super) struct Clock {
    stampers: Vec<Stamper>,
    followers: Vec<Follower>,
    /// Where the stampers stood after each of these rounds. The first is safe to use.
    history: VecDeque<(u64, Vec<Standing>)>,
    /// By node.
    watermarks: Vec<Time>,
    /// By node: how far a state's fired timers are acked. Empty unless at least once.
    settled: BTreeMap<usize, Time>,
    tracked: bool,
}

/// A node with `#[event_time]`.
struct Stamper {
    node: usize,
    spouts: Vec<usize>,
    /// Whether a state lies upstream, whose timers emit in no lane.
    behind_state: bool,
    lag: Duration,
    idle: Option<Duration>,
    marks: LaneTimes,
    /// By the clock: when each lane last had a tuple, or appeared.
    heard: LaneTimes,
}

#[derive(Clone, PartialEq)]
struct Standing {
    marks: LaneTimes,
    /// `None` if it has no lane left, and so holds nothing back.
    watermark: Option<Time>,
}

/// A state with event time and timers.
struct Follower {
    node: usize,
    /// Indexes into `Clock::stampers`.
    stampers: Vec<usize>,
    /// The nodes upstream whose timers emit toward it.
    firing: Vec<usize>,
}

impl Clock {
    pub fn new(plan: &Plan, starts: &[NodeStart]) -> Self {
        let stampers = plan.nodes.iter().enumerate().filter_map(|(node, declared)| {
            let (event_time, upstream) = (declared.spec.event_time?, plan.upstream(node, |_| true));
            Some(Stamper {
                node,
                behind_state: upstream
                    .iter()
                    .chain([&node])
                    .any(|&n| plan.nodes[n].state().is_some()),
                spouts: upstream
                    .iter()
                    .copied()
                    .chain([node])
                    .filter(|&n| plan.nodes[n].spout().is_some())
                    .collect(),
                lag: event_time.lag.unwrap_or_default(),
                idle: event_time.idle,
                marks: starts[node].marks.clone(),
                heard: LaneTimes::new(),
            })
        });
        let stampers: Vec<_> = stampers.collect();
        let has_clock = |&node: &usize| plan.nodes[node].has_timers() && plan.has_event_time(node);
        let followers = (0..plan.nodes.len()).filter(has_clock).map(|node| {
            let timed = plan.upstream(node, |edge| edge.carries_event_time);
            let forward = plan.upstream(node, |edge| edge.carries_event_time && !edge.feedback);
            Follower {
                node,
                stampers: (0..stampers.len())
                    .filter(|&s| timed.contains(&stampers[s].node))
                    .collect(),
                firing: forward.into_iter().filter(has_clock).collect(),
            }
        });
        let stand = |s: &Stamper| Standing { marks: s.marks.clone(), watermark: Some(Time::MIN) };
        Self {
            followers: followers.collect(),
            history: [(0, stampers.iter().map(stand).collect())].into(),
            stampers,
            watermarks: vec![Time::MIN; plan.nodes.len()],
            settled: BTreeMap::new(),
            tracked: plan.semantics == Semantics::AtLeastOnce,
        }
    }

    /// Takes in a round that is about to commit, and gives it the marks that are safe to store.
    pub fn advance(&mut self, summary: &mut Summary) {
        let standings: Vec<_> = self.stampers.iter_mut().map(|s| s.advance(summary)).collect();
        if self.history.back().is_none_or(|(_, last)| *last != standings) {
            self.history.push_back((summary.round.txid, standings));
        }
        let oldest = summary.oldest.filter(|_| self.tracked).unwrap_or(u64::MAX);
        while self.history.get(1).is_some_and(|(txid, _)| *txid < oldest) {
            self.history.pop_front();
        }
        let safe = &self.history[0].1;
        for follower in &self.followers {
            let slowest = follower.stampers.iter().filter_map(|&s| safe[s].watermark).min();
            let watermark = &mut self.watermarks[follower.node];
            *watermark = slowest.unwrap_or(Time::MIN).max(*watermark);
        }
        let marks = self.stampers.iter().zip(safe).map(|(s, safe)| (s.node, safe.marks.clone()));
        summary.delta.marks = marks.collect();
        self.settled.extend(&summary.settled);
    }

    /// By node: how far its watermark is behind `now`, if it has one.
    pub fn lags(&self, now: Time) -> impl Iterator<Item = Option<Duration>> {
        self.watermarks
            .iter()
            .map(move |&watermark| (watermark > Time::MIN).then(|| now.since(watermark)))
    }

    /// The watermarks for the next barrier. At the end of the input, they go as far as they may.
    pub fn watermarks(&self, closing: bool) -> Vec<Time> {
        let mut watermarks =
            if closing { vec![Time::MAX; self.watermarks.len()] } else { self.watermarks.clone() };
        for Follower { node, firing, .. } in self.followers.iter().filter(|_| self.tracked) {
            let settled = firing.iter().map(|n| self.settled.get(n).copied().unwrap_or(Time::MIN));
            watermarks[*node] = settled.fold(watermarks[*node], Time::min);
        }
        watermarks
    }
}

impl Stamper {
    fn advance(&mut self, summary: &Summary) -> Standing {
        let now = summary.round.clock;
        if summary.held_up {
            self.heard.clear();
        }
        for (&lane, &time) in summary.heard.get(&self.node).into_iter().flatten() {
            let mark = self.marks.entry(lane).or_insert(time);
            *mark = time.max(*mark);
            self.heard.insert(lane, now);
        }
        let lanes = self.spouts.iter().filter_map(|spout| summary.lanes.get(spout)).flatten();
        let (mut slowest, mut last_heard) = (None::<Time>, None);
        for &lane in lanes {
            let heard = *self.heard.entry(lane).or_insert(now);
            last_heard = last_heard.max(Some(heard));
            if self.idle.is_none_or(|idle| now.since(heard) < idle) {
                let mark = self.marks.get(&lane).copied().unwrap_or(Time::MIN);
                slowest = Some(slowest.map_or(mark, |slowest| slowest.min(mark)));
            }
        }
        let newest = self.marks.values().copied().max();
        let reached = match (slowest, last_heard) {
            (Some(_), _) if self.behind_state => Some(newest.unwrap_or(Time::MIN)),
            (Some(slowest), _) => Some(slowest),
            // Every lane is idle, so event time goes on at the pace of the clock.
            (None, Some(heard)) => newest.map(|newest| newest + now.since(heard)),
            (None, None) => None,
        };
        Standing { marks: self.marks.clone(), watermark: reached.map(|time| time - self.lag) }
    }
}
