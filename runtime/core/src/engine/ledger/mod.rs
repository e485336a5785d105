//! The store, under the rules of the commit.

mod head;
mod recovery;
mod torn;

use std::{
    any::Any,
    collections::BTreeMap,
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use self::{
    head::{Head, damaged},
    recovery::{OUTBOX, Outbox, Recovery},
    torn::{Atomic, Intent, Writes},
};
use crate::api::{Changes, Entry, Record, Result, Semantics, Store, Time};
use crate::engine::protocol::{NodeStart, OutboxKey, Plan, Positions, Prepared, Span};
use crate::time::Newest;

pub struct Ledger {
    store: Atomic,
    plan: Arc<Plan>,
    head: Head,
    /// Whether the store may have records.
    written: bool,
    recovered: bool,
    outbox: Outbox,
    /// The keys of the batches that are published and still stored.
    published: Vec<String>,
    /// The nodes and the `Finals` of the aggregates that lived in their tasks.
    finals: Vec<(usize, Box<dyn Any + Send>)>,
}

/// The coordinator writes to it, and queries read it.
#[derive(Clone)]
pub struct SharedLedger(pub Arc<Mutex<Ledger>>);

impl SharedLedger {
    /// Claims the store, and checks that it suits the plan. It writes nothing.
    pub fn open(mut store: Box<dyn Store>, plan: Arc<Plan>) -> Result<Self> {
        let stored = store.claim(plan.name)?.as_deref().map(serde_json::from_str).transpose();
        let stored = stored.map_err(damaged)?;
        let mut head = stored.as_ref().map_or_else(|| Ok(Head::new(plan.name)), Head::parse)?;
        head.admit(&plan)?;
        let (store, written) =
            (Atomic::new(store, stored.as_ref()).map_err(damaged)?, stored.is_some());
        let (recovered, outbox, published, finals) = Default::default();
        let ledger = Ledger { store, plan, head, written, recovered, outbox, published, finals };
        Ok(Self(Arc::new(Mutex::new(ledger))))
    }

    pub fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// All that a round changed. The maps are by node.
#[derive(Default)]
pub struct Delta {
    pub txid: u64,
    pub changes: Vec<Changes>,
    pub positions: BTreeMap<usize, Positions>,
    pub spans: BTreeMap<usize, Vec<Span>>,
    pub newest: BTreeMap<usize, Newest>,
    pub closed: BTreeMap<usize, Time>,
    pub prepared: Vec<Prepared>,
    pub finals: Vec<(usize, Box<dyn Any + Send>)>,
}

/// A commit under way.
pub struct Commit {
    writes: Option<Writes>,
    head: Head,
    pub prepared: Vec<Prepared>,
}

impl Ledger {
    fn recovery(&mut self) -> Result<Recovery<'_>> {
        let Self { store, plan, head, written, outbox, .. } = self;
        let mut recovery = Recovery { store, plan, head, written: *written, outbox };
        if !self.recovered {
            recovery.recover()?;
            self.recovered = true;
        }
        Ok(recovery)
    }

    /// The first txid of an attempt, and what each node starts from.
    pub fn start(&mut self) -> Result<(u64, Vec<NodeStart>)> {
        self.recovery()?.start()
    }

    /// The store, if all that it shows is committed.
    pub fn readable(&mut self) -> Result<&mut dyn Store> {
        self.store.check_whole()?;
        Ok(self.recovery()?.store.store.as_mut())
    }

    /// What the tasks of this node handed over, in place of records.
    pub fn finals<T: 'static>(&self, node: usize) -> impl Iterator<Item = &T> {
        let of_node = self.finals.iter().filter(move |(owner, _)| *owner == node);
        of_node.filter_map(|(_, finals)| finals.downcast_ref())
    }

    pub fn load(&mut self, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        self.store.store.get(table, keys)
    }

    pub fn published(&mut self, key: OutboxKey) {
        if self.outbox.remove(&key).is_some() {
            self.published.push(self.outbox_key(key));
        }
    }

    pub fn tears(&self) -> bool {
        !self.store.store.is_atomic()
    }

    pub fn is_all_published(&self) -> bool {
        self.outbox.is_empty()
    }

    fn outbox_key(&self, OutboxKey { txid, node, index }: OutboxKey) -> String {
        format!("{txid:020} {index} {}", self.plan.nodes[node].spec.name)
    }

    /// Plans the writes of a round. One that changed nothing needs none.
    pub fn begin(&mut self, delta: Delta) -> Result<Commit> {
        let Delta { txid, mut changes, positions, spans, newest, closed, prepared, finals } = delta;
        self.finals.extend(finals);
        let mut records = Vec::from_iter(self.published.drain(..).map(|key| (key, None)));
        records.extend(prepared.iter().map(|Prepared { key, json }| {
            let value = Some(Entry { json: json.to_string(), due: None });
            (self.outbox_key(*key), Some(Record { txid, value, previous: None }))
        }));
        changes.extend((!records.is_empty()).then(|| Changes { table: OUTBOX.into(), records }));

        let (mut head, nodes) = (self.head.clone(), &self.plan.nodes);
        let name = |node: usize| nodes[node].spec.name.to_owned();
        let is_empty = changes.is_empty() && positions.is_empty() && self.store.doubt.is_none();
        for (node, moved) in positions {
            head.spouts.entry(name(node)).or_default().extend(moved);
        }
        for (node, newest) in newest {
            let micros = newest.into_iter().map(|(partition, time)| (partition, time.as_micros()));
            head.newest.insert(name(node), micros.collect());
        }
        for (node, time) in closed {
            if let Some(state) = head.states.get_mut(nodes[node].stored_name()) {
                state.closed = state.closed.max(Some(time.as_micros()));
            }
        }
        head.txid = txid;

        let before = || {
            let exact = self.plan.semantics == Semantics::ExactlyOnce;
            let spans = spans.into_iter().map(|(node, spans)| (name(node), spans)).collect();
            Ok((self.head.to_json()?, Intent { txid, exact, spans, keys: BTreeMap::new() }))
        };
        let writes = (!is_empty).then(|| self.store.plan(changes, head.to_json()?, before));
        Ok(Commit { writes: writes.transpose()?, head, prepared })
    }

    /// After an error, the same commit is given again.
    pub fn write(&mut self, commit: &mut Commit) -> Result<()> {
        if let Some(writes) = &mut commit.writes {
            self.written = true;
            self.store.write(writes)?;
        }
        mem::swap(&mut self.head, &mut commit.head);
        self.outbox.extend(commit.prepared.iter().map(|p| (p.key, p.json.clone())));
        Ok(())
    }
}
