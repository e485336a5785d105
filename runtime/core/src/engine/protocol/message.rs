//! Everything that passes between units. They share nothing else that changes.

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::batch::Parcel;
use crate::acker::Acks;
use crate::api::{Changes, Error, Failure, Record, Result, Time};
pub use crate::time::Phase;
use crate::time::{self, Baton, Delays, Heard, Newest, PartitionId, TaskTimes};

pub type TaskId = u32;
pub type UnitId = usize;
pub type Mail = Vec<(UnitId, Message)>;
/// A position as JSON. Null is the start of a partition.
pub type Position = Arc<Value>;
/// The saved position of each partition of one spout.
pub type Positions = BTreeMap<String, Position>;

/// Messages carry the attempt that sent them. An abort starts a new attempt, and whatever still
/// comes from an older one is dropped.
#[derive(Serialize, Deserialize)]
pub enum Message {
    Task {
        to: TaskId,
        attempt: u64,
        body: ToTask,
    },
    Coordinator {
        from: TaskId,
        attempt: u64,
        body: ToCoordinator,
    },
    /// To a worker: build all tasks anew.
    Start(Arc<Start>),
    /// To a worker: this round, and all before it, are in the store.
    Committed(Arc<Committed>),
    /// To the scribe: write the commit that the ledger has planned.
    Write,
    /// To the coordinator: that has taken so long, or has failed.
    Written(Result<Duration>),
    /// To a worker or the scribe: the run is over.
    Halt,
    /// To the coordinator: stop reading, and drain.
    Interrupt,
    /// To any unit: step, since a waker was woken.
    Wake,
}

#[derive(Serialize, Deserialize)]
pub enum ToTask {
    /// A batch that was sent in this round.
    Item {
        inlet: usize,
        txid: u64,
        item: Item,
    },
    /// To a hub: a sender has ended the round, in which it sent so many batches to these of the hub's tasks.
    Passed(Arc<Round>, Vec<(usize, u64)>),
    /// The round ends after so many batches.
    Barrier(Arc<Round>, u64),
    /// The receiver is done with a batch, and returns it for reuse.
    Credit {
        port: usize,
        target: usize,
        tuples: usize,
        #[serde(skip)]
        spare: Option<Box<dyn Parcel>>,
    },
    Pause(bool),
    Notice(Notice),
}

/// A batch on its way along an edge.
#[derive(Serialize, Deserialize)]
pub enum Item {
    /// Tuples on their way to another process.
    Packed(#[serde(with = "serde_bytes")] Vec<u8>),
    #[serde(skip)]
    Tuples(Box<dyn Parcel>),
}

/// What an operator hears of, apart from its input.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    Acks(Acks),
    Committed(Arc<Committed>),
    /// The records of the keys, and the entries that they refer to.
    Loaded(Vec<Option<Record>>, Vec<Option<String>>),
    Timers(Vec<(i64, String)>),
    /// From the reader of a partition's last range, with the position of its last tuple.
    Baton(PartitionId, Baton, u64),
    Publish(Prepared),
    Stop,
}

#[derive(Serialize, Deserialize)]
pub enum ToCoordinator {
    /// The task has passed this round's barrier.
    Done(u64, Box<Report>),
    /// Exactly once: this batch must be replayed.
    Failed(u64, Failure),
    Fatal(Error),
    /// End the round now.
    Hurry(Ending),
    Read(Read),
    Published(OutboxKey),
}

/// What a state's task asks of the store.
#[derive(Serialize, Deserialize)]
pub enum Read {
    Keys(Vec<String>),
    Timers { from: i64, after: Option<String>, limit: usize },
}

/// How a round ends. Each does more than those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Ending {
    /// States keep their changes, and it commits as part of a later round.
    Defer,
    Commit,
    /// Bolts are to release what they hold.
    Flush,
}

/// The barrier that ends a round.
#[derive(Clone, Serialize, Deserialize)]
pub struct Round {
    pub txid: u64,
    pub clock: Time,
    /// The clock of the round before.
    pub since: Time,
    pub phase: Phase,
    pub ending: Ending,
    /// Ticks end with the input, so that a drain can come to rest.
    pub ticks: bool,
    /// By the rank of each state with timers, if it is to move.
    pub steps: Vec<Option<time::Step>>,
    /// No tuple of an earlier event time follows it, unless that is late.
    pub watermark: Time,
    /// The partitions that are so far ahead of others that they are not to be read.
    pub waiting: BTreeSet<PartitionId>,
}

