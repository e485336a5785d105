//! A plan with everything settled that a run needs: the layout, and the limits.

use std::{
    fmt::Display,
    ops::RangeInclusive,
    sync::{Arc, MutexGuard},
    time::Duration,
};

use super::{
    chaos::{Chaos, Trace},
    layout::{Layout, Stage},
    message::{Ending, Slice, TaskId},
    plan::{EdgeSpec, Node, Plan, Role},
    wire::Codec,
};
use crate::api::{Error, Result, Semantics};
use crate::time::WindowSpec;

pub const MAX_WORKERS: usize = 1024;
/// Each pair of a sending and a receiving task has buffers of its own.
const MAX_PAIRS: usize = MAX_WORKERS * MAX_WORKERS;
/// The sliding windows that one tuple is in. Each is emitted, and all at once when the input ends.
const MAX_OVERLAP: u32 = 100_000;
/// Output and open windows pile up until a round ends, so with those a round has fewer ranges.
const SHORT_ROUND: usize = 128;
/// For each worker, where a round need not commit. Its windows then stay in the processor's cache.
const DEFERRED_ROUND: usize = 16;
/// For each worker. The tuples of a few rounds wait for their turn, and a commit must store them.
const ORDERED_ROUND: usize = 2;
const SMALLEST_COMBINER: usize = 1 << 15;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long an idle spout rests when its waker is not woken.
pub const IDLE_POLL: Duration = Duration::from_millis(100);
const DURATIONS: RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(36_525 * 86_400);

pub struct Job {
    pub plan: Arc<Plan>,
    pub layout: Layout,
    pub sizes: Sizes,
    /// Whether rounds write their states to a store. If not, states live in their tasks.
    pub has_store: bool,
    /// Whether that store outlives the run.
    pub durable: bool,
    /// Whether the end of the input closes all windows. If not, it is a pause.
    pub finishes: bool,
    /// The time between commits.
    pub interval: Duration,
    pub timeout: Duration,
    pub retries: u32,
    pub max_pending: usize,
    pub rounds_in_flight: usize,
    /// The most rounds that commit together.
    pub rounds_per_commit: usize,
    /// Per node: whether a failure there can be replayed.
    pub anchored: Vec<bool>,
    /// As [`Plan::stamping`].
    pub stamping: Vec<bool>,
    /// As [`Plan::ranked`].
    pub ranked: Vec<usize>,
    /// Set in a simulation, where nothing may run beside the units.
    pub chaos: Option<Arc<Chaos>>,
}

/// The size of each queue and cache. A simulation makes them tiny.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// Tuples in one message.
    pub batch: usize,
    /// Messages in flight from one task to another.
    pub credits: i64,
    /// So many times that to a sink of text, so that its senders go on while it waits for the disk.
    pub text_credits: i64,
    /// Keys in the cache of one state task.
    pub cache: usize,
    /// Entries of a collection that is stored within its key's record.
    pub inline: usize,
    /// Keys in one sender's combiner.
    pub combiner: usize,
    /// Ranges that one spout cuts in a round.
    pub ranges: usize,
    /// Pairs of a sending and a receiving task, past which a node has one hub.
    pub pairs: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            batch: 1024,
            credits: 4,
            text_credits: 8,
            cache: 1_000_000,
            inline: 32,
            combiner: 1 << 18,
            ranges: 8192,
            pairs: 64,
        }
    }
}

/// What the person who runs a topology chooses.
pub struct Choices {
    /// In each process.
    pub workers: usize,
    pub processes: usize,
    pub batch: Option<Duration>,
    pub has_store: bool,
    pub durable: bool,
    pub finishes: bool,
    pub sizes: Sizes,
    pub chaos: Option<Arc<Chaos>>,
}

