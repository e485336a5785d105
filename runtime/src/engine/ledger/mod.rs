//! The store, under the rules of the commit.
//!
//! An atomic store takes a round in one write. Any other takes an intent, then the records, then
//! the head. While an intent stands, its records may be half written, so queries are refused.

mod head;
mod recovery;

use std::{
    any::Any,
    collections::BTreeMap,
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use self::head::{Head, Intent};
use super::{
    marks::LaneTimes,
    message::{OutboxKey, Prepared, Span},
    plan::Plan,
};
use crate::{
    Error, Result, Semantics, Time,
    source::Positions,
    store::{Changes, Entry, Record, Store},
};

const OUTBOX: &str = "$outbox";

pub(crate) struct Ledger {
    store: Box<dyn Store>,
    plan: Arc<Plan>,
    head: Head,
    /// Whether the store may have records.
    written: bool,
    recovered: bool,
    /// Whether the store may hold part of a batch.
    in_doubt: bool,
    /// Sinks' batches that are committed and not yet published.
    outbox: BTreeMap<OutboxKey, Arc<str>>,
    /// The keys of those that are published and still stored.
    published: Vec<String>,
    /// The nodes and the `Finals` of the aggregates that lived in their tasks.
    finals: Vec<(usize, Box<dyn Any + Send>)>,
}

/// The coordinator writes to it, and queries read it.
#[derive(Clone)]
pub(crate) struct SharedLedger(Arc<Mutex<Ledger>>);

impl SharedLedger {
    /// Claims the store, and checks that it suits the plan. It writes nothing.
    pub fn open(mut store: Box<dyn Store>, plan: Arc<Plan>) -> Result<Self> {
        let stored = store.claim(plan.name)?.as_deref().map(Head::parse).transpose()?;
        let written = stored.is_some();
        let mut head = stored.unwrap_or_else(|| Head::new(plan.name));
        head.admit(&plan)?;
        let (outbox, published, finals) = Default::default();
        let (in_doubt, recovered) = (head.intent.is_some(), false);
        let ledger =
            Ledger { store, plan, head, written, recovered, in_doubt, outbox, published, finals };
        Ok(Self(Arc::new(Mutex::new(ledger))))
    }

    pub fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// All that a round changed. The maps are by node.
#[derive(Default)]
pub(crate) struct Delta {
    pub txid: u64,
    pub changes: Vec<Changes>,
    pub positions: BTreeMap<usize, Positions>,
    pub spans: BTreeMap<usize, Vec<Span>>,
    pub marks: BTreeMap<usize, LaneTimes>,
    pub floors: BTreeMap<usize, Time>,
    pub prepared: Vec<Prepared>,
    pub finals: Vec<(usize, Box<dyn Any + Send>)>,
}

/// A commit under way. After an error it goes on from the write that failed.
pub(crate) struct Commit {
    writes: Vec<(Vec<Changes>, Option<String>)>,
    done: usize,
    head: Head,
    pub prepared: Vec<Prepared>,
}

impl Ledger {
    /// The store, if all that it shows is committed.
    pub fn readable(&mut self) -> Result<&mut dyn Store> {
        if self.in_doubt {
            return Err(Error::unavailable(
                "a batch is half written; ask again once it has committed",
            ));
        }
        if !self.recovered {
            self.recover()?;
        }
        Ok(self.store.as_mut())
    }

    /// What the tasks of this node handed over, in place of records.
    pub fn finals<T: 'static>(&self, node: usize) -> impl Iterator<Item = &T> {
        let of_node = self.finals.iter().filter(move |(owner, _)| *owner == node);
        of_node.filter_map(|(_, finals)| finals.downcast_ref())
    }

    pub fn load(&mut self, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        self.store.get(table, keys)
    }

    pub fn published(&mut self, key: OutboxKey) {
        if self.outbox.remove(&key).is_some() {
            self.published.push(self.outbox_key(key));
        }
    }

    pub fn is_atomic(&self) -> bool {
        self.store.is_atomic()
    }

    pub fn is_all_published(&self) -> bool {
        self.outbox.is_empty()
    }

    fn outbox_key(&self, OutboxKey { txid, node, index }: OutboxKey) -> String {
        format!("{txid:020} {index} {}", self.plan.nodes[node].spec.name)
    }

    /// Plans the writes of a round. One that changed nothing needs none.
    pub fn begin(&mut self, delta: Delta) -> Result<Commit> {
        let Delta { txid, mut changes, positions, spans, marks, floors, prepared, finals } = delta;
        self.finals.extend(finals);
        let mut outbox: Vec<_> =
            mem::take(&mut self.published).into_iter().map(|k| (k, None)).collect();
        outbox.extend(prepared.iter().map(|Prepared { key, json }| {
            let value = Some(Entry { json: json.to_string(), due: None });
            (self.outbox_key(*key), Some(Record { txid, value, previous: None }))
        }));
        changes.extend(
            (!outbox.is_empty()).then(|| Changes { table: OUTBOX.into(), records: outbox }),
        );

        let (mut head, nodes) = (self.head.clone(), &self.plan.nodes);
        let is_empty = changes.is_empty() && positions.is_empty() && head.intent.is_none();
        head.intent = None;
        for (node, moved) in positions {
            head.spouts.entry(nodes[node].spec.name.into()).or_default().extend(moved);
        }
        for (node, lanes) in marks {
            let lanes = lanes.into_iter().map(|(lane, time)| (lane, time.as_micros()));
            head.marks.insert(nodes[node].spec.name.into(), lanes.collect());
        }
        for (node, floor) in floors {
            if let Some(state) = head.states.get_mut(nodes[node].stored_name()) {
                state.closed = state.closed.max(Some(floor.as_micros()));
            }
        }
        head.txid = txid;

        let mut writes = Vec::new();
        if !is_empty && (self.store.is_atomic() || changes.is_empty()) {
            changes.iter_mut().flat_map(|c| &mut c.records).for_each(|(_, record)| {
                record.take_if(|record| record.value.is_none());
            });
            writes.push((changes, Some(head.to_json()?)));
        } else if !is_empty {
            let sweep = tombstones(&changes);
            writes.push((Vec::new(), Some(self.intent(txid, spans, &changes)?)));
            writes.push((changes, Some(head.to_json()?)));
            writes.extend((!sweep.is_empty()).then_some((sweep, None)));
        }
        Ok(Commit { writes, done: 0, head, prepared })
    }

    /// The head as it is, with the intent to write `changes`.
    fn intent(
        &self,
        txid: u64,
        spans: BTreeMap<usize, Vec<Span>>,
        changes: &[Changes],
    ) -> Result<String> {
        let name = |node: usize| self.plan.nodes[node].spec.name.to_owned();
        let keys = |changes: &Changes| changes.records.iter().map(|(key, _)| key.clone()).collect();
        let intent = Intent {
            txid,
            exact: self.plan.semantics == Semantics::ExactlyOnce,
            spans: spans.into_iter().map(|(node, spans)| (name(node), spans)).collect(),
            keys: changes.iter().map(|changes| (changes.table.clone(), keys(changes))).collect(),
        };
        let mut head = self.head.clone();
        head.intent = Some(intent);
        head.to_json()
    }

    pub fn write(&mut self, commit: &mut Commit) -> Result<()> {
        while let Some((changes, head)) = commit.writes.get(commit.done) {
            self.written = true;
            self.in_doubt |= !self.store.is_atomic();
            self.store.write(changes, head.as_deref())?;
            commit.done += 1;
        }
        self.in_doubt = false;
        mem::swap(&mut self.head, &mut commit.head);
        self.outbox.extend(commit.prepared.iter().map(|p| (p.key, p.json.clone())));
        Ok(())
    }
}

/// Deletes the records that mark a removal. They are needed only while their batch is in doubt.
fn tombstones(changes: &[Changes]) -> Vec<Changes> {
    let sweep = changes.iter().map(|Changes { table, records }| {
        let removed = records.iter().filter(|(_, r)| r.as_ref().is_some_and(|r| r.value.is_none()));
        Changes {
            table: table.clone(),
            records: removed.map(|(key, _)| (key.clone(), None)).collect(),
        }
    });
    sweep.filter(|changes| !changes.records.is_empty()).collect()
}
