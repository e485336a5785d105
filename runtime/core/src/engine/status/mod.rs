//! What a run shows to the program around it.

mod losses;
mod meter;

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    time::Duration,
};

use tracing::Span;

pub use self::meter::{Activity, Entry, Meter, Stopwatch, Tally};
use crate::api::{
    Commits, Counters, EdgeMetrics, Failure, Metrics, NodeMetrics, PartitionTime, RecentFailure,
    Result, TaskMetrics, Time,
};
use crate::engine::protocol::{Job, TaskId};

pub struct Status {
    pub job: Arc<Job>,
    stopwatch: Stopwatch,
    /// By task.
    meters: Vec<Meter>,
    progress: Mutex<Committing>,
    /// `Ok` says whether it was interrupted.
    outcome: OnceLock<Result<bool>>,
}

/// What the coordinator shows.
#[derive(Default)]
pub struct Committing {
    pub commits: Commits,
    /// By node.
    pub watermarks: BTreeMap<usize, Time>,
    pub partitions: BTreeMap<usize, Vec<PartitionTime>>,
}

impl Status {
    pub fn new(job: Job, stopwatch: Stopwatch) -> Arc<Self> {
        let meters = job.layout.tasks.iter().map(|_| Meter::default()).collect();
        let (job, (progress, outcome)) = (Arc::new(job), Default::default());
        Arc::new(Self { job, stopwatch, meters, progress, outcome })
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
        let (now, layout, committing) = (self.elapsed(), &self.job.layout, self.committing());
        let read =
            |task| if counted(task) { self.meter(task).read(now) } else { TaskMetrics::default() };
        let nodes = self.job.plan.nodes.iter().enumerate().map(|(node, declared)| {
            let (name, is_spout) = (declared.spec.name, declared.spout().is_some());
            let tasks: Vec<_> = layout.stages[node].tasks.clone().map(read).collect();
            let (cutter, mut total) = (layout.cutter_of(node).map(read), TaskMetrics::default());
            tasks.iter().chain(&cutter).for_each(|task| total.add(task));
            let watermark = committing.watermarks.get(&node).copied();
            let watermark_lag =
                committing.commits.at.zip(watermark).map(|(now, watermark)| now.since(watermark));
            let partitions = committing.partitions.get(&node).cloned().unwrap_or_default();
            NodeMetrics {
                name,
                is_spout,
                tasks,
                cutter,
                total,
                queued: 0,
                watermark_lag,
                watermark,
                partitions,
            }
        });
        let mut nodes: Vec<_> = nodes.collect();
        let edges = self.job.plan.edges.iter().zip(&layout.links).map(|(edge, link)| {
            let outputs =
                nodes[link.from].tasks.iter().filter_map(|task| task.outputs.get(link.port));
            let (sent, queued) =
                outputs.fold((0, 0), |sum, output| (sum.0 + output.0, sum.1 + output.1));
            nodes[link.to].queued += queued;
            EdgeMetrics { label: edge.label, sent, queued }
        });
        let edges = edges.collect();
        Metrics {
            edges,
            losses: losses::of(&self.job.plan, &nodes),
            nodes,
            commits: committing.commits.clone(),
        }
    }

    pub fn figures_of(&self, process: usize) -> Vec<(TaskId, TaskMetrics)> {
        let own = (0..self.meters.len() as TaskId)
            .filter(|&task| self.job.layout.host_of(task) == process);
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
pub struct Warnings {
    count: u64,
    /// Its owner's, which is not the current one while a bolt follows a reader.
    span: Span,
}

impl Default for Warnings {
    fn default() -> Self {
        Self { count: 0, span: Span::current() }
    }
}

impl Warnings {
    pub fn warn(&mut self, failure: &impl Display, outcome: &str) {
        self.count += 1;
        match self.count {
            1 => tracing::warn!(parent: &self.span, "{failure}; {outcome}"),
            nth if nth == 10u64.pow(nth.ilog10()) => {
                tracing::warn!(parent: &self.span, "{failure}; {outcome} ({nth} failures so far)");
            }
            _ => {}
        }
    }
}