impl Job {
    pub fn new(plan: Arc<Plan>, choices: Choices) -> Result<Self> {
        let Choices { workers, processes, batch, has_store, durable, finishes, mut sizes, chaos } =
            choices;
        plan.misfit.as_ref().map_or(Ok(()), |misfit| Err(Error::usage(misfit)))?;
        let settings = plan.settings;
        let batch = batch.or(settings.batch);
        within("workers", Some(workers), 1..=MAX_WORKERS)?;
        let workers = workers * processes;
        within("workers", Some(workers), 1..=MAX_WORKERS)
            .map_err(|e| e.context("in all processes"))?;
        within("cache", Some(sizes.cache), 1..=usize::MAX / 2)?;
        within("max_pending", settings.max_pending, 1..=u32::MAX)?;
        duration("batch", batch)?;
        duration("timeout", settings.timeout)?;
        for node in &plan.nodes {
            check(node).map_err(|error| error.context(format_args!("`{}`", node.spec.name)))?;
        }

        let exactly_once = plan.semantics == Semantics::ExactlyOnce;
        let timeout = settings.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let mut interval = batch.unwrap_or(Duration::from_secs(1));
        if exactly_once {
            interval = plan.nodes.iter().filter_map(|n| n.spec.tick).fold(interval, Duration::min);
        } else if plan.semantics == Semantics::AtLeastOnce {
            interval = interval.min(timeout / 4);
        }
        let early = plan.nodes.iter().filter(|it| it.spec.tells).filter_map(|it| it.spec.early);
        let interval = early.fold(interval, Duration::min);
        let mut rounds_per_commit = 1;
        if plan
            .nodes
            .iter()
            .any(|node| node.is_sink() || node.spec.window.is_some() || node.is_ordered())
        {
            let ranges = SHORT_ROUND.min(match plan.nodes.iter().any(Node::is_ordered) {
                true => ORDERED_ROUND * workers,
                false if exactly_once => DEFERRED_ROUND * workers,
                false => SHORT_ROUND,
            });
            sizes.ranges = sizes.ranges.min(ranges);
            // At least once, the watermark waits for acks, and those for the commit.
            if exactly_once {
                rounds_per_commit = Sizes::default().ranges / ranges;
            }
        }
        if has_store {
            // The keys of a batch are all in the cache until its commit.
            sizes.combiner = sizes.combiner.min((sizes.cache / 4).max(SMALLEST_COMBINER));
        }
        let max_pending = settings.max_pending.map(|limit| limit as usize);
        let layout = Layout::new(&plan, workers, processes, sizes.batch);
        check_pairs(&plan, &layout)?;
        Ok(Self {
            layout,
            anchored: plan.anchored(),
            stamping: plan.stamping(),
            ranked: plan.ranked(),
            retries: settings
                .retries
                .unwrap_or(5)
                .saturating_add(chaos.as_ref().map_or(0, |c| c.total)),
            max_pending: max_pending.unwrap_or(10_000),
            rounds_in_flight: max_pending.filter(|_| exactly_once).unwrap_or(3),
            rounds_per_commit,
            plan,
            sizes,
            // Readers are in one process, so the others must send their states there.
            has_store: has_store || processes > 1,
            durable,
            finishes,
            interval,
            timeout,
            chaos,
        })
    }

    /// Whether the windows that the end of the input closes need not be stored first.
    pub fn defers_drain(&self) -> bool {
        self.finishes && self.rounds_per_commit > 1
    }

    /// What a source asks for when its input has ended.
    pub fn last_ending(&self, spout: usize) -> Ending {
        if self.defers_drain() && !self.plan.nodes[spout].spec.first {
            Ending::Defer
        } else {
            Ending::Commit
        }
    }

    /// The traces, if a simulation keeps them.
    pub fn traces(&self) -> Option<MutexGuard<'_, Vec<(u64, usize, Trace)>>> {
        self.chaos.as_ref()?.traces.as_ref()?.lock().ok()
    }

    /// The messages that may be in flight from one task to another of this node.
    pub fn credits(&self, node: usize) -> i64 {
        match &self.plan.nodes[node].role {
            Role::Sink(sink) if sink.takes_text => self.sizes.credits * self.sizes.text_credits,
            _ => self.sizes.credits,
        }
    }

    /// The tasks whose barriers a stage waits for, counted once for each edge.
    pub fn senders(&self, stage: &Stage) -> usize {
        let links =
            stage.inputs.iter().map(|&link| &self.layout.links[link]).filter(|it| !it.feedback);
        links.map(|link| self.layout.stages[link.from].tasks.len()).sum()
    }

    /// Whether the stage's first task is the hub of all. If not, each is its own.
    pub fn shares_hub(&self, stage: &Stage) -> bool {
        self.senders(stage) > 1 && self.senders(stage) * stage.tasks.len() > self.sizes.pairs
    }

    /// Whether each reader of a spout may call its own task of the bolt behind this edge, in place of
    /// sending it batches. The spout's other edges have no good tuples.
    pub fn fuses(&self, edge: usize) -> bool {
        let (Self { plan, layout, .. }, spec) = (self, &self.plan.edges[edge]);
        let units =
            |node: usize| layout.stages[node].tasks.clone().map(|task| layout.placed(task).unit);
        let is_main = |it: &&EdgeSpec| !it.dead_letters && it.stream != Some("Bad");
        plan.nodes[spec.to].spec.is_fusible
            && is_main(&spec)
            && !spec.unanchored
            && plan.outputs(spec.from).filter(is_main).count() == 1
            && layout.stages[spec.to].tasks.len() <= layout.workers
            && layout.cutter_of(spec.from).is_some()
            && units(spec.from).eq(units(spec.to))
    }

    /// For a reader with such an edge: its port, and the task that it calls.
    pub fn follower(&self, reader: TaskId) -> Option<(usize, TaskId)> {
        let is_fused = |&&link: &&usize| link < self.plan.edges.len() && self.fuses(link);
        let link =
            &self.layout.links[*self.layout.stage_of(reader).outputs.iter().find(is_fused)?];
        Some((
            link.port,
            self.layout.stages[link.to].tasks.start
                + self.layout.placed(reader).task.index as TaskId,
        ))
    }

    /// The rank of a state with timers.
    pub fn rank(&self, node: usize) -> Option<usize> {
        self.ranked.iter().position(|&it| it == node)
    }

    /// How the tuples of a link cross between processes, if they may.
    pub fn codec(&self, link: usize) -> Option<Codec> {
        match self.plan.edges.get(link) {
            Some(edge) => {
                self.plan.codecs.as_ref()?.get(&(edge.to, self.plan.shares(edge))).copied()
            }
            None => Some(Codec::of::<Slice>()),
        }
    }
}

