//! How far each state goes at a barrier.
//!
//! All turns are in one order: by time, then by the rank of the state, then by key. States that feed
//! each other, or the same sink, stop at the same place in it. So what they emit in one round comes
//! before all that they emit in the next, and a sink need only sort each round. Each task says how
//! far it can go with a bounded amount of work, and the least of those holds for all.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::{SortKey, Time};

pub const INSTANT: Duration = Duration::from_micros(1);

/// How far a run has got.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    Reading,
    /// The sources have ended. Bolts flush, and replays go on.
    Flushing,
    /// The input has ended for this run, so what is due by its watermarks closes.
    Pausing,
    /// It is stopped with no store to keep the tuples that wait, so they have their turns.
    Abandoning,
    /// The input is finished, so all windows close.
    Closing,
    /// Nothing moves any more. One round remains, for the states that live in their tasks.
    Last,
    /// Sinks publish what is left.
    Publishing,
}

/// A place in the order of one state's turns.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Turn {
    pub time: Time,
    pub key: SortKey,
}

impl Turn {
    /// Before all turns of this time.
    pub fn at(time: Time) -> Self {
        Self { time, key: SortKey::new() }
    }

    pub fn is_after(&self, time: Time, key: &[u8]) -> bool {
        (time, key) < (self.time, &*self.key)
    }

    /// No window that ends after this time closes before it.
    pub fn watermark(&self) -> Time {
        if self.key.is_empty() { self.time } else { self.time + INSTANT }
    }
}

/// What a barrier tells a state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// It takes the turns before this one.
    pub until: Turn,
    /// Where the steps lead.
    pub goal: Time,
    /// Once the input is finished: no later timer fires.
    pub horizon: Time,
    /// The horizon without stray times. A later timer sets no other, or a heartbeat would go on for years.
    pub sound_horizon: Time,
}

/// How long after a tuple its timers or its windows are due, at most: without the tuples that are past
/// the sound horizon, and with them. So what a stray asks for does not move a horizon that has passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delays(pub [Duration; 2]);

impl Delays {
    pub fn raise(&mut self, other: Self) {
        self.0 = [0, 1].map(|nth| self.0[nth].max(other.0[nth]));
    }
}

/// A state with timers.
#[derive(Default)]
pub struct Follower {
    pub node: usize,
    pub has_event_time: bool,
    pub has_windows: bool,
    /// Whether its tuples wait for their turn, and time closes no window of it.
    pub keeps_tuples: bool,
    /// The nodes with `#[event_time]` that it, or a state that it is tied to, follows.
    pub origins: Vec<usize>,
    /// The ranks of the states whose output brings it event time.
    pub behind: Vec<usize>,
    /// The ranks of those that it goes no further than: itself, those behind it, those that feed the
    /// same sink, and so on.
    pub tied: Vec<usize>,
    /// How often tuples change their clock on the way to it. The stages close one after the other.
    pub stage: usize,
    /// Whether it stays behind their output until that is acked.
    pub awaits_acks: bool,
    pub delays: Delays,
    /// As far as its tasks can go in one round, if there is a limit.
    pub reach: Option<Turn>,
    /// Whether a task waits to take a turn again that has failed.
    pub is_stalled: bool,
}

/// Where the input of a state stands.
#[derive(Clone, Copy)]
pub struct Input {
    pub watermark: Time,
    /// Its greatest time, without stray ones and with them.
    pub newest: [Time; 2],
}

pub struct Steps {
    /// By rank, in which each comes after those upstream. The other lists are too.
    pub followers: Vec<Follower>,
    /// All its output before this time is acked.
    pub acked: Vec<Time>,
    issued: Vec<Turn>,
}

impl Steps {
    pub fn new(followers: Vec<Follower>) -> Self {
        let acked = vec![Time::MIN; followers.len()];
        Self { issued: vec![Turn::at(Time::MIN); followers.len()], acked, followers }
    }

