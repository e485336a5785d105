//! The head: the one document that says what a store holds, and how far it has got.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Error, Kind, Result};
use crate::engine::protocol::{Node, Plan, Positions};

const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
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
    pub newest: BTreeMap<String, BTreeMap<u64, i64>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StateEntry {
    kind: Kind,
    key: String,
    pub version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    window: Option<String>,
    /// Windows that end by this time, in microseconds, have closed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed: Option<i64>,
}

pub fn damaged(error: serde_json::Error) -> Error {
    Error::permanent(format_args!("the store's head is damaged: {error}"))
}

impl Head {
    pub fn new(topology: &str) -> Self {
        let (txid, states, spouts, newest) = Default::default();
        Self { format: FORMAT, topology: topology.into(), txid, states, spouts, newest }
    }

    pub fn parse(json: &Value) -> Result<Self> {
        match json["format"].as_u64() {
            Some(format) if format > FORMAT.into() => Err(Error::permanent(format_args!(
                "the store has format {format}, from a newer Stormglass; this one reads format {FORMAT}"
            ))),
            _ => Self::deserialize(json).map_err(damaged),
        }
    }

    pub fn to_json(&self) -> Result<Value> {
        Ok(serde_json::to_value(self)?)
    }

    /// Refuses a topology that would misread the store, and lists its new states.
    pub fn admit(&mut self, plan: &Plan) -> Result<()> {
        if self.topology != plan.name {
            return Err(Error::permanent(format_args!(
                "the store belongs to the topology `{}`, not to `{}`; give each its own",
                self.topology, plan.name
            )));
        }
        let states = || plan.nodes.iter().filter(|node| node.state().is_some());
        if let Some((old, new)) = renamed(&self.states, states().map(Node::stored_name)) {
            return Err(Error::permanent(format_args!(
                "the store has the state `{old}`, but the topology has `{new}` instead, which \
                 would start empty; if it is the same state, mark it `#[stored(\"{old}\")]`, and \
                 if not, add it in one run and remove `{old}` in the next"
            )));
        }
        let cut = plan.nodes.iter().filter(|node| node.spout().is_some_and(|s| s.partitioned));
        if let Some((old, new)) = renamed(&self.spouts, cut.clone().map(|node| node.spec.name)) {
            return Err(Error::permanent(format_args!(
                "the store has the positions of the spout `{old}`, but the topology has `{new}` \
                 instead, which would read its input again; if it is the same spout, name it \
                 `{old}`, and if not, add it in one run and remove `{old}` in the next"
            )));
        }
        for node in cut {
            self.spouts.entry(node.spec.name.into()).or_default();
        }
        for (node, state) in plan.nodes.iter().filter_map(|node| Some((node, node.state()?))) {
            let declared = StateEntry {
                kind: state.kind,
                key: state.key.clone(),
                version: node.version(),
                window: node.spec.window.map(|window| window.to_string()),
                closed: None,
            };
            let name = node.stored_name();
            let stored = self.states.entry(name.into()).or_insert_with(|| declared.clone());
            let migrates = node.spec.stored.is_some_and(|stored| stored.migrate.is_some());
            if let Some(mismatch) = stored.mismatch(&declared, migrates) {
                return Err(Error::permanent(format_args!("the state `{name}` {mismatch}")));
            }
        }
        Ok(())
    }

    pub fn kind_of(&self, table: &str) -> Option<Kind> {
        self.states.get(table.split('@').next()?).map(|state| state.kind)
    }
}

/// A stored name that is gone, and a declared one that is new.
fn renamed<V>(
    stored: &BTreeMap<String, V>,
    declared: impl Iterator<Item = &'static str>,
) -> Option<(&str, &'static str)> {
    let declared: Vec<_> = declared.collect();
    let gone = stored.keys().find(|name| !declared.contains(&name.as_str()))?;
    Some((gone, declared.into_iter().find(|name| !stored.contains_key(*name))?))
}

impl StateEntry {
    fn mismatch(&self, declared: &Self, migrates: bool) -> Option<String> {
        let window = |entry: &Self| match &entry.window {
            Some(window) => format!("windows of {window}"),
            None => "no windows".into(),
        };
        let fix = "declare it as before, or use another store";
        let (old, new) = (self.version, declared.version);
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
        } else if old + u32::from(migrates) < new {
            format!(
                "is stored at version {old}, but declared at version {new}; run a program with \
                 `#[stored(.., version = {}, from = ..)]` first",
                old + 1
            )
        } else {
            return None;
        })
    }
}
