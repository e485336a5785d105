//! One task's share of a state: a cache of the store, with the changes that are not yet in it.
//!
//! A changed key stays in the cache until its round has committed, so a key that is absent can
//! always be read from the store. Only `ensure` evicts a key that has a value. A key that comes and
//! goes between two commits never reaches the store.

use std::{
    collections::{BTreeSet, VecDeque},
    hash::BuildHasher,
    mem,
};

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, Result, Shape, Slot, Time,
    engine::{context::Context, job::Keeping, message::ToCoordinator},
    key::to_text,
    state::{
        codec::{decode, encode},
        rules::Kind,
    },
    store::{Entry, Record},
};

pub(super) struct Table<S: Shape, V> {
    cells: HashTable<Cell<S, V>>,
    hasher: FixedState,
    pub books: Books<S>,
    kind: Kind,
    /// Whether the store has no key that the cache lacks.
    complete: bool,
    /// The keys that the store was asked for.
    loading: Option<Vec<S::Owned>>,
    capacity: usize,
    evicts_at: usize,
    just_loaded: bool,
    committed: u64,
    /// Keys that were removed in these rounds.
    removed: VecDeque<(u64, S::Owned)>,
}

pub(super) struct Books<S: Shape> {
    pub timers: BTreeSet<(Time, S::Owned)>,
    /// The keys that have changed since the last commit, of which some may be gone again. `None`
    /// while the state lives in its tasks alone.
    dirty: Option<Vec<S::Owned>>,
}

struct Cell<S: Shape, V> {
    key: S::Owned,
    value: Option<V>,
    due: Option<Time>,
    /// For `Opaque`: what the round started from.
    before: Option<Box<Entry>>,
    /// The round that must commit before the cell may go.
    txid: u64,
    dirty: bool,
    /// Whether the store has a record of it, or will have after a commit under way.
    stored: bool,
    /// Whether the store already holds the effect of round `txid`.
    applied: bool,
}

/// Keeps the books on a cell, even if the logic panics.
struct Visit<'a, S: Shape, V> {
    cell: &'a mut Cell<S, V>,
    books: &'a mut Books<S>,
    changed: bool,
    due_before: Option<Time>,
}

impl<S: Shape, V> Drop for Visit<'_, S, V> {
    #[inline]
    fn drop(&mut self) {
        let cell = &mut *self.cell;
        if cell.value.is_none() {
            cell.due = None;
        }
        if cell.due != self.due_before {
            self.due_before.map(|due| self.books.timers.remove(&(due, cell.key.clone())));
            self.books.timers.extend(cell.due.map(|due| (due, cell.key.clone())));
        }
        if self.changed
            && !cell.dirty
            && let Some(dirty) = &mut self.books.dirty
        {
            cell.dirty = true;
            dirty.push(cell.key.clone());
        }
    }
}

impl<S: Shape, V> Cell<S, V> {
    fn empty(key: S::Owned) -> Self {
        let (value, due, before, dirty, stored, applied) = Default::default();
        Self { key, value, due, before, txid: 0, dirty, stored, applied }
    }

    fn is_pinned(&self, committed: u64) -> bool {
        self.dirty || self.txid > committed
    }

    /// Whether the store is without it as well.
    fn is_gone(&self, committed: u64) -> bool {
        self.value.is_none() && !(self.stored && self.is_pinned(committed))
    }
}

impl<S: Shape, V: Serialize + DeserializeOwned> Table<S, V> {
    pub fn new(kind: Kind, has_records: bool, cx: &mut Context) -> Self {
        let stored = cx.job.keeping != Keeping::InTasks;
        let capacity = if stored { cx.job.sizes.cache } else { usize::MAX };
        Self {
            cells: HashTable::new(),
            hasher: FixedState::with_seed(cx.rng.u64(..)),
            books: Books { timers: BTreeSet::new(), dirty: stored.then(Vec::new) },
            kind,
            complete: !has_records,
            loading: None,
            capacity,
            evicts_at: capacity,
            just_loaded: false,
            committed: cx.txid - 1,
            removed: VecDeque::new(),
        }
    }

    fn find(&self, key: &S::Owned) -> Option<&Cell<S, V>> {
        self.cells.find(self.hasher.hash_one(key), |cell| cell.key == *key)
    }

    /// Whether half the cache waits for a commit.
    pub fn is_crowded(&self) -> bool {
        self.books.dirty.as_ref().is_some_and(|dirty| dirty.len() > self.capacity / 2)
    }

