//! A topology as the macro describes it: its graph.

use std::{any::TypeId, collections::BTreeMap, sync::Arc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use super::wire::Codec;
use crate::api::{Kind, Result, Semantics, Task, decode, encode};
use crate::time::WindowSpec;

/// The semantics as a type, so that what a topology does not use costs nothing.
pub trait Mode: 'static {
    const SEMANTICS: Semantics;
    /// Whether tuples carry event time.
    const TIMED: bool;
    /// Whether tuples carry anchors.
    const TRACKED: bool = matches!(Self::SEMANTICS, Semantics::AtLeastOnce);
    /// Whether a failure takes rounds back.
    const UNDOES: bool = matches!(Self::SEMANTICS, Semantics::ExactlyOnce);
    /// What a value without a store must remember of its round, to be taken back.
    type Note: RoundNote;
}

pub trait RoundNote: Copy + PartialOrd + Send + 'static {
    fn of(txid: u64) -> Self;
}

impl RoundNote for () {
    fn of(_: u64) {}
}

impl RoundNote for u64 {
    fn of(txid: u64) -> Self {
        txid
    }
}

macro_rules! modes {
    ($($name:ident: $note:ty),*) => {$(
        pub struct $name<const TIMED: bool>;

        impl<const TIMED: bool> Mode for $name<TIMED> {
            const SEMANTICS: Semantics = Semantics::$name;
            const TIMED: bool = TIMED;
            type Note = $note;
        }
    )*};
}

modes!(AtMostOnce: (), AtLeastOnce: (), ExactlyOnce: u64);

/// A node's expression.
pub type Make<T> = Arc<dyn Fn(Task) -> Result<T> + Send + Sync>;

/// Turns a stored value of the version before into one of this version.
pub type Migrate = fn(&str) -> Result<String>;

pub struct Plan {
    pub name: &'static str,
    pub stored_name: &'static str,
    pub semantics: Semantics,
    pub settings: Settings,
    /// As declared.
    pub nodes: Vec<Node>,
    pub edges: &'static [EdgeSpec],
    /// Whether it was made without the topology's arguments, and so can only be described.
    pub lacks_args: bool,
    /// The refusal of the first option whose value does not fit its type.
    pub misfit: Option<crate::Error>,
    /// For `#[distributed]`: how input crosses between processes, by node and whether it is [shared](Self::shares).
    pub codecs: Option<BTreeMap<(usize, bool), Codec>>,
}

/// The options of `#[semantics]`.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub timeout: Option<Duration>,
    pub max_pending: Option<u32>,
    pub retries: Option<u32>,
    pub batch: Option<Duration>,
}

pub struct EdgeSpec {
    pub from: usize,
    pub to: usize,
    /// The ends as written: `parse.Bad -> log`.
    pub label: &'static str,
    pub stream: Option<&'static str>,
    pub input: Option<&'static str>,
    /// As written: `fields(word)`.
    pub grouping: &'static str,
    pub unanchored: bool,
    pub dead_letters: bool,
    pub feedback: bool,
    pub carries_event_time: bool,
}

/// What a node's attributes say.
#[derive(Clone, Default)]
pub struct NodeSpec {
    pub name: &'static str,
    pub parallelism: Option<u32>,
    pub tick: Option<Duration>,
    pub blocking: bool,
    pub concurrency: Option<Concurrency>,
    pub event_time: Option<EventTime>,
    pub window: Option<WindowSpec>,
    pub early: Option<Duration>,
    /// Whether an edge takes its stream `Early` or `Changed`.
    pub tells: bool,
    pub expire: Option<Duration>,
    /// Whether it is a bolt that is written in place, and so has no fields.
    pub is_inline: bool,
    /// Whether it is a bolt that can take a spout's tuples by a call.
    pub is_fusible: bool,
    pub first: bool,
    pub unordered: bool,
    pub stored: Option<Stored>,
    pub takes_dead_letters: bool,
    /// The attributes whose values are expressions.
    pub computed: &'static [&'static str],
}

impl NodeSpec {
    pub fn named(name: &'static str, computed: &'static [&'static str]) -> Self {
        Self { name, computed, ..Self::default() }
    }
}

#[derive(Clone, Copy)]
pub struct Concurrency {
    pub limit: u32,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy)]
pub struct EventTime {
    pub field: &'static str,
    pub lag: Option<Duration>,
    pub idle: Option<Duration>,
}

