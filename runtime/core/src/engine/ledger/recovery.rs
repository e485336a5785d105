//! From what a store holds to the start of an attempt. Every step may be cut short and made again.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    head::{Head, ways_on},
    tables::{OUTBOX, clear, join, scan, shown, values, write},
    torn::{Atomic, Undo},
};
use crate::api::{Entry, Error, Kind, Record, Result, Semantics, Time, Timers, loss::lost, micros};
use crate::engine::protocol::{
    EMITS, ENTRIES, Expected, FIRINGS, NEWS, Node, NodeStart, OutboxKey, Plan, Prepared, SHARED,
    StateRole, WAITING, lasting_table, side_table, table_name,
};
use crate::state::life::Life;

/// Sinks' batches that are committed and not yet published.
pub type Outbox = BTreeMap<OutboxKey, Arc<String>>;

/// What the person who runs a topology says of its store.
#[derive(Clone, Default)]
pub struct Terms {
    /// For messages. It has no password.
    pub location: String,
    /// Differs between any two builds of the program.
    pub build: String,
    /// The names of the risks that are accepted.
    pub accepted: Vec<String>,
    /// When the run starts.
    pub now: Time,
}

pub struct Recovery<'a> {
    pub store: &'a mut Atomic,
    pub plan: &'a Plan,
    pub terms: &'a Terms,
    pub head: &'a mut Head,
    /// Whether the store may have records.
    pub written: bool,
    pub outbox: &'a mut Outbox,
}

