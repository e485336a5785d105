//! The watermarks of states. They move between rounds only, and never past a tuple that may still come.
//!
//! A state is as far as the slowest partition upstream that is neither idle nor ended. At least
//! once, it stays where it was before the round of the oldest pending root, so that a
//! replay finds its windows open.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    front::LEAP,
    stamper::{Newest, PartitionId},
    steps::{Delays, Follower, Input, Phase, Step, Steps, Turn},
};
use crate::api::{PartitionTime, Time};

/// A partition waits if the slowest will not have caught up with it in this many rounds.
const ROUNDS_AHEAD: u32 = 4;

/// The partitions of a node that are shown, at either end.
const SHOWN: usize = 32;
/// Stands for all partitions that are gone.
const GONE: PartitionId = PartitionId::MAX;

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
    /// How far each partition has lately got in a round.
    pub paces: BTreeMap<PartitionId, Duration>,
    /// The partitions that may have more, and whether each is idle.
    pub live: Vec<(PartitionId, bool)>,
}

/// What one task says of time, at the end of a round.
#[derive(Default, Serialize, Deserialize)]
pub struct TaskTimes {
    /// For a source: the partitions that may have more.
    pub open: Vec<PartitionId>,
    /// The names of those that are new.
    pub names: Vec<(PartitionId, Arc<str>)>,
    /// Those that have no more in this run, but may in the next.
    pub paused: Vec<PartitionId>,
    /// Those that have more to read right now.
    pub busy: Vec<PartitionId>,
    /// Those that have ended for good.
    pub gone: Vec<PartitionId>,
    /// Of the partitions whose tuples it stamped in this round.
    pub newest: Newest,
    /// Input had to wait, so a partition without tuples may not be idle.
    pub held_up: bool,
    /// The round in which its oldest pending root was first emitted, or its oldest unsent range cut.
    pub oldest_root: Option<u64>,
    /// For a state with timers: all its output up to this time is acked.
    pub acked: Option<Time>,
    pub delays: Delays,
    /// See [`Follower`].
    pub reach: Option<Turn>,
    pub is_stalled: bool,
}

/// What all tasks said of a round, by node.
#[derive(Default)]
pub struct RoundTimes(BTreeMap<usize, TaskTimes>);

impl RoundTimes {
    pub fn oldest_root(&self) -> Option<u64> {
        self.0.values().filter_map(|node| node.oldest_root).min()
    }

    pub fn gone(&self) -> Vec<PartitionId> {
        self.0.values().flat_map(|node| &node.gone).copied().collect()
    }

    pub fn add(&mut self, node: usize, task: TaskTimes) {
        let all = self.0.entry(node).or_default();
        all.open.extend(task.open);
        all.names.extend(task.names);
        all.paused.extend(task.paused);
        all.busy.extend(task.busy);
        all.gone.extend(task.gone);
        all.delays.raise(task.delays);
        all.reach = all.reach.take().into_iter().chain(task.reach).min();
        all.is_stalled |= task.is_stalled;
        raise(&mut all.newest, &task.newest);
        all.held_up |= task.held_up;
        all.oldest_root = all.oldest_root.into_iter().chain(task.oldest_root).min();
        all.acked = all.acked.into_iter().chain(task.acked).min();
    }
}

