//! The store, under the rules of the commit.

mod head;
mod recovery;
mod tables;
pub mod tools;
mod torn;

use std::{
    any::Any,
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

pub use self::recovery::Terms;
use self::{
    head::{Head, damaged},
    recovery::{Outbox, Recovery},
    tables::{OUTBOX, load, shown, values},
    torn::{Atomic, Intent, Writes},
};
use crate::api::{Changes, Entry, Error, Page, Record, Result, Semantics, Store, Time, micros};
use crate::engine::protocol::{
    EMITS, NEWS, NodeStart, Notice, OutboxKey, Plan, Positions, Prepared, Read, SHARED, Span,
    WAITING, lasting_table, side_table,
};
use crate::time::{Delays, Heard, Newest};

/// The risk that a sink's output is not what the store expects.
pub const OUTPUT_RISK: &str = "output";

/// Keys with their values, and the cursor of the page after them.
pub type Shown = (Vec<(String, Entry)>, Option<String>);

pub struct Ledger {
    store: Atomic,
    plan: Arc<Plan>,
    terms: Terms,
    head: Head,
    /// The head that an earlier run left, until this one has written.
    found: Option<Head>,
    /// Whether the store may have records.
    written: bool,
    recovered: bool,
    /// What is planned, and not yet written whole.
    commit: Option<Commit>,
    outbox: Outbox,
    /// The keys of the batches that are published and still stored.
    published: Vec<String>,
    /// The nodes and the `Finals` of the aggregates that lived in their tasks.
    finals: Vec<(usize, Box<dyn Any + Send>)>,
}

/// The coordinator plans its commits, the scribe writes them, and queries read it.
#[derive(Clone)]
pub struct SharedLedger(pub Arc<Mutex<Ledger>>);

impl SharedLedger {
    /// Claims the store, and checks that it suits the plan. It writes nothing.
    pub fn open(mut store: Box<dyn Store>, plan: Arc<Plan>, terms: Terms) -> Result<Self> {
        let stored =
            store.claim(plan.stored_name)?.as_deref().map(serde_json::from_str).transpose();
        let mut risks = store.risks();
        risks.retain(|risk| !terms.accepted.contains(&risk.name));
        if !risks.is_empty() {
            let (names, messages): (Vec<_>, Vec<_>) =
                risks.into_iter().map(|it| (it.name, it.message)).unzip();
            return Err(Error::permanent(format_args!(
                "{}: {}; or run with `--accept-risk {}`",
                terms.location,
                messages.join("; "),
                names.join(",")
            )));
        }
        let stored = stored.map_err(damaged)?;
        let found = stored.as_ref().map(Head::parse).transpose()?;
        let mut head = found.clone().unwrap_or_else(|| Head::new(&plan));
        head.admit(&plan)?;
        if terms.accepted.iter().any(|name| name == OUTPUT_RISK) {
            head.sinks.clear();
        }
        let (store, written) =
            (Atomic::new(store, stored.as_ref()).map_err(damaged)?, found.is_some());
        let (recovered, commit, outbox, published, finals) = Default::default();
        let ledger = Ledger {
            store,
            plan,
            terms,
            head,
            found,
            written,
            recovered,
            commit,
            outbox,
            published,
            finals,
        };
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
    /// Whether the run ends with it.
    pub is_last: bool,
    pub changes: Vec<Changes>,
    pub positions: BTreeMap<usize, Positions>,
    pub spans: BTreeMap<usize, Vec<Span>>,
    pub newest: BTreeMap<usize, (Newest, Heard)>,
    pub closed: BTreeMap<usize, Time>,
    pub delays: BTreeMap<usize, Delays>,
    pub prepared: Vec<Prepared>,
    /// `None` for a sink with several tasks, which may have written anything.
    pub marks: BTreeMap<usize, Option<String>>,
    pub finals: Vec<(usize, Box<dyn Any + Send>)>,
}

struct Commit {
    writes: Option<Writes>,
    head: Head,
    prepared: Vec<Prepared>,
}

impl Ledger {
    fn recovery(&mut self) -> Result<Recovery<'_>> {
        let Self { store, plan, terms, head, written, outbox, .. } = self;
        let mut recovery = Recovery { store, plan, terms, head, written: *written, outbox };
        if !self.recovered {
            recovery.recover()?;
            self.recovered = true;
        }
        Ok(recovery)
    }

    /// The first txid of an attempt, and what each node starts from.
    pub fn start(&mut self) -> Result<(u64, Vec<NodeStart>)> {
        let (txid, mut nodes) = self.recovery()?.start()?;
        if let Some(reader) = self.store.store.reader() {
            for (start, node) in nodes.iter_mut().zip(&self.plan.nodes) {
                let (reader, table) = (reader.clone(), node.table());
                start.load = Some(Arc::new(move |keys| load(&mut &*reader, &table, keys)));
            }
        }
        Ok((txid, nodes))
    }

    /// The store, if all that it shows is committed.
    fn readable(&mut self) -> Result<&mut dyn Store> {
        self.store.check_whole()?;
        Ok(self.recovery()?.store.store.as_mut())
    }

    /// The committed value of a key of this state. That of windows is the list of the open ones.
    pub fn get(&mut self, node: usize, key: String) -> Result<Option<Entry>> {
        let (table, store) = (self.plan.nodes[node].table(), self.readable()?);
        let record = store.get(&table, std::slice::from_ref(&key))?.pop().flatten();
        let Some((_, entry)) =
            shown(store, &table, Vec::from_iter(record.map(|it| (key, it))))?.pop()
        else {
            return Ok(None);
        };
        match self.plan.nodes[node].state().and_then(|state| state.shows.as_ref()) {
            Some(shows) => Ok(Some(Entry { json: shows(&entry.json)?, ..entry })),
            None => Ok(Some(entry)),
        }
    }

    /// The records of what all keys of this state see.
    pub fn shared(&mut self, node: usize) -> Result<Vec<(String, String)>> {
        let table = lasting_table(&self.plan.nodes[node].table(), SHARED);
        values(self.readable()?, &table)
    }

    /// A page of its committed values.
    pub fn page(&mut self, node: usize, cursor: Option<&str>) -> Result<Shown> {
        let (table, store) = (self.plan.nodes[node].table(), self.readable()?);
        let Page { records, next } = store.scan(&table, cursor, false)?;
        Ok((shown(store, &table, records)?, next))
    }

    /// How many keys of this state have a timer, up to `limit`.
    pub fn count_timers(&mut self, node: usize, limit: usize) -> Result<usize> {
        let table = self.plan.nodes[node].table();
        Ok(self.readable()?.timers(&table, i64::MIN, None, limit)?.len())
    }

    /// What the tasks of this node handed over, in place of records.
    pub fn finals<T: 'static>(&self, node: usize) -> impl Iterator<Item = &T> {
        let of_node = self.finals.iter().filter(move |(owner, _)| *owner == node);
        of_node.filter_map(|(_, finals)| finals.downcast_ref())
    }

    /// The answer to a state's task.
    pub fn read(&mut self, table: &str, read: &Read) -> Result<Notice> {
        let store = self.store.store.as_mut();
        Ok(match read {
            Read::Timers { from, after, limit } => {
                Notice::Timers(store.timers(table, *from, after.as_deref(), *limit)?)
            }
            Read::Keys(keys) => load(&mut |table, keys| store.get(table, keys), table, keys)?,
        })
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
        format!("{txid:020} {index} {}", self.plan.nodes[node].stored_name())
    }

    /// Plans the writes of a round. One that changed nothing needs none.
    pub fn begin(&mut self, delta: Delta) -> Result<()> {
        let Delta {
            txid,
            is_last,
            mut changes,
            positions,
            spans,
            newest,
            closed,
            delays,
            prepared,
            marks,
            finals,
        } = delta;
        self.finals.extend(finals);
        let mut records = Vec::from_iter(self.published.drain(..).map(|key| (key, None)));
        records.extend(prepared.iter().map(|Prepared { key, json }| {
            let value = Some(Entry { json: json.to_string(), due: None });
            (self.outbox_key(*key), Some(Record { txid, value, previous: None }))
        }));
        changes.extend((!records.is_empty()).then(|| Changes { table: OUTBOX.into(), records }));

        let (mut head, nodes) = (self.head.clone(), &self.plan.nodes);
        let name = |node: usize| nodes[node].stored_name().to_owned();
        let is_empty = changes.is_empty()
            && positions.is_empty()
            && self.store.doubt.is_none()
            && self.found.as_ref().is_none_or(|found| *found == self.head)
            && !(is_last && head.unfinished.is_some());
        if !is_empty {
            head.unfinished =
                Some(self.plan.semantics).filter(|it| *it < Semantics::ExactlyOnce && !is_last);
        }
        self.found = None;
        for (node, mark) in marks {
            head.sinks.remove(&name(node));
            head.sinks.extend(mark.map(|mark| (name(node), Some(mark))));
        }
        for (node, moved) in positions {
            let positions = head.spouts.entry(name(node)).or_default();
            positions.extend(moved);
            positions.retain(|_, position| !position.is_null());
        }
        newest.into_iter().for_each(|(node, times)| head.set_times(&name(node), times));
        for (node, time) in closed {
            if let Some(state) = head.states.get_mut(nodes[node].stored_name()) {
                state.closed = state.closed.max(Some(time.as_micros()));
            }
        }
        for (node, mut delays) in delays {
            if let Some(state) = head.states.get_mut(nodes[node].stored_name()) {
                delays.raise(state.delays());
                state.delays = Some(delays.0.map(micros));
            }
        }
        head.txid = txid;

        let before = || {
            let exact = self.plan.semantics == Semantics::ExactlyOnce;
            let spans = spans.into_iter().map(|(node, spans)| (name(node), spans)).collect();
            // A torn batch may count twice under a weaker guarantee, as a whole one may.
            let mut before = self.head.clone();
            before.unfinished = head.unfinished.or(before.unfinished);
            Ok((
                before.to_json()?,
                Intent { txid, exact, spans, keys: BTreeMap::new(), overwritten: Vec::new() },
            ))
        };
        let whole = nodes.iter().filter(|node| node.has_timers()).flat_map(|node| {
            let lasting = [WAITING, NEWS, SHARED].map(|side| lasting_table(&node.table(), side));
            let emits = node.tells_changes().then(|| side_table(&node.table(), EMITS));
            lasting.into_iter().chain(emits).chain(node.is_ordered().then(|| node.table()))
        });
        let whole = whole.collect();
        let writes =
            (!is_empty).then(|| self.store.plan((changes, whole), head.to_json()?, before));
        self.commit = Some(Commit { writes: writes.transpose()?, head, prepared });
        Ok(())
    }

    pub fn has_begun(&self) -> bool {
        self.commit.is_some()
    }

    /// Writes the commit that has begun. After an error, it may be called again.
    pub fn write(&mut self) -> Result<()> {
        if let Some(Commit { writes: Some(writes), .. }) = &mut self.commit {
            self.written = true;
            self.store.write(writes)?;
        }
        if let Some(Commit { head, prepared, .. }) = self.commit.take() {
            self.head = head;
            self.outbox.extend(prepared.into_iter().map(|it| (it.key, it.json)));
        }
        Ok(())
    }
}
