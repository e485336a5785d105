//! The watermarks of states. They move between rounds only, and never past a tuple that may still come.
//!
//! A state is as far as the slowest partition upstream that is neither idle nor ended. At least
//! once, it stays where it was before the round of the oldest pending root, so that a
//! replay finds its windows open.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    front::LEAP,
    stamper::{Newest, PartitionId},
};
use crate::api::Time;

/// By the clock: when each partition last had a tuple, or appeared.
pub type Heard = BTreeMap<PartitionId, Time>;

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
    /// With `idle`, in this run or an earlier one.
    pub heard: Heard,
    /// Before this, a partition may have been silent only because the input had to wait.
    pub listening_since: Option<Time>,
}

/// A state with event time and timers.
pub struct Follower {
    pub node: usize,
    /// The nodes upstream that have `#[event_time]`.
    pub origins: Vec<usize>,
    /// The states upstream that emit toward it.
    pub behind: Vec<usize>,
    /// Whether it stays behind their output until that is acked.
    pub awaits_acks: bool,
}

/// What one task says of time, at the end of a round.
#[derive(Default, Serialize, Deserialize)]
pub struct TaskTimes {
    /// For a source: the partitions that may have more.
    pub open: Vec<PartitionId>,
    /// Those that have no more in this run, but may in the next.
    pub paused: Vec<PartitionId>,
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
        all.paused.extend(task.paused);
        raise(&mut all.newest, &task.newest);
        all.held_up |= task.held_up;
        all.oldest_root = all.oldest_root.into_iter().chain(task.oldest_root).min();
        all.acked = all.acked.into_iter().chain(task.acked).min();
    }
}

fn raise(newest: &mut Newest, others: &Newest) {
    for (&partition, other) in others {
        let known = newest.entry(partition).or_default();
        (known.newest, known.leaps) = (known.newest.max(other.newest), other.leaps.clone());
    }
}

/// Where an origin stands. A partition of which nothing is known is active, at `Time::MIN`.
#[derive(Clone, Default, PartialEq)]
struct Standing {
    newest: Newest,
    /// The least watermark of its active partitions.
    slowest: Option<Time>,
    /// The greatest watermark of any.
    fastest: Option<Time>,
    /// How long all its idle partitions have been silent.
    silence: Option<Duration>,
}

type Standings = BTreeMap<usize, Standing>;

fn watermark<'a>(origins: impl Iterator<Item = &'a Standing> + Clone) -> Option<Time> {
    // When all that have not ended are idle, event time goes on at the pace of the clock.
    let silence = origins.clone().filter_map(|it| it.silence).min().unwrap_or_default();
    let fastest = origins.clone().filter_map(|it| it.fastest).max();
    origins.filter_map(|it| it.slowest).min().or(fastest.map(|time| time + silence))
}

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
        let unknown = |it: &Origin| Standing {
            newest: it.newest.clone(),
            slowest: Some(Time::MIN),
            ..Standing::default()
        };
        let start = origins.iter().map(|it| (it.node, unknown(it)));
        let (history, reached) = ([(0, start.collect())].into(), vec![Time::MIN; nodes]);
        Self { origins, followers, history, reached, acked: BTreeMap::new() }
    }

    /// Takes in the round `txid`, which ended at `now`. Gives, by origin, what is safe to store.
    pub fn advance(
        &mut self,
        txid: u64,
        now: Time,
        round: &RoundTimes,
    ) -> BTreeMap<usize, (Newest, Heard)> {
        let standings =
            self.origins.iter_mut().map(|origin| (origin.node, origin.advance(now, round)));
        let standings: Standings = standings.collect();
        if self.history.back().is_none_or(|(_, last)| *last != standings) {
            self.history.push_back((txid, standings));
        }
        let oldest = round.oldest_root();
        while self.history.get(1).is_some_and(|(txid, _)| *txid < oldest.unwrap_or(u64::MAX)) {
            self.history.pop_front();
        }
        let safe = &self.history[0].1;
        for Follower { node, origins, behind, .. } in &self.followers {
            let reached =
                watermark(origins.iter().map(|origin| &safe[origin])).unwrap_or(Time::MIN);
            // A state whose own input has ended or is idle is taken along, or its output would be late.
            for &state in behind.iter().chain([node]) {
                self.reached[state] = self.reached[state].max(reached);
            }
        }
        self.acked.extend(round.0.iter().filter_map(|(&node, times)| Some((node, times.acked?))));
        self.origins
            .iter()
            .map(|it| (it.node, (safe[&it.node].newest.clone(), it.heard.clone())))
            .collect()
    }

    /// By node: how far its watermark is behind `now`, if it has one.
    pub fn lags(&self, now: Time) -> impl Iterator<Item = Option<Duration>> {
        self.reached.iter().map(move |&time| (time > Time::MIN).then(|| now.since(time)))
    }

    /// By node: how far the input has got. When it is finished, that is all the way.
    pub fn goals(&self, is_finished: bool) -> Vec<Time> {
        if is_finished { vec![Time::MAX; self.reached.len()] } else { self.reached.clone() }
    }

    /// By node, for the next barrier.
    pub fn current(&self, is_finished: bool) -> Vec<Time> {
        let mut watermarks = self.goals(is_finished);
        for Follower { node, behind, .. } in self.followers.iter().filter(|it| it.awaits_acks) {
            let acked = behind.iter().map(|state| *self.acked.get(state).unwrap_or(&Time::MIN));
            watermarks[*node] = acked.fold(watermarks[*node], Time::min);
        }
        watermarks
    }
}

impl Origin {
    fn advance(&mut self, now: Time, RoundTimes(round): &RoundTimes) -> Standing {
        self.listening_since.take_if(|_| round.values().any(|node| node.held_up));
        let listening_since = *self.listening_since.get_or_insert(now);
        if let Some(own) = round.get(&self.node) {
            raise(&mut self.newest, &own.newest);
            self.heard
                .extend(own.newest.keys().filter(|_| self.idle.is_some()).map(|&it| (it, now)));
        }
        let (mut slowest, mut silence) = (None::<Time>, None::<Duration>);
        let spouts = self.spouts.iter().filter_map(|spout| round.get(spout));
        let open = spouts.clone().flat_map(|spout| &spout.open).map(|&it| (it, true));
        for (partition, is_open) in
            open.chain(spouts.flat_map(|it| &it.paused).map(|&it| (it, false)))
        {
            let silent_for = self.idle.and_then(|idle| {
                let heard = *self.heard.entry(partition).or_insert(now);
                Some(now.since(if is_open { heard.max(listening_since) } else { heard }))
                    .filter(|it| *it >= idle)
            });
            let front = self.newest.get_mut(&partition);
            if let Some(silent_for) = silent_for {
                // The clock does not carry time on in a pause: the next run may bring the rest of a window.
                silence = silence.into_iter().chain(is_open.then_some(silent_for)).min();
                if let Some(front) = front
                    && let Some(&passed) = front.leaps.iter().rfind(|leap| **leap <= now)
                {
                    front.confirm(passed, self.lag + LEAP);
                }
            } else {
                slowest =
                    slowest.into_iter().chain([front.map_or(Time::MIN, |it| it.newest)]).min();
            }
        }
        let fastest =
            self.newest.values().map(|front| front.newest).max().filter(|it| *it > Time::MIN);
        let slowest =
            slowest.map(|it| if self.behind_state { fastest.unwrap_or(Time::MIN) } else { it });
        let [slowest, fastest] = [slowest, fastest].map(|newest| newest.map(|it| it - self.lag));
        Standing { newest: self.newest.clone(), slowest, fastest, silence }
    }
}
