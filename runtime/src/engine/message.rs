//! Everything that passes between units. They share nothing else that changes.

use std::{any::Any, collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{batch::Parcel, marks::LaneTimes};
use crate::{
    Error, Failure, Time,
    acker::Acks,
    source::{Position, Positions},
    store::{Changes, Record},
};

pub(crate) type TaskId = u32;
pub(crate) type UnitId = usize;
pub(crate) type Outbox = Vec<(UnitId, Message)>;

/// Messages carry the attempt that sent them. An abort starts a new attempt, and whatever still
/// comes from an older one is dropped.
#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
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
    /// To a worker: the run is over.
    Halt,
    /// To the coordinator: stop reading, and drain.
    Interrupt,
    /// To any unit: step, since a waker was woken.
    Wake,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToTask {
    Item {
        inlet: usize,
        item: Item,
    },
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

/// What flows along an edge, in order.
#[derive(Serialize, Deserialize)]
pub(crate) enum Item {
    Barrier(Arc<Round>),
    /// Tuples on their way to another process.
    Packed(#[serde(with = "serde_bytes")] Vec<u8>),
    #[serde(skip)]
    Tuples(Box<dyn Parcel>),
}

/// What an operator hears of, apart from its input.
#[derive(Serialize, Deserialize)]
pub(crate) enum Notice {
    Acks(Acks),
    Committed(Arc<Committed>),
    Loaded(Vec<Option<Record>>),
    Publish(Prepared),
    Stop,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToCoordinator {
    /// The task has passed this round's barrier.
    Done(u64, Box<Report>),
    /// Exactly once: this batch must be replayed.
    Failed(u64, Failure),
    Fatal(Error),
    /// End the round now.
    Hurry(Need),
    Load(Vec<String>),
    Published(OutboxKey),
}

/// Why a task wants the round to end. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) enum Need {
    Barrier,
    Commit,
    /// Bolts are to release what they hold.
    Flush,
}

/// The barrier that ends a round.
#[derive(Serialize, Deserialize)]
pub(crate) struct Round {
    pub txid: u64,
    pub clock: Time,
    /// The clock of the round before.
    pub since: Time,
    /// If not, states keep their changes, and it commits as part of a later round.
    pub commits: bool,
    pub flush: bool,
    /// Ticks end with the input, so that a drain can come to rest.
    pub ticking: bool,
    /// The sources have ended.
    pub draining: bool,
    /// The input has ended, so all windows close.
    pub closing: bool,
    pub last: bool,
    /// By node, for the states that have event time.
    pub watermarks: Vec<Time>,
}

impl Round {
    /// No window of this state that ends later closes at this barrier.
    pub fn horizon(&self, node: usize, has_event_time: bool) -> Time {
        match (has_event_time, self.closing) {
            (true, _) => self.watermarks[node],
            (false, true) => Time::MAX,
            (false, false) => self.clock,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Committed {
    pub txid: u64,
    /// The nodes that held tuples at the barrier.
    pub holders: Vec<usize>,
}

/// What one task says of a round.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Report {
    /// Roots that it owns and that are not yet settled.
    pub pending: usize,
    /// The round in which the oldest of them was first emitted.
    pub oldest: Option<u64>,
    /// For a source: it may have more.
    pub unfinished: bool,
    /// For a source: it emitted new input in this round.
    pub advanced: bool,
    /// For a state: a timer fired in this round.
    pub fired: bool,
    pub wants_flush: bool,
    pub holds: bool,
    /// Input had to wait, so a lane without tuples may not be idle.
    pub held_up: bool,
    /// Tuples so far that it sent on feedback edges, and that it took from them.
    pub fed_back: (u64, u64),
    /// For a transactional cutter under exactly once: the ranges of this batch.
    pub spans: Option<Vec<Span>>,
    /// The positions that moved.
    pub positions: Positions,
    /// For a source: the lanes that may have more.
    pub lanes: Vec<u64>,
    /// The newest event time of each lane that it stamped in this round.
    pub marks: LaneTimes,
    pub changes: Vec<Changes>,
    /// In the last round, for an aggregate that lived in its tasks: the task's `Finals`.
    #[serde(skip)]
    pub finals: Option<Box<dyn Any + Send>>,
    /// For a state with timers: nothing before this time is accepted any more.
    pub floor: Option<Time>,
    /// For a state with timers: all output up to this watermark is acked.
    pub settled: Option<Time>,
    pub prepared: Option<String>,
}

/// A range of a partition. It starts where the partition's range before it ended.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Span {
    pub partition: Arc<str>,
    pub to: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct OutboxKey {
    pub txid: u64,
    pub node: usize,
    /// The index of the task that prepared it, in the run that did.
    pub index: usize,
}

/// A sink's committed batch.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Prepared {
    pub key: OutboxKey,
    pub json: Arc<str>,
}

/// What an attempt starts from: all that is committed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    pub attempt: u64,
    /// The first round.
    pub txid: u64,
    pub stopping: bool,
    /// What ended the attempt before.
    pub failure: Option<Failure>,
    pub nodes: Vec<NodeStart>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct NodeStart {
    pub positions: Positions,
    /// The batches that a transactional spout must repeat.
    pub replays: BTreeMap<u64, Vec<Span>>,
    pub marks: LaneTimes,
    pub floor: Option<Time>,
    pub has_records: bool,
    pub timers: Vec<(String, Time)>,
    /// The id and the JSON of each firing that was not acked.
    pub firings: Vec<(String, String)>,
    pub outbox: Vec<Prepared>,
}