#[derive(Clone, Copy)]
pub struct Stored {
    pub name: &'static str,
    pub version: u32,
    pub migrate: Option<Migrate>,
}

pub struct Node {
    pub spec: NodeSpec,
    pub role: Role,
    pub types: Types,
}

/// For `--explain`.
pub struct Types {
    pub node: String,
    pub input: Option<String>,
    pub output: Option<String>,
}

pub enum Role {
    Spout(SpoutRole),
    Bolt,
    State(StateRole),
    Sink(SinkRole),
}

pub struct SpoutRole {
    pub kind: &'static str,
    pub repeats_batches: bool,
    pub pinned: bool,
    pub blocking: bool,
    pub partitioned: bool,
    /// Of its progress.
    pub unit: &'static str,
    pub output: TypeId,
}

pub struct StateRole {
    pub kind: Kind,
    pub key: String,
    /// Spells a key as the store does, if the text is one.
    pub spell_key: fn(&str) -> Result<String>,
    /// Whether senders may combine its tuples.
    pub combines: bool,
    /// False for an aggregate without windows.
    pub has_timers: bool,
    /// Whether its result depends on the order of its tuples, and whether they wait for their turn.
    pub needs_order: bool,
    pub is_ordered: bool,
    /// If it tells the values of changed keys: the least time in between.
    pub tells: Option<Duration>,
    /// For windows: turns what is stored for a key into a list of the open ones.
    pub shows: Option<Shows>,
    pub logic: String,
    pub value: ValueType,
}

pub type Shows = Arc<dyn Fn(&str) -> Result<String> + Send + Sync>;

/// The type of a state's values.
pub struct ValueType {
    name: &'static str,
    id: TypeId,
    /// Reads a value, and writes it again.
    pub rewrite: fn(&str) -> Result<String>,
}

impl ValueType {
    pub fn of<V: Serialize + DeserializeOwned + 'static>() -> Self {
        let rewrite = |json: &str| encode(&decode::<V>(json)?);
        Self { name: std::any::type_name::<V>(), id: TypeId::of::<V>(), rewrite }
    }

    /// Differs whenever the type may. One of the user's own can change in any `build`.
    pub fn reader(&self, build: &str) -> String {
        const STABLE: [&str; 6] =
            ["alloc", "compact_str", "core", "std", "stormglass", "stormglass_core"];
        let paths = self.name.split(|it: char| !it.is_alphanumeric() && !"_:".contains(it));
        match paths.filter_map(|path| path.split_once("::")).all(|it| STABLE.contains(&it.0)) {
            true => self.name.into(),
            false => format!("{} {:?} {build}", self.name, self.id),
        }
    }
}

pub struct SinkRole {
    pub single: bool,
    pub takes_text: bool,
    pub input: TypeId,
}

impl Role {
    pub fn keyword(&self) -> &'static str {
        match self {
            Self::Spout(_) => "spout",
            Self::Bolt => "bolt",
            Self::State(_) => "state",
            Self::Sink(_) => "sink",
        }
    }
}

impl Node {
    pub fn spout(&self) -> Option<&SpoutRole> {
        if let Role::Spout(spout) = &self.role { Some(spout) } else { None }
    }

    pub fn state(&self) -> Option<&StateRole> {
        if let Role::State(state) = &self.role { Some(state) } else { None }
    }

    pub fn is_sink(&self) -> bool {
        matches!(self.role, Role::Sink(_))
    }

    pub fn has_timers(&self) -> bool {
        self.state().is_some_and(|state| state.has_timers)
    }

    pub fn is_ordered(&self) -> bool {
        self.state().is_some_and(|state| state.is_ordered)
    }

    /// Whether it is an aggregate that emits `[key, value]` on `Changed`.
    pub fn tells_changes(&self) -> bool {
        self.spec.window.is_none() && self.state().is_some_and(|state| state.tells.is_some())
    }

    /// Its name in the store.
    pub fn stored_name(&self) -> &'static str {
        self.spec.stored.map_or(self.spec.name, |stored| stored.name)
    }

    pub fn version(&self) -> u32 {
        self.spec.stored.map_or(1, |stored| stored.version)
    }

    pub fn table(&self) -> String {
        table_name(self.stored_name(), self.version())
    }
}

pub fn table_name(state: &str, version: u32) -> String {
    if version == 1 { state.into() } else { format!("{state}@{version}") }
}

