//! What a run shows to the program around it.

use std::{
    fmt::Display,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    time::Duration,
};

use super::{
    job::Job,
    layout::Layout,
    message::TaskId,
    meter::{Meter, Stopwatch},
};
use crate::{
    Failure, Result, Time,
    metrics::{Commits, Counters, EdgeMetrics, Metrics, NodeMetrics, RecentFailure, TaskMetrics},
};

pub(crate) struct Status {
    /// Not the job itself, whose plan holds the user's arguments.
    layout: Arc<Layout>,
    /// Each one's name, and whether it is a spout.
    nodes: Vec<(&'static str, bool)>,
    edges: Vec<&'static str>,
    stopwatch: Stopwatch,
    /// By task.
    meters: Vec<Meter>,
    progress: Mutex<Committing>,
    /// `Ok` says whether it was interrupted.
    outcome: OnceLock<Result<bool>>,
}

/// What the coordinator shows.
#[derive(Default)]
pub(crate) struct Committing {
    pub commits: Commits,
    /// By node.
    pub watermark_lags: Vec<Option<Duration>>,
}

impl Status {
    pub fn new(job: &Job, stopwatch: Stopwatch) -> Self {
        Self {
            layout: job.layout.clone(),
            nodes: job
                .plan
                .nodes
                .iter()
                .map(|node| (node.spec.name, node.spout().is_some()))
                .collect(),
            edges: job.plan.edges.iter().map(|edge| edge.label).collect(),
            stopwatch,
            meters: job.layout.tasks.iter().map(|_| Meter::default()).collect(),
            progress: Mutex::default(),
            outcome: OnceLock::new(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        (self.stopwatch)()
    }

    pub fn meter(&self, task: TaskId) -> &Meter {
        &self.meters[task as usize]
    }

    pub fn fail(&self, task: TaskId, failure: &Failure, at: Time) {
        self.meter(task).fail(RecentFailure { failure: failure.clone(), count: 1, at });
    }

    pub fn committing(&self) -> MutexGuard<'_, Committing> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn counters(&self, node: &str) -> Option<Counters> {
        Some(self.metrics().node(node)?.total.counters)
    }

    pub fn metrics(&self) -> Metrics {
        self.metrics_of(|_| true)
    }

    /// The tasks that are not `counted` show zeros.
    pub fn metrics_of(&self, counted: impl Fn(TaskId) -> bool) -> Metrics {
        let (now, layout, committing) = (self.elapsed(), &self.layout, self.committing());
        let read =
            |task| if counted(task) { self.meter(task).read(now) } else { TaskMetrics::default() };
        let nodes = self.nodes.iter().enumerate().map(|(node, &(name, is_spout))| {
            let tasks: Vec<_> = layout.stages[node].tasks.clone().map(read).collect();
            let (cutter, mut total) = (layout.cutter_of(node).map(read), TaskMetrics::default());
            tasks.iter().chain(&cutter).for_each(|task| total.add(task));
            let watermark_lag = committing.watermark_lags.get(node).copied().flatten();
            NodeMetrics { name, is_spout, tasks, cutter, total, queued: 0, watermark_lag }
        });
        let mut nodes: Vec<_> = nodes.collect();
        let edges = self.edges.iter().zip(&layout.links).map(|(label, link)| {
            let outputs =
                nodes[link.from].tasks.iter().filter_map(|task| task.outputs.get(link.port));
            let (sent, queued) =
                outputs.fold((0, 0), |sum, output| (sum.0 + output.0, sum.1 + output.1));
            nodes[link.to].queued += queued;
            EdgeMetrics { label, sent, queued }
        });
        Metrics { edges: edges.collect(), nodes, commits: committing.commits.clone() }
    }

    #[cfg(feature = "cluster")]
    pub fn figures_of(&self, process: usize) -> Vec<(TaskId, TaskMetrics)> {
        let own =
            (0..self.meters.len() as TaskId).filter(|&task| self.layout.host_of(task) == process);
        own.map(|task| (task, self.meter(task).read(self.elapsed()))).collect()
    }

    /// The first outcome stands.
    pub fn end(&self, outcome: Result<bool>) {
        self.outcome.get_or_init(|| outcome);
    }

    pub fn outcome(&self) -> Option<Result<bool>> {
        self.outcome.get().cloned()
    }
}

/// Logs the first, tenth, hundredth, .. failure.
#[derive(Default)]
pub(crate) struct Warnings(u64);

impl Warnings {
    pub fn warn(&mut self, failure: &impl Display, outcome: &str) {
        self.0 += 1;
        match self.0 {
            1 => tracing::warn!("{failure}; {outcome}"),
            nth if nth == 10u64.pow(nth.ilog10()) => {
                tracing::warn!("{failure}; {outcome} ({nth} failures so far)");
            }
            _ => {}
        }
    }
}