    /// Whether these keys can be visited now. If not, the store has been asked for them.
    pub fn ensure<'a>(
        &mut self,
        keys: impl Iterator<Item = &'a S::Owned>,
        cx: &mut Context,
    ) -> Result<bool> {
        if self.loading.is_some() {
            return Ok(false);
        }
        if !mem::take(&mut self.just_loaded) && self.cells.len() > self.evicts_at {
            let mut spared = false;
            self.cells.retain(|cell| {
                spared = !spared;
                spared || cell.is_pinned(self.committed)
            });
            self.complete = false;
            self.evicts_at = self.capacity.max(self.cells.len() + self.capacity / 4);
        }
        if self.complete {
            return Ok(true);
        }
        let mut missing: Vec<_> = keys.filter(|key| self.find(key).is_none()).cloned().collect();
        if missing.is_empty() {
            return Ok(true);
        }
        missing.sort_unstable();
        missing.dedup();
        cx.tell(ToCoordinator::Load(missing.iter().map(to_text::<S>).collect::<Result<_>>()?));
        self.loading = Some(missing);
        Ok(false)
    }

    pub fn loaded(&mut self, records: Vec<Option<Record>>, txid: u64) -> Result<()> {
        for (key, record) in self.loading.take().into_iter().flatten().zip(records) {
            let mut cell = Cell { stored: record.is_some(), ..Cell::empty(key) };
            let base = self.kind.base(record, txid)?;
            if let Some(entry) = base.entry {
                cell.value = Some(decode(&entry.json)?);
                cell.due = entry.due.map(Time::from_micros);
                cell.before = (self.kind == Kind::Opaque).then(|| Box::new(entry));
            }
            if base.applied {
                (cell.applied, cell.txid) = (true, txid);
            }
            let hash = |cell: &Cell<S, V>| self.hasher.hash_one(&cell.key);
            self.cells.insert_unique(hash(&cell), cell, hash);
        }
        self.just_loaded = true;
        Ok(())
    }

    /// Gives `logic` the slot of an ensured key, unless the store already holds round `txid` of it.
    #[inline]
    pub fn visit(
        &mut self,
        key: S::Owned,
        (txid, time, horizon): (u64, Time, Time),
        logic: impl FnOnce(&S::Owned, &mut Slot<'_, V>) -> Result<()>,
    ) -> Result<()> {
        let (hash, rehash) =
            (self.hasher.hash_one(&key), |cell: &Cell<S, V>| self.hasher.hash_one(&cell.key));
        let mut entry = match self.cells.find_entry(hash, |cell| cell.key == key) {
            Ok(entry) => entry,
            Err(absent) => absent.into_table().insert_unique(hash, Cell::empty(key), rehash),
        };
        let cell = entry.get_mut();
        if cell.applied && cell.txid == txid {
            return Ok(());
        }
        let mut visit =
            Visit { due_before: cell.due, cell, books: &mut self.books, changed: false };
        let Cell { key, value, due, .. } = &mut *visit.cell;
        let mut result =
            logic(key, &mut Slot { value, due, changed: &mut visit.changed, time, horizon });
        if value.is_none() && due.is_some() {
            result = result.and(Err(Error::permanent("it set a timer on a key without a value")));
        }
        drop(visit);
        if self.complete && entry.get().is_gone(self.committed) {
            entry.remove();
        }
        result
    }

    /// The records that round `txid` writes. One without a value is a removal.
    pub fn take_changes(&mut self, txid: u64, last: bool) -> Result<Vec<(String, Option<Record>)>> {
        let kind = self.kind;
        let Some(dirty) = &mut self.books.dirty else {
            let cells = last.then(|| mem::take(&mut self.cells)).into_iter().flatten();
            return cells.map(|mut cell| record(&mut cell, kind, txid)).collect();
        };
        let mut records = Vec::with_capacity(dirty.len().min(self.cells.len()));
        for key in dirty.drain(..) {
            let hash = self.hasher.hash_one(&key);
            let is_it = |cell: &Cell<S, V>| cell.key == key && cell.dirty;
            let Ok(mut entry) = self.cells.find_entry(hash, is_it) else { continue };
            if entry.get().is_gone(self.committed) {
                entry.remove();
                continue;
            }
            records.push(record(entry.get_mut(), kind, txid)?);
            if entry.get().value.is_none() {
                self.removed.push_back((txid, key));
            }
        }
        Ok(records)
    }

    pub fn committed(&mut self, txid: u64) {
        (self.committed, self.evicts_at) = (txid, self.capacity);
        while let Some((_, key)) = self.removed.pop_front_if(|(round, _)| *round <= txid) {
            if let Ok(entry) = self.cells.find_entry(self.hasher.hash_one(&key), |c| c.key == key)
                && entry.get().is_gone(txid)
            {
                entry.remove();
            }
        }
    }
}

fn record<S: Shape, V: Serialize>(
    cell: &mut Cell<S, V>,
    kind: Kind,
    txid: u64,
) -> Result<(String, Option<Record>)> {
    let key = to_text::<S>(&cell.key)?;
    let json = cell.value.as_ref().map(encode).transpose();
    let json = json.map_err(|error| error.context(format_args!("the key {key}")))?;
    let entry = json.map(|json| Entry { json, due: cell.due.map(Time::as_micros) });
    let before = cell.before.take().map(|before| *before);
    if kind == Kind::Opaque {
        cell.before = entry.clone().map(Box::new);
    }
    (cell.txid, cell.dirty, cell.stored, cell.applied) = (txid, false, true, false);
    Ok((key, Some(kind.record(txid, entry, before))))
}
