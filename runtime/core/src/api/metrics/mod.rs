//! The figures of a run.

mod counters;
mod histogram;
mod losses;

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

pub use self::{counters::Counters, histogram::Histogram, losses::*};
use crate::{Failure, Time};

/// The most metrics of its own that one task keeps, and the most failures.
pub(crate) const MAX_CUSTOM: usize = 64;
const MAX_FAILURES: usize = 10;

/// The figures of a run at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Metrics {
    /// As declared.
    pub nodes: Vec<NodeMetrics>,
    /// As declared.
    pub edges: Vec<EdgeMetrics>,
    /// In a cluster, only process 0 has them.
    pub commits: Commits,
    /// The tuples that were bad, late or stray, by node.
    pub losses: Vec<Loss>,
}

/// The figures of a node.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeMetrics {
    /// Its name.
    pub name: &'static str,
    /// Whether it is a spout.
    pub is_spout: bool,
    /// By their index.
    pub tasks: Vec<TaskMetrics>,
    /// For a partitioned spout, the task that cuts its ranges and owns its roots.
    pub cutter: Option<TaskMetrics>,
    /// The sum of all those.
    pub total: TaskMetrics,
    /// Tuples that were sent to it and that it has not finished.
    pub queued: u64,
    /// For a state with event time, how far its watermark is behind the clock.
    pub watermark_lag: Option<Duration>,
    /// That watermark, which may be ahead of the clock.
    pub watermark: Option<Time>,
    /// For a node with `#[event_time]`: its partitions, slowest first. Of more than 64, those at either end.
    pub partitions: Vec<PartitionTime>,
}

/// How far event time has got in a partition.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionTime {
    /// As its spout names it. It is empty if the spout has no partitions.
    pub name: String,
    /// `None` until its first times agree.
    pub watermark: Option<Time>,
    /// A time far ahead of the rest, which event time has not gone on to.
    pub leap: Option<Time>,
    /// Whether it has been silent for `idle`, and so holds nothing back.
    pub is_idle: bool,
}

/// The figures of a task, or the sum of several.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskMetrics {
    /// What it has done.
    pub counters: Counters,
    /// The time in which it worked, or had input and waited for a store or an async call.
    pub busy: Duration,
    /// The time in which it waited for room downstream.
    pub blocked: Duration,
    /// Roots that it owns and that are not yet acked.
    pub pending: u64,
    /// The time for one tuple. The clock is read once for a run of tuples, so these are means.
    pub execute: Histogram,
    /// For a spout, the time from a root's emit to its ack, or to its commit.
    pub complete: Histogram,
    /// For a spout that knows it, how much of its input is cut.
    pub progress: Option<Progress>,
    /// What the component has counted with [`Emit::count`](crate::Emit::count).
    pub counts: BTreeMap<String, u64>,
    /// What it has set with [`Emit::gauge`](crate::Emit::gauge).
    pub gauges: BTreeMap<String, f64>,
    /// The ten latest kinds of failure, oldest first.
    pub failures: Vec<RecentFailure>,
    /// What was wrong with its bad input.
    pub bad_inputs: BadInputs,
    pub(crate) disorder: Disorder,
    /// By output: the tuples that it has sent, and how many of them are unfinished.
    pub(crate) outputs: Vec<(u64, u64)>,
}

/// A failure, and its repeats.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecentFailure {
    /// What failed, and why.
    pub failure: Failure,
    /// How often.
    pub count: u64,
    /// When last.
    pub at: Time,
}

/// How far a source has got, in its [`UNIT`](crate::PartitionedSpout::UNIT).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// What lies before the position.
    pub done: u64,
    /// What is there now and lies after it: the source's lag.
    pub left: u64,
    /// Whether more may come.
    pub endless: bool,
}

/// The figures of an edge.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EdgeMetrics {
    /// Its ends as written: `parse.Bad -> log`.
    pub label: &'static str,
    /// Tuples that were sent on it, after any combining.
    pub sent: u64,
    /// Those that the receiver has not finished.
    pub queued: u64,
}

/// The figures of the commits.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Commits {
    /// The last batch that has committed.
    pub txid: u64,
    /// When it did.
    pub at: Option<Time>,
    /// How long the store took for each.
    pub duration: Histogram,
    /// How often batches were aborted.
    pub aborts: u64,
    /// The store's error, while the job waits for it.
    pub store_error: Option<String>,
}

