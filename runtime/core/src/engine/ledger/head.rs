//! The head: the one document that says what a store holds, and how far it has got.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Error, Kind, Result, Semantics, Time, micros};
use crate::engine::protocol::{Node, Plan, Positions, StateRole};
use crate::time::{Delays, Front, Heard, Newest};

/// Format 1 lacks the fields that have a default.
const FORMAT: u32 = 2;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    format: u32,
    topology: String,
    /// The last batch that is whole.
    pub txid: u64,
    /// By stored name. A state that the topology no longer has stays listed.
    pub states: BTreeMap<String, StateEntry>,
    pub spouts: BTreeMap<String, Positions>,
    /// By node with `#[event_time]`: each partition's newest time, in microseconds.
    #[serde(default, rename = "marks", skip_serializing_if = "BTreeMap::is_empty")]
    newest: BTreeMap<String, BTreeMap<u64, i64>>,
    /// The same, for times far ahead that are not confirmed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    leaps: BTreeMap<String, BTreeMap<u64, Vec<i64>>>,
    /// The same, for the greatest stray time.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    strays: BTreeMap<String, BTreeMap<u64, i64>>,
    /// The same, with `idle`, for the clock at each partition's last tuple.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    heard: BTreeMap<String, BTreeMap<u64, i64>>,
    /// The mark of each sink's last batch. One that is not listed may have written anything.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sinks: BTreeMap<String, Option<String>>,
    /// The guarantee of a run that has not ended cleanly, unless that is exactly once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<Semantics>,
    /// The states and spouts that the last run did not have, as `state NAME` or `spout NAME`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    retired: BTreeSet<String>,
    /// Tables that belong to no state any more, and may not be empty yet.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub litter: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StateEntry {
    kind: Kind,
    pub key: String,
    pub version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    window: Option<String>,
    /// Windows that end by this time, in microseconds, have closed, and earlier turns are over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed: Option<i64>,
    /// Its [`Delays`], in microseconds.
    #[serde(default)]
    pub delays: Option<[i64; 2]>,
    #[serde(default)]
    logic: Option<String>,
    /// What its keys' expiries were set by, in microseconds. It is 0 while they are being set anew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expire: Option<i64>,
    /// The fields of each edge's key.
    #[serde(default)]
    groupings: BTreeSet<String>,
    /// Stands for a type that is known to read all its values whole.
    #[serde(default)]
    pub read_by: Option<String>,
}

pub fn damaged(error: serde_json::Error) -> Error {
    Error::permanent(format_args!("the store's head is damaged: {error}"))
}

impl Head {
    pub fn new(plan: &Plan) -> Self {
        let sinks = plan.nodes.iter().filter(|node| node.is_sink());
        let sinks = sinks.map(|sink| (sink.stored_name().into(), None)).collect();
        Self { topology: plan.stored_name.into(), sinks, ..Self::default() }
    }

    pub fn parse(json: &Value) -> Result<Self> {
        match json["format"].as_u64() {
            Some(format) if format > FORMAT.into() => Err(Error::permanent(format_args!(
                "the store has format {format}, from a newer Stormglass; this one reads formats up to {FORMAT}"
            ))),
            _ => Self::deserialize(json).map_err(damaged),
        }
    }

    pub fn to_json(&self) -> Result<Value> {
        Ok(serde_json::to_value(Self { format: FORMAT, ..self.clone() })?)
    }

    pub fn check_owner(&self, plan: &Plan) -> Result<()> {
        let (old, new) = (&self.topology, plan.stored_name);
        if old == new {
            return Ok(());
        }
        Err(Error::permanent(format_args!(
            "the store belongs to the topology `{old}`, not to `{new}`; give each its own, or, if it \
             is the same, mark it `#[stored(\"{old}\")]`"
        )))
    }