/// The tables beside a state's own: for the entries of its collections, for output that is not yet
/// acked, and for what format 1 kept in place of that.
pub const ENTRIES: &str = "entries";
pub const EMITS: &str = "emits";
pub const FIRINGS: &str = "firings";

pub fn side_table(table: &str, side: &str) -> String {
    format!("{table}${side}")
}

/// The tables that all versions of a state share: for the tuples that wait for their turn, for the
/// keys that it has yet to tell, and for the value that all its keys see.
pub const WAITING: &str = "waiting";
pub const NEWS: &str = "news";
pub const SHARED: &str = "shared";

pub fn lasting_table(table: &str, side: &str) -> String {
    side_table(table.split('@').next().unwrap_or(table), side)
}

pub fn state_tables(table: &str) -> impl Iterator<Item = String> + use<> {
    let sides = [ENTRIES, EMITS, FIRINGS].map(|side| side_table(table, side));
    let lasting = [WAITING, NEWS, SHARED].map(|side| lasting_table(table, side));
    sides.into_iter().chain(lasting).chain([table.into()])
}

impl Plan {
    pub fn inputs(&self, node: usize) -> impl Iterator<Item = &EdgeSpec> {
        self.edges.iter().filter(move |edge| edge.to == node)
    }

    pub fn outputs(&self, node: usize) -> impl Iterator<Item = &EdgeSpec> {
        self.edges.iter().filter(move |edge| edge.from == node)
    }

    pub fn has_event_time(&self, node: usize) -> bool {
        self.inputs(node).any(|edge| edge.carries_event_time)
    }

    /// Whether the edge changes the value that all keys of a state see.
    pub fn shares(&self, edge: &EdgeSpec) -> bool {
        edge.grouping == "all" && self.nodes[edge.to].state().is_some()
    }

    /// Whether its tuples depend on when commits fall.
    pub fn tells(&self, edge: &EdgeSpec) -> bool {
        self.nodes[edge.from].state().is_some_and(|state| state.tells.is_some())
            && matches!(edge.stream, Some("Early" | "Changed"))
    }

    pub fn is_timed(&self) -> bool {
        self.nodes.iter().any(|node| node.spec.event_time.is_some())
    }

    /// The nodes from which a path of `usable` edges leads to `node`, nearest first.
    pub fn upstream(&self, node: usize, usable: impl Fn(&EdgeSpec) -> bool) -> Vec<usize> {
        let mut seen = vec![false; self.nodes.len()];
        seen[node] = true;
        let (mut found, mut visited) = (vec![node], 0);
        while let Some(&current) = found.get(visited) {
            visited += 1;
            for edge in self.inputs(current).filter(|edge| usable(edge)) {
                if !std::mem::replace(&mut seen[edge.from], true) {
                    found.push(edge.from);
                }
            }
        }
        found.split_off(1)
    }

    /// Whether it has one task, however many workers there are.
    pub fn is_single(&self, node: usize) -> bool {
        match (&self.nodes[node].role, self.nodes[node].spec.parallelism) {
            (_, Some(tasks)) => tasks == 1,
            (Role::Spout(spout), _) => !spout.partitioned,
            (Role::Sink(sink), _) if sink.single => true,
            _ => self.inputs(node).all(|edge| edge.grouping == "global"),
        }
    }

    /// Per node: whether it, or a node downstream, judges tuples by the order in which they come.
    pub fn stamping(&self) -> Vec<bool> {
        let mut stamping = vec![false; self.nodes.len()];
        for origin in (0..self.nodes.len()).filter(|&it| self.nodes[it].spec.event_time.is_some()) {
            self.upstream(origin, |_| true)
                .into_iter()
                .chain([origin])
                .for_each(|it| stamping[it] = true);
        }
        stamping
    }

    /// Per node: whether a path of anchored edges leads to it from a spout.
    pub fn anchored(&self) -> Vec<bool> {
        let mut anchored: Vec<bool> = self.nodes.iter().map(|n| n.spout().is_some()).collect();
        let mut open: Vec<usize> = (0..anchored.len()).filter(|&node| anchored[node]).collect();
        while let Some(node) = open.pop() {
            for edge in self.outputs(node).filter(|edge| !edge.unanchored) {
                if !std::mem::replace(&mut anchored[edge.to], true) {
                    open.push(edge.to);
                }
            }
        }
        anchored
    }
}