    /// Where each is to go in this phase, if it moves at all. A drain fires only what the end of the
    /// input closes, so that it comes to rest.
    fn goals(&self, phase: Phase, clock: Time, inputs: &[Input]) -> Vec<Option<Time>> {
        let closes = |it: &Follower| it.has_event_time || it.has_windows;
        let open = self.followers.iter().zip(&self.issued);
        let open = open.filter(|(it, issued)| closes(it) && issued.time < Time::MAX);
        let stage = open.map(|(it, _)| it.stage).min().unwrap_or(usize::MAX);
        let goal = |(it, input): (&Follower, &Input)| {
            let moves = match phase {
                Phase::Closing if closes(it) && it.stage <= stage => return Some(Time::MAX),
                Phase::Closing => closes(it),
                Phase::Abandoning if it.keeps_tuples => {
                    return Some(input.watermark.max(input.newest[1] + INSTANT));
                }
                Phase::Pausing => it.has_event_time,
                phase => phase == Phase::Reading,
            };
            moves.then_some(if it.has_event_time { input.watermark } else { clock })
        };
        self.followers.iter().zip(inputs).map(goal).collect()
    }

    /// Its goal, as far as the states before it that still move have their output acked.
    fn allowed(&self, rank: usize, goals: &[Option<Time>]) -> Option<Time> {
        let Follower { behind, awaits_acks, .. } = &self.followers[rank];
        let awaited = behind.iter().filter(|&&it| *awaits_acks && goals[it].is_some());
        Some(awaited.map(|&it| self.acked[it]).fold(goals[rank]?, Time::min))
    }

    /// The reach of a state, if that keeps it from its goal.
    fn shortfall(&self, rank: usize, goals: &[Option<Time>]) -> Option<&Turn> {
        let allowed = self.allowed(rank, goals)?;
        self.followers[rank].reach.as_ref().filter(|reach| reach.time < allowed)
    }

    /// Whether a state has more to do than fits into the next round, and more rounds would help.
    pub fn is_behind(&self, phase: Phase, clock: Time, inputs: &[Input]) -> bool {
        let goals = self.goals(phase, clock, inputs);
        !self.followers.iter().any(|it| it.is_stalled)
            && (0..goals.len()).any(|rank| self.shortfall(rank, &goals).is_some())
    }

    /// Whether all states have been told to go as far as they will in this phase.
    pub fn is_through(&self, phase: Phase, clock: Time, inputs: &[Input]) -> bool {
        let mut goals = self.goals(phase, clock, inputs).into_iter().zip(&self.issued);
        goals.all(|(goal, issued)| goal.is_none_or(|goal| issued.time >= goal))
    }

    /// The steps of the next barrier, by rank.
    pub fn next(&mut self, phase: Phase, clock: Time, inputs: &[Input]) -> Vec<Option<Step>> {
        let goals = self.goals(phase, clock, inputs);
        let mut horizons: Vec<[Time; 2]> = Vec::new();
        for (it, input) in self.followers.iter().zip(inputs) {
            let newest = |nth: usize| {
                it.behind.iter().map(|&rank| horizons[rank][nth]).fold(input.newest[nth], Time::max)
            };
            let is_closing = it.has_event_time && goals[horizons.len()] == Some(Time::MAX);
            horizons.push([0, 1].map(|nth| match nth {
                _ if is_closing => newest(nth) + it.delays.0[nth],
                0 if phase == Phase::Abandoning && it.keeps_tuples => input.newest[0],
                _ => Time::MAX,
            }));
        }
        // A horizon is certain only once all tuples before it have asked for their timers, so the
        // states stop there. They stop just before it as well, to measure what is due at it.
        let stop = |rank: usize| {
            let [sound, horizon] = horizons[rank];
            let stops = [sound + INSTANT, horizon, horizon + INSTANT].into_iter();
            stops.filter(|stop| *stop > self.issued[rank].time).min().unwrap_or(Time::MAX)
        };
        let step = |(rank, it): (usize, &Follower)| {
            let goal = goals[rank]?;
            let time =
                it.tied.iter().map(|&it| stop(it)).fold(self.allowed(rank, &goals)?, Time::min);
            let shortfalls = it.tied.iter().filter_map(|&other| {
                let reach = self.shortfall(other, &goals)?;
                Some(match rank.cmp(&other) {
                    std::cmp::Ordering::Less => Turn::at(reach.watermark()),
                    std::cmp::Ordering::Equal => reach.clone(),
                    std::cmp::Ordering::Greater => Turn::at(reach.time),
                })
            });
            let until = shortfalls.fold(Turn::at(time), Turn::min).max(self.issued[rank].clone());
            let [sound_horizon, horizon] = horizons[rank];
            Some(Step { goal: goal.max(until.time), until, horizon, sound_horizon })
        };
        let steps = Vec::from_iter(self.followers.iter().enumerate().map(step));
        for (issued, step) in self.issued.iter_mut().zip(&steps) {
            step.iter().for_each(|step| issued.clone_from(&step.until));
        }
        steps
    }
}