    /// Refuses a topology that would misread the store, and lists its new states.
    pub fn admit(&mut self, plan: &Plan) -> Result<()> {
        self.check_owner(plan)?;
        if let Some(old) = self.unfinished.filter(|old| *old < plan.semantics) {
            return Err(Error::permanent(format_args!(
                "the store's last run was {old} and did not end cleanly, so going on from it would \
                 not be {}; run it {old} until it ends or is stopped with Ctrl-C, and then raise \
                 the guarantee",
                plan.semantics
            )));
        }
        let states = plan.nodes.iter().filter(|node| node.state().is_some());
        let spouts = plan.nodes.iter().filter(|node| node.spout().is_some_and(|it| it.partitioned));
        let kinds = [
            (
                "state",
                "start empty",
                Vec::from_iter(self.states.keys()),
                Vec::from_iter(states.map(Node::stored_name)),
            ),
            (
                "spout",
                "read its input again",
                Vec::from_iter(self.spouts.keys()),
                Vec::from_iter(spouts.clone().map(Node::stored_name)),
            ),
        ];
        let mut retired = BTreeSet::new();
        for (kind, harm, stored, declared) in kinds {
            let new = declared.iter().find(|new| stored.iter().all(|old| old != new));
            for old in stored.iter().filter(|old| !declared.contains(&old.as_str())) {
                let entry = format!("{kind} {old}");
                if let Some(new) = new.filter(|_| !self.retired.contains(&entry)) {
                    return Err(Error::permanent(format_args!(
                        "the store has the {kind} `{old}`, but the topology has `{new}` instead, which \
                         would {harm}; if it is the same {kind}, mark it `#[stored(\"{old}\")]`, and \
                         if not, add it in one run and remove `{old}` in another"
                    )));
                }
                retired.insert(entry);
            }
        }
        self.retired = retired;
        for node in spouts {
            self.spouts.entry(node.stored_name().into()).or_default();
        }
        for (index, node) in plan.nodes.iter().enumerate() {
            let Some(state) = node.state() else { continue };
            let (name, declared) = (node.stored_name(), StateEntry::of(plan, index, state));
            let stored = self.states.entry(name.into()).or_insert_with(|| declared.clone());
            let migrates = node.spec.stored.is_some_and(|stored| stored.migrate.is_some());
            if let Some(mismatch) = stored.mismatch(&declared, name, migrates) {
                return Err(Error::permanent(format_args!("the state `{name}` {mismatch}")));
            }
            (stored.logic, stored.groupings) = (declared.logic, declared.groupings);
        }
        Ok(())
    }

    pub fn times(&self, node: &str) -> (Newest, Heard) {
        let front = |(&id, &newest): (&u64, &i64)| {
            let leaps = self.leaps.get(node).and_then(|it| it.get(&id)).into_iter().flatten();
            let leaps = leaps.map(|&it| Time::from_micros(it)).collect();
            let stray = self.strays.get(node).and_then(|it| it.get(&id)).copied();
            (
                id,
                Front {
                    newest: Time::from_micros(newest),
                    leaps,
                    stray: stray.map(Time::from_micros),
                    handovers: 0,
                },
            )
        };
        let heard = self.heard.get(node).into_iter().flatten();
        let heard = heard.map(|(&id, &time)| (id, Time::from_micros(time)));
        (self.newest.get(node).into_iter().flatten().map(front).collect(), heard.collect())
    }

    pub fn set_times(&mut self, node: &str, (newest, heard): (Newest, Heard)) {
        let leaps = newest.iter().filter(|(_, front)| !front.leaps.is_empty());
        let leaps =
            leaps.map(|(&id, front)| (id, front.leaps.iter().map(|it| it.as_micros()).collect()));
        self.leaps.insert(node.into(), leaps.collect());
        self.leaps.retain(|_, leaps| !leaps.is_empty());
        let strays = newest.iter().filter_map(|(&id, it)| Some((id, it.stray?.as_micros())));
        self.strays.insert(node.into(), strays.collect());
        self.strays.retain(|_, strays| !strays.is_empty());
        self.newest.insert(
            node.into(),
            newest.iter().map(|(&id, it)| (id, it.newest.as_micros())).collect(),
        );
        self.heard
            .insert(node.into(), heard.iter().map(|(&id, it)| (id, it.as_micros())).collect());
        self.heard.retain(|_, heard| !heard.is_empty());
    }