fn check(node: &Node) -> Result<()> {
    let spec = &node.spec;
    within("parallelism", spec.parallelism, 1..=4096)?;
    duration("tick", spec.tick)?;
    duration("early", spec.early)?;
    duration("expire", spec.expire)?;
    within("concurrency", spec.concurrency.map(|c| c.limit), 1..=65_536)?;
    duration("timeout", spec.concurrency.and_then(|c| c.timeout))?;
    duration("lag", spec.event_time.and_then(|e| e.lag).filter(|lag| !lag.is_zero()))?;
    duration("idle", spec.event_time.and_then(|e| e.idle))?;
    let migrates = spec.stored.is_some_and(|stored| stored.migrate.is_some());
    within("version", Some(node.version()), 1 + u32::from(migrates)..=u32::MAX)?;
    if let Role::Sink(sink) = &node.role
        && sink.single
        && spec.parallelism.is_some_and(|tasks| tasks > 1)
    {
        return Err(Error::permanent("this sink must have one task; remove `#[parallelism]`"));
    }
    match spec.window {
        Some(WindowSpec::Time { length, every }) => {
            duration("window", Some(length))?;
            let human = |duration| humantime::format_duration(duration);
            if every > length {
                return Err(Error::usage(format_args!(
                    "windows of {} every {} would leave tuples out; make `every` no longer than the window",
                    human(length),
                    human(every)
                )));
            }
            duration("every", Some(every))?;
            if length > every * MAX_OVERLAP {
                return Err(Error::usage(format_args!(
                    "windows of {} every {} would put each tuple in more than {MAX_OVERLAP} of them; make `every` longer",
                    human(length),
                    human(every)
                )));
            }
            Ok(())
        }
        Some(WindowSpec::Count { tuples, every }) => {
            within("tuples", Some(tuples), 1..=u32::MAX)?;
            within("every", Some(every), 1..=tuples)
        }
        Some(WindowSpec::Session { gap }) => duration("gap", Some(gap)),
        Some(WindowSpec::Calendar { .. }) | None => Ok(()),
    }
}

fn check_pairs(plan: &Plan, layout: &Layout) -> Result<()> {
    for edge in plan.edges {
        let [from, to] = [edge.from, edge.to].map(|node| layout.stages[node].tasks.len());
        if from * to > MAX_PAIRS {
            return Err(Error::usage(format_args!(
                "`{}` links {from} tasks to {to}; the most is {MAX_PAIRS} pairs, so lower a `#[parallelism]`",
                edge.label
            )));
        }
    }
    Ok(())
}

fn within<T: PartialOrd + Display>(
    name: &str,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Result<()> {
    match value {
        Some(value) if value < *range.start() => {
            Err(Error::usage(format_args!("`{name}` is {value}; the least is {}", range.start())))
        }
        Some(value) if value > *range.end() => {
            Err(Error::usage(format_args!("`{name}` is {value}; the most is {}", range.end())))
        }
        _ => Ok(()),
    }
}

pub fn duration(name: &str, value: Option<Duration>) -> Result<()> {
    match value.filter(|value| !DURATIONS.contains(value)) {
        Some(value) => Err(Error::usage(format_args!(
            "`{name}` is {}; it must be from 1ms to 100 years",
            humantime::format_duration(value)
        ))),
        None => Ok(()),
    }
}