fn raise(newest: &mut Newest, others: &Newest) {
    for (&partition, other) in others {
        let known = newest.entry(partition).or_default();
        if other.handovers >= known.handovers {
            (known.leaps, known.handovers) = (other.leaps.clone(), other.handovers);
        }
        known.newest = known.newest.max(other.newest);
        known.stray = known.stray.max(other.stray);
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
    names: BTreeMap<PartitionId, Arc<str>>,
    /// Where the origins stood after each of these rounds. The first is safe to use.
    history: VecDeque<(u64, Standings)>,
    steps: Steps,
    /// By the rank of a state.
    inputs: Vec<Input>,
    /// The partitions that are far ahead, and those that the last barrier has told to wait.
    ahead: BTreeSet<PartitionId>,
    waiting: BTreeSet<PartitionId>,
    /// Whether the last barrier left work for the next.
    fell_short: bool,
    /// When the last round that has reported ended.
    clock: Time,
}

impl Watermarks {
    pub fn new(origins: Vec<Origin>, followers: Vec<Follower>) -> Self {
        let unknown = |it: &Origin| Standing {
            newest: it.newest.clone(),
            slowest: Some(Time::MIN),
            ..Standing::default()
        };
        let history = [(0, origins.iter().map(|it| (it.node, unknown(it))).collect())].into();
        let inputs = vec![Input { watermark: Time::MIN, newest: [Time::MIN; 2] }; followers.len()];
        let (names, ahead, waiting, fell_short) = Default::default();
        let (steps, clock) = (Steps::new(followers), Time::MIN);
        Self { origins, names, history, steps, inputs, ahead, waiting, fell_short, clock }
    }

    /// Takes in the round `txid`, which ended at `now`. Gives, by origin, what is safe to store.
    pub fn advance(
        &mut self,
        txid: u64,
        now: Time,
        round: &RoundTimes,
    ) -> BTreeMap<usize, (Newest, Heard)> {
        for times in round.0.values().filter(|_| !self.origins.is_empty()) {
            self.names.extend(times.names.iter().cloned());
            times.gone.iter().for_each(|partition| drop(self.names.remove(partition)));
        }
        let standings = self.origins.iter_mut();
        let standings = standings.map(|it| (it.node, it.advance(now, round, &self.waiting)));
        let standings: Standings = standings.collect();
        if self.history.back().is_none_or(|(_, last)| *last != standings) {
            self.history.push_back((txid, standings));
        }
        let oldest = round.oldest_root();
        while self.history.get(1).is_some_and(|(txid, _)| *txid < oldest.unwrap_or(u64::MAX)) {
            self.history.pop_front();
        }
        let (safe, Steps { followers, acked, .. }) = (&self.history[0].1, &mut self.steps);
        let mut slowest = Vec::new();
        self.ahead.clear();
        self.clock = now;
        // A leap may have turned out to be a stray.
        self.inputs.iter_mut().for_each(|input| input.newest = [Time::MIN; 2]);
        for (follower, acked) in followers.iter_mut().zip(acked) {
            let standings = follower.origins.iter().map(|origin| &safe[origin]);
            let fronts = standings.clone().flat_map(|it| it.newest.values());
            let sound = fronts.clone().map(|it| it.likely_newest(now));
            let sound = sound.max().unwrap_or(Time::MIN);
            let newest = [
                sound,
                fronts
                    .flat_map(|it| it.leaps.iter().copied().chain(it.stray))
                    .fold(sound, Time::max),
            ];
            let reached = watermark(standings).unwrap_or(Time::MIN);
            // A state whose own input has ended or is idle is taken along, or its output would be late.
            for &rank in &follower.tied {
                let input = &mut self.inputs[rank];
                input.watermark = input.watermark.max(reached);
                input.newest = [0, 1].map(|nth| input.newest[nth].max(newest[nth]));
            }
            if let Some(times) = round.0.get(&follower.node) {
                follower.delays.raise(times.delays);
                follower.reach.clone_from(&times.reach);
                follower.is_stalled = times.is_stalled;
                *acked = times.acked.unwrap_or(*acked);
            }
            let origins = self.origins.iter().filter(|it| follower.origins.contains(&it.node));
            let busy = origins.flat_map(|origin| origin.busy(round));
            if let Some((least, pace, partition)) = busy.clone().min() {
                let far = least + pace.saturating_mul(ROUNDS_AHEAD);
                self.ahead.extend(busy.filter(|it| it.0 > far).map(|it| it.2));
                slowest.push(partition);
            }
        }
        // One that feeds two nodes with `#[event_time]` may be ahead in one, and behind in the other.
        self.ahead.retain(|it| !slowest.contains(it));
        self.origins
            .iter()
            .map(|it| (it.node, (safe[&it.node].newest.clone(), it.heard.clone())))
            .collect()
    }

    /// The node of each state that has a watermark, with that.
    pub fn of_states(&self) -> impl Iterator<Item = (usize, Time)> {
        let states = self.steps.followers.iter().zip(&self.inputs);
        states.map(|(state, input)| (state.node, input.watermark)).filter(|it| it.1 > Time::MIN)
    }

    /// Each node with `#[event_time]`, with its partitions from the slowest that is not idle.
    pub fn of_partitions(&self) -> impl Iterator<Item = (usize, Vec<PartitionTime>)> {
        self.origins.iter().filter(|origin| !origin.behind_state).map(|origin| {
            let newest =
                |id| origin.newest.get(id).map(|front| front.newest).filter(|it| *it > Time::MIN);
            let mut live =
                Vec::from_iter(origin.live.iter().map(|(id, is_idle)| (*is_idle, newest(id), id)));
            live.sort_unstable();
            if live.len() > 2 * SHOWN {
                live.drain(SHOWN..live.len() - SHOWN);
            }
            let shown = live.into_iter().map(|(is_idle, newest, id)| PartitionTime {
                name: self.names.get(id).map_or_else(String::new, |name| name.to_string()),
                watermark: newest.map(|time| time - origin.lag),
                leap: origin.newest.get(id).and_then(|front| {
                    front.leaps.last().copied().max(front.stray).filter(|it| *it > front.newest)
                }),
                is_idle,
            });
            (origin.node, shown.collect())
        })
    }

    /// For the next barrier: the steps by rank, and the partitions that are to wait.
    pub fn next(&mut self, phase: Phase, now: Time) -> (Vec<Option<Step>>, BTreeSet<PartitionId>) {
        self.fell_short = self.steps.is_behind(phase, now, &self.inputs);
        self.waiting.clone_from(&self.ahead);
        (self.steps.next(phase, now, &self.inputs), self.waiting.clone())
    }

    /// With these steps, no tuple of an earlier time is still to come anywhere, unless it is late.
    pub fn least(&self, steps: &[Option<Step>]) -> Time {
        let timed = self.steps.followers.iter().zip(steps).filter(|(it, _)| it.has_event_time);
        let states = timed.map(|(_, step)| step.as_ref().map_or(Time::MIN, |it| it.until.time));
        states.fold(watermark(self.history[0].1.values()).unwrap_or(Time::MIN), Time::min)
    }

    /// Whether a state has more to do than fits into the next round.
    pub fn is_behind(&self) -> bool {
        self.steps.is_behind(Phase::Reading, self.clock, &self.inputs)
    }

    /// Whether a state or a partition waits for the next barrier.
    pub fn is_urgent(&self) -> bool {
        self.fell_short || self.is_behind() || !self.waiting.is_subset(&self.ahead)
    }

    /// Whether all states have been told to go as far as they will in this phase.
    pub fn is_through(&self, phase: Phase, now: Time) -> bool {
        self.steps.is_through(phase, now, &self.inputs)
    }
}

impl Origin {
    /// The watermark and the pace of each partition that has more to read.
    fn busy<'a>(
        &'a self,
        RoundTimes(round): &'a RoundTimes,
    ) -> impl Iterator<Item = (Time, Duration, PartitionId)> + Clone {
        let spouts = self.spouts.iter().filter(|_| !self.behind_state);
        spouts.filter_map(|spout| round.get(spout)).flat_map(|it| &it.busy).map(|partition| {
            let newest = self.newest.get(partition).map_or(Time::MIN, |front| front.newest);
            (newest - self.lag, self.paces.get(partition).copied().unwrap_or_default(), *partition)
        })
    }

    fn advance(
        &mut self,
        now: Time,
        RoundTimes(round): &RoundTimes,
        waiting: &BTreeSet<PartitionId>,
    ) -> Standing {
        self.listening_since.take_if(|_| round.values().any(|node| node.held_up));
        let listening_since = *self.listening_since.get_or_insert(now);
        if let Some(own) = round.get(&self.node) {
            for (partition, front) in &own.newest {
                if let Some(before) = self.newest.get(partition).filter(|it| it.newest > Time::MIN)
                {
                    let pace = self.paces.entry(*partition).or_default();
                    *pace = front.newest.since(before.newest).max(*pace / 2);
                }
            }
            raise(&mut self.newest, &own.newest);
            let heard =
                own.newest.keys().chain(waiting.iter().filter(|it| self.newest.contains_key(it)));
            self.heard.extend(heard.filter(|_| self.idle.is_some()).map(|&it| (it, now)));
        }
        self.live.clear();
        let (mut slowest, mut silence) = (None::<Time>, None::<Duration>);
        let spouts = self.spouts.iter().filter_map(|spout| round.get(spout));
        for partition in spouts.clone().flat_map(|spout| &spout.gone) {
            self.heard.remove(partition);
            self.paces.remove(partition);
            if let Some(front) = self.newest.remove(partition) {
                self.newest.entry(GONE).or_default().absorb(&front, now);
            }
        }
        let open = spouts.clone().flat_map(|spout| &spout.open).map(|&it| (it, true));
        for (partition, is_open) in
            open.chain(spouts.flat_map(|it| &it.paused).map(|&it| (it, false)))
        {
            let silent_for = self.idle.and_then(|idle| {
                let heard = *self.heard.entry(partition).or_insert(now);
                Some(now.since(if is_open { heard.max(listening_since) } else { heard }))
                    .filter(|it| *it >= idle)
            });
            self.live.push((partition, silent_for.is_some()));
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