    /// The newest time of the node with event time that is furthest behind, in microseconds.
    pub fn least_newest(&self) -> Option<i64> {
        self.newest.values().filter_map(|node| node.values().max().copied()).min()
    }

    /// Takes event time back to `time`, wherever it has gone further.
    pub fn rewind(&mut self, time: Time) {
        let closed = self.states.values_mut().flat_map(|state| &mut state.closed);
        let newest = self.newest.values_mut().flat_map(BTreeMap::values_mut);
        closed.chain(newest).for_each(|reached| *reached = time.as_micros().min(*reached));
        self.leaps.clear();
    }

    pub fn kind_of(&self, table: &str) -> Option<Kind> {
        self.states.get(table.split('@').next()?).map(|state| state.kind)
    }
}

/// The two ways on from a change that a state's values do not survive by themselves.
pub fn ways_on(name: &str, version: u32) -> String {
    format!(
        "convert the values with `#[stored(\"{name}\", version = {}, from = OldValue)]`, or drop them \
         with `--reset-state {name}`",
        version.saturating_add(1)
    )
}

impl StateEntry {
    pub fn delays(&self) -> Delays {
        Delays(self.delays.unwrap_or_default().map(|it| Duration::from_micros(it.unsigned_abs())))
    }

    fn of(plan: &Plan, index: usize, state: &StateRole) -> Self {
        let node = &plan.nodes[index];
        // The spaces in a function's text depend on the compiler.
        let grouping = |by: &str| {
            if by.starts_with("key(") {
                by.replace(' ', "")
            } else {
                by.replace("partial_key(", "fields(")
            }
        };
        Self {
            kind: state.kind,
            key: state.key.clone(),
            version: node.version(),
            window: node.spec.window.as_ref().map(ToString::to_string),
            closed: None,
            delays: Some([0; 2]),
            logic: Some(state.logic.clone()),
            groupings: plan.inputs(index).map(|edge| grouping(edge.grouping)).collect(),
            expire: node.spec.expire.map(micros),
            read_by: None,
        }
    }

    fn mismatch(&self, declared: &Self, name: &str, migrates: bool) -> Option<String> {
        let window = |entry: &Self| match &entry.window {
            Some(window) => format!("windows of {window}"),
            None => "no windows".into(),
        };
        let fix = format!("declare it as before, or drop its values with `--reset-state {name}`");
        let (old, new, ways_on) = (self.version, declared.version, ways_on(name, self.version));
        let (gone, added) =
            (&self.groupings - &declared.groupings, &declared.groupings - &self.groupings);
        Some(if self.kind != declared.kind {
            format!("is stored as `{:?}`, but declared as `{:?}`; {fix}", self.kind, declared.kind)
        } else if self.key != declared.key {
            format!(
                "is stored with keys of {}, but declared with {}; {fix}",
                self.key, declared.key
            )
        } else if self.window != declared.window {
            format!(
                "is stored with {}, but declared with {}; {fix}",
                window(self),
                window(declared)
            )
        } else if old > new {
            format!("is stored at version {old}, which is newer than this program's version {new}")
        } else if old.saturating_add(migrates.into()) < new {
            format!(
                "is stored at version {old}, but declared at version {new}; run a program with \
                 `#[stored(.., version = {}, from = ..)]` first",
                old + 1
            )
        } else if old < new {
            return None;
        } else if let Some((was, is)) =
            self.logic.as_ref().zip(declared.logic.as_ref()).filter(|it| it.0 != it.1)
        {
            format!("is stored by {was}, but declared with {is}; declare it as before, {ways_on}")
        } else {
            let (was, is) = gone.first().zip(added.first())?;
            format!("is stored by `{was}`, but fed by `{is}`; feed it as before, {ways_on}")
        })
    }
}
