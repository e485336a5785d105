//! From what a store holds to the start of an attempt. Every step may be cut short and made again.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    head::Head,
    torn::{Atomic, Undo},
};
use crate::api::{Changes, Entry, Error, Kind, Record, Result, Semantics, Store, Time};
use crate::engine::protocol::{
    Migrate, Node, NodeStart, OutboxKey, Plan, Prepared, firings_table, table_name,
};

pub const OUTBOX: &str = "$outbox";

type Records = Vec<(String, Record)>;

/// Sinks' batches that are committed and not yet published.
pub type Outbox = BTreeMap<OutboxKey, Arc<str>>;

pub struct Recovery<'a> {
    pub store: &'a mut Atomic,
    pub plan: &'a Plan,
    pub head: &'a mut Head,
    /// Whether the store may have records.
    pub written: bool,
    pub outbox: &'a mut Outbox,
}

impl Recovery<'_> {
    /// The first txid, and what each node starts from.
    pub fn start(&mut self) -> Result<(u64, Vec<NodeStart>)> {
        let exact = self.plan.semantics == Semantics::ExactlyOnce;
        let intent = self.store.doubt.clone();
        let txid = match &intent {
            Some(intent) => intent.txid + u64::from(!(exact && intent.exact)),
            None => self.head.txid + 1,
        };
        let (plan, mut nodes) = (self.plan, Vec::new());
        for (index, node) in plan.nodes.iter().enumerate() {
            let name = node.spec.name;
            let newest = self.head.newest.get(name).into_iter().flatten();
            let outbox = self.outbox.iter().filter(|(key, _)| key.node == index);
            let replayed = intent.as_ref().filter(|intent| intent.txid == txid);
            let state = node.state().and(self.head.states.get(node.stored_name()));
            let mut start = NodeStart {
                positions: self.head.spouts.get(name).cloned().unwrap_or_default(),
                replays: replayed
                    .and_then(|i| Some((txid, i.spans.get(name)?.clone())))
                    .into_iter()
                    .collect(),
                newest: newest.map(|(&id, &time)| (id, Time::from_micros(time))).collect(),
                closed: state.and_then(|state| state.closed).map(Time::from_micros),
                has_records: self.written,
                outbox: outbox.map(|(&key, json)| Prepared { key, json: json.clone() }).collect(),
                ..NodeStart::default()
            };
            if node.has_timers() && self.written {
                scan(self.store.store.as_mut(), &node.table(), true, |_, page| {
                    let due = |(key, record): (_, Record)| {
                        Some((key, Time::from_micros(record.value?.due?)))
                    };
                    start.timers.extend(page.into_iter().filter_map(due));
                    Ok(())
                })?;
                start.firings = values(self.store.store.as_mut(), &firings_table(&node.table()))?;
            }
            nodes.push(start);
        }
        Ok((txid, nodes))
    }

    pub fn recover(&mut self) -> Result<()> {
        let plan = self.plan;
        let states = || plan.nodes.iter().filter(|node| node.state().is_some());
        if self.written {
            self.store.roll_back(|table| match self.head.kind_of(table) {
                _ if table == OUTBOX => Undo::Delete,
                Some(Kind::Opaque) => Undo::Restore,
                _ => Undo::Keep,
            })?;
            self.read_outbox()?;
            states().try_for_each(|node| self.migrate(node))?;
        } else {
            for node in states() {
                scan(self.store.store.as_mut(), &node.table(), false, |_, page| {
                    match page.is_empty() {
                        true => Ok(()),
                        false => Err(Error::permanent(format_args!(
                            "the store has records of `{}`, but no head that says what they count; \
                         restore it from a backup, or start on an empty one",
                            node.stored_name()
                        ))),
                    }
                })?;
            }
        }
        Ok(())
    }

    fn read_outbox(&mut self) -> Result<()> {
        for (key, json) in values(self.store.store.as_mut(), OUTBOX)? {
            let mut words = key.splitn(3, ' ');
            let mut number = || words.next()?.parse::<u64>().ok();
            let (numbers, sink) = (number().zip(number()), words.next().unwrap_or(&key));
            let node = self.plan.nodes.iter().position(|n| n.is_sink() && n.spec.name == sink);
            let Some(((txid, index), node)) = numbers.zip(node) else {
                return Err(Error::permanent(format_args!(
                    "the store holds unpublished output of the sink `{sink}`, which this topology \
                     lacks; run the earlier program once more, to publish it"
                )));
            };
            self.outbox.insert(OutboxKey { txid, node, index: index as usize }, json.into());
        }
        Ok(())
    }

    /// Copies a state to the table of its next version. The head's write switches to it.
    fn migrate(&mut self, node: &Node) -> Result<()> {
        let (name, version) = (node.stored_name(), node.version());
        let Some(migrate) = node.spec.stored.and_then(|stored| stored.migrate) else {
            return Ok(());
        };
        let (old, new, store) =
            (table_name(name, version - 1), node.table(), self.store.store.as_mut());
        if self.head.states.get(name).is_some_and(|state| state.version < version) {
            if !values(store, &firings_table(&old))?.is_empty() {
                return Err(Error::permanent(format_args!(
                    "the state `{name}` has output that is not yet acked; run the earlier program \
                     once more, and stop it with Ctrl-C, before you migrate"
                )));
            }
            clear(store, &new)?;
            scan(store, &old, false, |store, page| {
                let records = page.into_iter().map(|(key, record)| {
                    let context = format!("cannot migrate the key {key} of `{name}`");
                    Ok((key, Some(convert(record, migrate).map_err(|e| e.context(context))?)))
                });
                let records = records.collect::<Result<_>>()?;
                store.write(&[Changes { table: new.clone(), records }], None)
            })?;
            let mut head = self.head.clone();
            head.states.entry(name.into()).and_modify(|state| state.version = version);
            self.store.write_head(head.to_json()?)?;
            *self.head = head;
        }
        clear(self.store.store.as_mut(), &old)
    }
}

fn convert(Record { txid, value, previous }: Record, migrate: Migrate) -> Result<Record> {
    let convert = |Entry { json, due }| Ok::<_, Error>(Entry { json: migrate(&json)?, due });
    Ok(Record {
        txid,
        value: value.map(convert).transpose()?,
        previous: previous.map(convert).transpose()?,
    })
}

fn scan(
    store: &mut dyn Store,
    table: &str,
    timers_only: bool,
    mut take: impl FnMut(&mut dyn Store, Records) -> Result<()>,
) -> Result<()> {
    let mut cursor = None;
    loop {
        let page = store.scan(table, cursor.as_deref(), timers_only)?;
        take(store, page.records)?;
        let Some(next) = page.next else { return Ok(()) };
        cursor = Some(next);
    }
}

/// The keys and values of a small table, in order.
fn values(store: &mut dyn Store, table: &str) -> Result<Vec<(String, String)>> {
    let mut values = Vec::new();
    scan(store, table, false, |_, page| {
        values.extend(page.into_iter().filter_map(|(key, record)| Some((key, record.value?.json))));
        Ok(())
    })?;
    values.sort_unstable();
    Ok(values)
}

fn clear(store: &mut dyn Store, table: &str) -> Result<()> {
    scan(store, table, false, |store, page| {
        let records: Vec<_> = page.into_iter().map(|(key, _)| (key, None)).collect();
        if records.is_empty() {
            Ok(())
        } else {
            store.write(&[Changes { table: table.into(), records }], None)
        }
    })
}