impl Recovery<'_> {
    /// The first txid, and what each node starts from.
    pub fn start(&mut self) -> Result<(u64, Vec<NodeStart>)> {
        let exact = self.plan.semantics == Semantics::ExactlyOnce;
        let (intent, store) = (self.store.doubt.as_ref(), self.store.store.as_mut());
        let txid = match intent {
            Some(intent) => intent.txid + u64::from(!(exact && intent.exact)),
            None => self.head.txid + 1,
        };
        let mut nodes = Vec::new();
        for (index, node) in self.plan.nodes.iter().enumerate() {
            let name = node.stored_name();
            let ((newest, heard), tears) = (self.head.times(name), !store.is_atomic());
            let outbox = self.outbox.iter().filter(|(key, _)| key.node == index);
            let replayed = intent.filter(|it| it.txid == txid).and_then(|it| it.spans.get(name));
            let state = node.state().and(self.head.states.get(name));
            let mut side = |table: String| match state.is_some() && self.written {
                true => values(store, &table),
                false => Ok(Vec::new()),
            };
            let expected = |mark: &Option<String>| Expected {
                store: self.terms.location.clone(),
                mark: mark.clone(),
            };
            nodes.push(NodeStart {
                positions: self.head.spouts.get(name).cloned().unwrap_or_default(),
                replays: replayed.map(|spans| (txid, spans.clone())).into_iter().collect(),
                load: None,
                newest,
                heard,
                closed: state.and_then(|state| state.closed).map(Time::from_micros),
                delays: state.map(|it| it.delays()).unwrap_or_default(),
                has_records: self.written,
                tears,
                waiting: side(lasting_table(&node.table(), WAITING))?,
                news: side(lasting_table(&node.table(), NEWS))?,
                shared: side(lasting_table(&node.table(), SHARED))?,
                emits: side(side_table(&node.table(), EMITS))?,
                firings: side(side_table(&node.table(), FIRINGS))?,
                outbox: outbox.map(|(&key, json)| Prepared { key, json: json.clone() }).collect(),
                expected: self.head.sinks.get(name).map(expected),
            });
        }
        Ok((txid, nodes))
    }

    pub fn recover(&mut self) -> Result<()> {
        let states = self.plan.nodes.iter().filter_map(|node| Some((node, node.state()?)));
        if !self.written {
            return states.clone().try_for_each(|(node, state)| self.check_empty(node, state));
        }
        // Taking a torn batch back loses nothing, and until then its values may lack their entries.
        self.store.roll_back(|table| match self.head.kind_of(table) {
            _ if table == OUTBOX => Undo::Delete,
            Some(Kind::Opaque) => Undo::Restore,
            _ => Undo::Keep,
        })?;
        self.head.litter.iter().try_for_each(|table| clear(self.store.store.as_mut(), table))?;
        self.head.litter.clear();
        self.read_outbox()?;
        states.clone().try_for_each(|(node, state)| self.check_type(node, state))?;
        states.clone().try_for_each(|(node, state)| self.migrate(node, state))?;
        states.clone().try_for_each(|(node, _)| self.find_delay(node))?;
        (0..self.plan.nodes.len()).try_for_each(|node| self.reset_expiries(node))
    }

    /// Follows a change of `#[expire]`. A key whose last tuple is not known counts from now.
    fn reset_expiries(&mut self, index: usize) -> Result<()> {
        let node = &self.plan.nodes[index];
        let (name, table, expire) = (node.stored_name(), node.table(), node.spec.expire);
        if node.state().is_none() || self.head.states[name].expire == expire.map(micros) {
            return Ok(());
        }
        let origins = self.plan.upstream(index, |edge| edge.carries_event_time).into_iter();
        let fronts = origins.flat_map(|it| self.head.times(self.plan.nodes[it].stored_name()).0);
        let reached = fronts.map(|(_, front)| front.likely_newest(self.terms.now)).max();
        let now = reached.filter(|it| *it > Time::MIN).unwrap_or(self.terms.now);
        self.note_expire(name, Some(0))?;
        scan(self.store.store.as_mut(), &table, &mut |store, page| {
            let records = page.into_iter().map(|(key, record)| {
                let reset = |Entry { json, due }| {
                    let (life, json, due) = Life::unwrap(&json, due)?;
                    let life = Life::new(life.map_or(now, |life| life.last), expire);
                    Life::wrap(expire.and(Some(life)), Entry { json: json.into(), due })
                };
                let value = record.value.map(reset).transpose()?;
                Ok((
                    key,
                    Some(Record {
                        value,
                        previous: record.previous.map(reset).transpose()?,
                        ..record
                    }),
                ))
            });
            write(store, &table, records.collect::<Result<_>>()?)
        })?;
        self.note_expire(name, expire.map(micros))
    }

    fn note_expire(&mut self, state: &str, expire: Option<i64>) -> Result<()> {
        let mut head = self.head.clone();
        head.states.entry(state.into()).and_modify(|state| state.expire = expire);
        self.store.write_head(head.to_json()?)?;
        *self.head = head;
        Ok(())
    }

    /// Format 1 does not say what its tuples have asked for, so it is taken to be enough for all its timers.
    fn find_delay(&mut self, node: &Node) -> Result<()> {
        let newest = self.head.least_newest().unwrap_or(i64::MAX);
        let state = self.head.states.get_mut(node.stored_name());
        let Some(state) = state.filter(|it| it.delays.is_none() && node.has_timers()) else {
            return Ok(());
        };
        let mut last = newest;
        scan(self.store.store.as_mut(), &node.table(), &mut |_, page| {
            last = page.iter().filter_map(|(_, it)| it.value.as_ref()?.due).fold(last, i64::max);
            Ok(())
        })?;
        state.delays = Some([last.saturating_sub(newest); 2]);
        Ok(())
    }

    fn note_reader(&mut self, node: &Node, state: &StateRole) {
        let stored = self.head.states.get_mut(node.stored_name());
        stored.into_iter().for_each(|it| it.read_by = Some(state.value.reader(&self.terms.build)));
    }

    fn check_empty(&mut self, node: &Node, state: &StateRole) -> Result<()> {
        self.note_reader(node, state);
        scan(self.store.store.as_mut(), &node.table(), &mut |_, page| match page.is_empty() {
            true => Ok(()),
            false => Err(Error::permanent(format_args!(
                "the store has records of `{}`, but no head that says what they count; restore it \
                 from a backup, or start on an empty one",
                node.stored_name()
            ))),
        })
    }

    /// Refuses a type that would drop or misread a stored value. It reads all of them, unless the
    /// same type has done so before.
    fn check_type(&mut self, node: &Node, state: &StateRole) -> Result<()> {
        let (name, table, stored) =
            (node.stored_name(), node.table(), &self.head.states[node.stored_name()]);
        if stored.version < node.version()
            || stored.read_by == Some(state.value.reader(&self.terms.build))
        {
            return Ok(());
        }
        scan(self.store.store.as_mut(), &table, &mut |store, page| {
            for (key, Entry { json, .. }) in shown(store, &table, page)? {
                let harm =
                    match (state.value.rewrite)(&json).and_then(|kept| Ok(lost(&json, &kept)?)) {
                        Ok(None) => continue,
                        Ok(Some((path, text))) if path.is_empty() => {
                            format!("it would not keep {text:.60}")
                        }
                        Ok(Some((path, text))) => {
                            format!("it would not keep {text:.60} in the field `{path}`")
                        }
                        Err(error) => error.to_string(),
                    };
                return Err(Error::permanent(format_args!(
                    "the type of the state `{name}` has changed: for the key {key:.60}, {harm}; {}",
                    ways_on(name, node.version())
                )));
            }
            Ok(())
        })?;
        self.note_reader(node, state);
        Ok(())
    }

    fn read_outbox(&mut self) -> Result<()> {
        for (key, json) in values(self.store.store.as_mut(), OUTBOX)? {
            let mut words = key.splitn(3, ' ');
            let mut number = || words.next()?.parse::<u64>().ok();
            let (numbers, sink) = (number().zip(number()), words.next().unwrap_or(&key));
            let node = self.plan.nodes.iter().position(|n| n.is_sink() && n.stored_name() == sink);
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
    fn migrate(&mut self, node: &Node, state: &StateRole) -> Result<()> {
        let (name, version) = (node.stored_name(), node.version());
        let Some(migrate) = node.spec.stored.and_then(|stored| stored.migrate) else {
            return Ok(());
        };
        let (old, new) = (table_name(name, version - 1), node.table());
        if self.head.states[name].version < version {
            let store = self.store.store.as_mut();
            for side in [EMITS, FIRINGS] {
                if !values(store, &side_table(&old, side))?.is_empty() {
                    return Err(Error::permanent(format_args!(
                        "the state `{name}` has output that is not yet acked; run the earlier \
                         program once more, and stop it with Ctrl-C, before you migrate"
                    )));
                }
            }
            // Those of a window wait as values of its aggregate.
            if node.spec.window.is_some()
                && !values(store, &lasting_table(&old, WAITING))?.is_empty()
            {
                return Err(Error::permanent(format_args!(
                    "the state `{name}` has tuples that wait for their turn; run the earlier \
                     program once more with `--finish`, before you migrate"
                )));
            }
            clear(store, &new)?;
            scan(store, &old, &mut |store, mut page| {
                join(store, &old, &mut page)?;
                let records = page.into_iter().map(|(key, Record { txid, value, .. })| {
                    let convert = |Entry { json, due }| {
                        let (life, json, due) = Life::unwrap(&json, due)?;
                        let (timers, value) = Timers::unwrap(json, due)?;
                        Life::wrap(life, Entry { json: timers.wrap(migrate(value)?)?, due })
                    };
                    let context = format!("cannot migrate the key {key} of `{name}`");
                    let value = value.map(convert).transpose().map_err(|it| it.context(context))?;
                    Ok((key, Some(Record { txid, value, previous: None })))
                });
                write(store, &new, records.collect::<Result<_>>()?)
            })?;
            self.note_reader(node, state);
            let mut head = self.head.clone();
            head.states.entry(name.into()).and_modify(|state| state.version = version);
            self.store.write_head(head.to_json()?)?;
            *self.head = head;
        }
        [side_table(&old, ENTRIES), old]
            .iter()
            .try_for_each(|it| clear(self.store.store.as_mut(), it))
    }
}