#[derive(Serialize, Deserialize)]
pub struct Committed {
    pub txid: u64,
    /// The nodes that held tuples at the barrier.
    pub holders: Vec<usize>,
    /// The round in which the oldest pending root was first emitted.
    pub oldest_root: Option<u64>,
    /// The partitions that have ended for good.
    pub gone: Vec<PartitionId>,
}

/// What one task says of a round.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    /// Roots that it owns and that are not yet settled.
    pub pending: usize,
    /// For a source: it may have more.
    pub unfinished: bool,
    /// For a source: it emitted new input in this round.
    pub advanced: bool,
    /// For a state: a timer or a tuple had its turn at the barrier.
    pub fired: bool,
    pub trace: super::chaos::Trace,
    pub wants_flush: bool,
    pub holds: bool,
    /// Tuples so far that it sent on feedback edges, and that it took from them.
    pub fed_back: (u64, u64),
    /// For a transactional cutter under exactly once: the ranges of this batch.
    pub spans: Option<Vec<Span>>,
    /// The positions that moved.
    pub positions: Positions,
    pub times: TaskTimes,
    pub changes: Vec<Changes>,
    /// In the last round, for an aggregate that lived in its tasks: the task's `Finals`.
    #[serde(skip)]
    pub finals: Option<Box<dyn Any + Send>>,
    /// For a state: windows that end by this time have closed, and earlier turns are over.
    pub closed: Option<Time>,
    /// For a sink: its batch, and that batch's mark.
    pub prepared: Option<(String, Option<String>)>,
}

/// A range to read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Slice {
    pub partition: Arc<str>,
    pub partition_id: PartitionId,
    pub from: Position,
    pub to: Position,
    pub replay: Option<Arc<Replay>>,
    /// Whether another reader has had the range before, and so has the partition's baton.
    pub awaits_baton: bool,
    /// The reader of the next range, if that is another.
    pub heir: Option<usize>,
}

/// Which tuples of a range go out again, and where.
#[derive(Serialize, Deserialize)]
pub struct Replay {
    /// By their number in the range, or `Anchor::WHOLE` for all.
    pub parts: BTreeMap<u32, Failure>,
    /// How many tuples the range had. With another count, the numbers mean nothing.
    pub count: Option<u32>,
    pub as_letters: bool,
}

/// A range of a partition. It starts where the partition's range before it ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct Span {
    pub partition: Arc<str>,
    pub to: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct OutboxKey {
    pub txid: u64,
    pub node: usize,
    /// The index of the task that prepared it, in the run that did.
    pub index: usize,
}

/// A sink's committed batch.
#[derive(Clone, Serialize, Deserialize)]
pub struct Prepared {
    pub key: OutboxKey,
    pub json: Arc<String>,
}

/// What an attempt starts from: all that is committed.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub attempt: u64,
    /// The first round.
    pub txid: u64,
    pub stopping: bool,
    /// What ended the attempt before.
    pub failure: Option<Failure>,
    pub nodes: Vec<NodeStart>,
}

/// The furthest that event time has got in any of these.
pub fn reached(nodes: &[NodeStart]) -> Time {
    let newest = nodes.iter().flat_map(|node| node.newest.values().map(|front| front.newest));
    newest.chain(nodes.iter().filter_map(|node| node.closed)).max().unwrap_or(Time::MIN)
}

#[derive(Default, Serialize, Deserialize)]
pub struct NodeStart {
    pub positions: Positions,
    /// The batches that a transactional spout must repeat.
    pub replays: BTreeMap<u64, Vec<Span>>,
    pub newest: Newest,
    pub heard: Heard,
    pub closed: Option<Time>,
    pub delays: Delays,
    pub has_records: bool,
    /// Answers [`Read::Keys`] on the caller's thread, if the store allows that.
    #[serde(skip)]
    pub load: Option<Load>,
    /// Whether the store may take only a part of a commit.
    pub tears: bool,
    /// The keys and the JSON of the groups of tuples that wait for their turn.
    pub waiting: Vec<(String, String)>,
    /// The same, for the groups of keys that it has yet to tell, and for what all its keys see.
    pub news: Vec<(String, String)>,
    pub shared: Vec<(String, String)>,
    /// The keys and the JSON of a state's output that was not acked.
    pub emits: Vec<(String, String)>,
    pub firings: Vec<(String, String)>,
    pub outbox: Vec<Prepared>,
    /// For a sink, unless it may have written anything.
    pub expected: Option<Expected>,
}

pub type Load = Arc<dyn Fn(&[String]) -> Result<Notice> + Send + Sync>;

/// What a store expects of a sink's destination.
#[derive(Clone, Serialize, Deserialize)]
pub struct Expected {
    /// The store's location.
    pub store: String,
    pub mark: Option<String>,
}