impl Metrics {
    /// The node of this name.
    pub fn node(&self, name: &str) -> Option<&NodeMetrics> {
        self.nodes.iter().find(|node| node.name == name)
    }

    /// Whether more than half of the input was bad or late, so that the answer cannot be trusted. It goes
    /// by the node with the greatest share of each.
    pub fn has_lost_most(&self) -> bool {
        let kept = |is_kind: fn(&LossKind) -> bool| {
            let losses = self.losses.iter().filter(|loss| is_kind(&loss.kind));
            losses.map(|loss| 1.0 - loss.count as f64 / loss.of as f64).fold(1.0, f64::min)
        };
        kept(|kind| matches!(kind, LossKind::Bad { .. }))
            * kept(|kind| matches!(kind, LossKind::Late { .. }))
            < 0.5
    }

    /// The sum of all sources that know their progress.
    pub fn progress(&self) -> Option<Progress> {
        self.nodes.iter().filter_map(|node| node.total.progress).reduce(Progress::plus)
    }
}

impl Progress {
    pub(crate) fn plus(self, other: Self) -> Self {
        let (done, left) =
            (self.done.saturating_add(other.done), self.left.saturating_add(other.left));
        Self { done, left, endless: self.endless || other.endless }
    }
}

impl TaskMetrics {
    pub(crate) fn add(&mut self, other: &Self) {
        self.counters += other.counters;
        self.busy += other.busy;
        self.blocked += other.blocked;
        self.pending += other.pending;
        self.execute += &other.execute;
        self.complete += &other.complete;
        self.bad_inputs.add(&other.bad_inputs);
        self.disorder.add(other.disorder);
        self.progress = self.progress.into_iter().chain(other.progress).reduce(Progress::plus);
        for (name, count) in &other.counts {
            *self.counts.entry(name.clone()).or_default() += count;
        }
        for (name, value) in &other.gauges {
            *self.gauges.entry(name.clone()).or_default() += value;
        }
        other.failures.iter().for_each(|recent| remember(&mut self.failures, recent.clone()));
    }
}

/// Keeps the latest failures, each once.
pub(crate) fn remember(failures: &mut Vec<RecentFailure>, mut recent: RecentFailure) {
    if let Some(same) = failures.iter().position(|other| other.failure == recent.failure) {
        let same = failures.remove(same);
        (recent.count, recent.at) = (recent.count + same.count, recent.at.max(same.at));
    }
    failures.insert(failures.partition_point(|other| other.at <= recent.at), recent);
    failures.drain(..failures.len().saturating_sub(MAX_FAILURES));
}

/// What a component has added since its task last published.
#[derive(Debug, Default)]
pub struct Custom {
    counts: Vec<(&'static str, u64)>,
    gauges: Vec<(&'static str, f64)>,
}

impl Custom {
    #[inline]
    pub fn count(&mut self, name: &'static str, amount: u64) {
        slot(&mut self.counts, name)
            .into_iter()
            .for_each(|count| *count = count.saturating_add(amount));
    }

    #[inline]
    pub fn gauge(&mut self, name: &'static str, value: f64) {
        slot(&mut self.gauges, name).into_iter().for_each(|gauge| *gauge = value);
    }

    pub fn move_to(&mut self, other: &mut Self) {
        self.counts.drain(..).for_each(|(name, amount)| other.count(name, amount));
        self.gauges.drain(..).for_each(|(name, value)| other.gauge(name, value));
    }

    pub fn copy_to(&self, task: &mut TaskMetrics) {
        task.counts.extend(self.counts.iter().map(|&(name, count)| (name.to_owned(), count)));
        task.gauges.extend(self.gauges.iter().map(|&(name, value)| (name.to_owned(), value)));
    }
}

#[inline]
fn slot<'a, T: Default>(
    all: &'a mut Vec<(&'static str, T)>,
    name: &'static str,
) -> Option<&'a mut T> {
    let index = all.iter().position(|(other, _)| *other == name).unwrap_or(all.len());
    all.extend((index == all.len() && index < MAX_CUSTOM).then(|| (name, T::default())));
    all.get_mut(index).map(|(_, value)| value)
}
