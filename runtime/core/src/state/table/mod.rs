//! One task's share of a state. Keys are bytes and values lie behind a trait, so that it is compiled
//! once for all states.
//!
//! With a store it is a cache. A changed key stays until its round has committed, so a key that is
//! absent can always be read from the store. A key that comes and goes between two commits never
//! reaches the store.

mod agenda;
mod cell;
mod evicted;
mod queue;
mod undo;

use std::{any::Any, collections::VecDeque, hash::BuildHasher, mem};

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use serde::{Serialize, de::DeserializeOwned};
use smallvec::SmallVec;

use self::{
    cell::Cell,
    evicted::Evicted,
    queue::Queue,
    undo::{EntryChanges, Note, Undo},
};
use super::{life::Life, totals::WARMED};
use crate::api::{
    Entry, Error, KeyCodec, Kind, Record, Result, Slot, SortKey, Time, Timers, decode, encode,
    entries::{self, Layout},
    prefetch,
};

const LARGE: usize = 1 << 12;

/// How many cells ahead of their use they are fetched from memory.
const AHEAD: usize = 8;

type Records = Vec<(String, Option<Record>)>;
type Entries<'a> = &'a mut dyn Iterator<Item = Option<String>>;

/// The values of a table's cells.
pub trait Values: Any {
    fn has(&self, at: usize) -> bool;
    fn prefetch(&self, at: usize);
    /// Whether they own no memory, and so hold no collection.
    fn are_flat(&self) -> bool;
    fn json(&self, at: usize) -> Result<Option<String>>;
    /// `at` may be one past the end.
    fn set(&mut self, at: usize, json: Option<&str>) -> Result<()>;
}

impl<V: Serialize + DeserializeOwned + 'static> Values for Vec<Option<V>> {
    fn has(&self, at: usize) -> bool {
        self[at].is_some()
    }

    fn prefetch(&self, at: usize) {
        prefetch(&self[at]);
    }

    fn are_flat(&self) -> bool {
        !mem::needs_drop::<V>()
    }

    fn json(&self, at: usize) -> Result<Option<String>> {
        self[at].as_ref().map(encode).transpose()
    }

    fn set(&mut self, at: usize, json: Option<&str>) -> Result<()> {
        if at == self.len() {
            self.push(None);
        }
        self[at] = json.map(decode).transpose()?;
        Ok(())
    }
}

/// Where the committed values are.
#[derive(Clone, Copy, PartialEq)]
pub enum Backing {
    Store {
        cache: usize,
        has_records: bool,
        /// Only after a torn commit is a record's `previous` read.
        tears: bool,
    },
    /// In the table alone. With `undoes`, it can take uncommitted rounds back.
    None { undoes: bool },
}

pub struct Table {
    cells: Vec<Cell>,
    values: Box<dyn Values>,
    /// Each key's cell, and its hash.
    index: HashTable<(u32, u32)>,
    free: Vec<u32>,
    hasher: FixedState,
    pub keys: KeyCodec,
    pub queue: Queue,
    /// The latest time that a slot has set a timer for, since this was last reset.
    pub asked: Time,
    kind: Kind,
    backing: Backing,
    /// The most entries of a collection that is stored within its key's record.
    inline: usize,
    visit: Option<Visit>,
    /// Whether the store has no key that the cache lacks.
    complete: bool,
    /// Unless the store had records at the start.
    evicted: Option<Evicted>,
    evicts_at: usize,
    /// The last round that has committed, and the first whose changes are not yet taken.
    committed: u64,
    open: u64,
    /// Cells that have changed since then, of which some may be gone again.
    dirty: Vec<u32>,
    /// Cells whose values these rounds removed.
    removed: VecDeque<(u64, u32)>,
    undo: Undo,
}

/// The cell that logic is at.
struct Visit {
    at: usize,
    changed: bool,
    has_fired: bool,
    due_before: Option<Time>,
}

/// The index keeps half a hash, and hashbrown reads both ends of one.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Table {
    /// `txid` is the first round.
    pub fn new(
        (keys, values, kind): (KeyCodec, Box<dyn Values>, Kind),
        (backing, inline): (Backing, usize),
        txid: u64,
        seed: u64,
    ) -> Self {
        let has_records = matches!(backing, Backing::Store { has_records: true, .. });
        Self {
            cells: Vec::new(),
            values,
            index: HashTable::new(),
            free: Vec::new(),
            hasher: FixedState::with_seed(seed),
            keys,
            queue: Queue { unread: has_records.then_some((Time::MIN, None)), ..Queue::default() },
            asked: Time::MIN,
            kind,
            backing,
            inline,
            visit: None,
            complete: !has_records,
            evicted: match backing {
                Backing::Store { cache, has_records: false, .. } => Some(Evicted::new(cache)),
                _ => None,
            },
            evicts_at: 0,
            committed: txid - 1,
            open: txid,
            dirty: Vec::new(),
            removed: VecDeque::new(),
            undo: Undo::default(),
        }
    }

    fn cache(&self) -> usize {
        if let Backing::Store { cache, .. } = self.backing { cache } else { usize::MAX }
    }

    fn keeps_previous(&self) -> bool {
        self.kind == Kind::Opaque && matches!(self.backing, Backing::Store { tears: true, .. })
    }

    /// Whether it is unlikely to be in the processor's cache.
    pub fn is_large(&self) -> bool {
        self.index.len() > LARGE
    }

    #[inline]
    pub fn hash(&self, key: &[u8]) -> u32 {
        self.hasher.hash_one(key) as u32
    }

    /// Starts to load the keys with these hashes, so that their cache misses overlap.
    pub fn warm(&self, hashes: SmallVec<[u32; WARMED]>) {
        let entries = hashes.iter().filter_map(|&hash| self.index.iter_hash(widen(hash)).next());
        let entries = SmallVec::<[_; WARMED]>::from_iter(entries.inspect(|entry| prefetch(*entry)));
        entries.into_iter().for_each(|&(at, _)| self.prefetch(at as usize));
    }

    fn prefetch(&self, at: usize) {
        prefetch(&self.cells[at]);
        self.values.prefetch(at);
    }

    fn find(&self, key: &[u8]) -> Result<usize, u32> {
        let hash = self.hash(key);
        let is_it = |&(at, its): &(u32, u32)| its == hash && *self.cells[at as usize].key == *key;
        self.index.find(widen(hash), is_it).map(|&(at, _)| at as usize).ok_or(hash)
    }

    fn find_or_add(&mut self, key: &[u8]) -> Result<usize> {
        self.find(key).or_else(|hash| {
            let at = self.free.pop().map_or(self.cells.len(), |at| at as usize);
            if at == self.cells.len() {
                self.cells.push(Cell::default());
                self.values.set(at, None)?;
            }
            (self.cells[at].key, self.cells[at].in_use) = (SortKey::from_slice(key), true);
            self.index.insert_unique(widen(hash), (at as u32, hash), |&(_, hash)| widen(hash));
            Ok(at)
        })
    }

    fn forget(&mut self, at: usize) -> Result<()> {
        let hash = self.hasher.hash_one(&*mem::take(&mut self.cells[at]).key) as u32;
        if let Ok(entry) = self.index.find_entry(widen(hash), |entry| entry.0 as usize == at) {
            entry.remove();
        }
        self.free.push(at as u32);
        self.values.set(at, None)
    }

    fn is_pinned(&self, at: usize) -> bool {
        self.cells[at].dirty || self.cells[at].txid > self.committed
    }

    /// Whether it has no value, and the store is without it as well.
    fn is_gone(&self, at: usize) -> bool {
        let Cell { in_use, stored, .. } = self.cells[at];
        in_use && !self.values.has(at) && !(stored && self.is_pinned(at))
    }

    /// Names the key of the visit in an error.
    pub fn blame(&self, error: Error) -> Error {
        self.visit.as_ref().map_or(error.clone(), |visit| self.blame_cell(visit.at, error))
    }

    fn blame_cell(&self, at: usize, error: Error) -> Error {
        match self.keys.text(&self.cells[at].key) {
            Ok(key) if !error.is_verdict() => error.context(format_args!("the key {key}")),
            _ => error,
        }
    }

    fn entry(&self, at: usize) -> Result<Option<Entry>> {
        let (timers, life) = (&self.cells[at].timers, self.cells[at].life());
        let due = timers.first().map(Time::as_micros);
        let json = self.values.json(at).map_err(|error| self.blame_cell(at, error))?;
        json.map(|json| Life::wrap(life, Entry { json: timers.wrap(json)?, due })).transpose()
    }

    /// A cell as it is stored, and those of its entries that have changed since the last call.
    fn split(&mut self, at: usize) -> Result<(Option<Entry>, EntryChanges)> {
        if self.values.are_flat()
            && !matches!(self.cells[at].timers, Timers::Many(_))
            && !self.cells[at].has_layout()
        {
            return Ok((self.entry(at)?, Vec::new()));
        }
        let mut layout = self.cells[at].replace_layout(Layout::default());
        let (entry, changed) = entries::split(&mut layout, self.inline, || self.entry(at));
        self.cells[at].replace_layout(layout);
        let key =
            if changed.is_empty() { String::new() } else { self.keys.text(&self.cells[at].key)? };
        Ok((
            entry?,
            changed.into_iter().map(|(at, json)| (entries::entry_key(&key, at), json)).collect(),
        ))
    }

    fn fill(&mut self, at: usize, json: Option<&str>, due: Option<i64>) -> Result<()> {
        let unwrapped = json.map(|json| Life::unwrap(json, due)).transpose()?;
        self.cells[at].set_life(unwrapped.and_then(|(life, ..)| life));
        let (timers, value) =
            unwrapped.map(|(_, json, due)| Timers::unwrap(json, due)).transpose()?.unzip();
        self.cells[at].timers = timers.unwrap_or_default();
        self.values.set(at, value).map_err(|error| self.blame_cell(at, error))
    }

    /// The inverse of `split`.
    fn join(&mut self, at: usize, entry: Option<&Entry>, entries: Entries<'_>) -> Result<()> {
        let mut layout = Vec::new();
        let json =
            entry.map(|it| entries::join(&it.json, entries, Some(&mut layout))).transpose()?;
        self.cells[at].replace_layout(layout.into());
        self.fill(at, json.as_deref(), entry.and_then(|entry| entry.due))?;
        let cell = &self.cells[at];
        self.queue.known.extend(cell.due().map(|due| (due, cell.key.clone())));
        Ok(())
    }

    /// Notes what a cell holds, for an abort to go back to.
    fn note(&mut self, at: usize) -> Result<()> {
        let ((entry, entries), key) = (self.split(at)?, self.cells[at].key.clone());
        let cell = &mut self.cells[at];
        let born = if mem::take(&mut cell.is_new) { cell.txid } else { 0 };
        self.undo.notes.push_back(Note { round: self.open, born, key, entry, entries });
        cell.txid = self.open;
        Ok(())
    }

    /// Whether the cache is full, and half of it waits for a commit.
    pub fn is_crowded(&self) -> bool {
        self.index.len() > self.cache() && self.dirty.len() > self.cache() / 2
    }

    /// Whether it holds twice its cache, and a commit that is under way will free some of that.
    pub fn is_overfull(&self) -> bool {
        self.index.len() / 2 > self.cache() && self.committed + 1 < self.open
    }

    /// Drops every other key that the store has, if the cache is full. Timers are soon due up to `goal`.
    pub fn make_room(&mut self, goal: Time) -> Result<()> {
        if self.index.len() > self.evicts_at.max(self.cache()) {
            let used = Vec::from_iter(self.index.iter().step_by(2).map(|entry| entry.0 as usize));
            for at in used {
                if !self.is_pinned(at) {
                    self.evicted
                        .iter_mut()
                        .for_each(|it| it.add(self.hasher.hash_one(&*self.cells[at].key)));
                    self.forget(at)?;
                }
            }
            (self.complete, self.evicts_at) = (false, self.index.len() + self.cache() / 4);
            let mut queue = mem::take(&mut self.queue);
            queue.trim(self.cache(), goal, |key| self.find(key).is_ok());
            self.queue = queue;
        }
        Ok(())
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Whether the key must be [loaded](Self::load) before it is entered.
    pub fn lacks(&self, key: &[u8]) -> bool {
        !self.complete
            && self.evicted.as_ref().is_none_or(|it| it.may_have(self.hasher.hash_one(key)))
            && self.find(key).is_err()
    }

    /// Takes as many `entries` as the record refers to.
    pub fn load(
        &mut self,
        key: &[u8],
        record: Option<Record>,
        entries: Entries<'_>,
        txid: u64,
    ) -> Result<()> {
        let (at, stored) = (self.find_or_add(key)?, record.is_some());
        let base = self.kind.base(record, txid)?;
        self.join(at, base.entry.as_ref(), entries)?;
        let before = base.entry.filter(|_| self.keeps_previous());
        let cell = &mut self.cells[at];
        cell.replace_before(before);
        (cell.stored, cell.applied) = (stored, base.applied);
        cell.txid = if base.applied { txid } else { 0 };
        Ok(())
    }

    /// Starts a visit of a key, unless the store already holds round `txid` of it.
    pub fn enter(&mut self, key: &[u8], txid: u64) -> Result<bool> {
        let at = self.find_or_add(key)?;
        if self.cells[at].applied && self.cells[at].txid == txid {
            return Ok(false);
        }
        if self.backing == (Backing::None { undoes: true }) && self.cells[at].txid < self.open {
            match self.values.has(at) {
                true => self.note(at)?,
                false => (self.cells[at].txid, self.cells[at].is_new) = (self.open, true),
            }
        }
        self.visit =
            Some(Visit { at, changed: false, has_fired: false, due_before: self.cells[at].due() });
        Ok(true)
    }

    /// The key of the visit, and its slot. No window that ends by `watermark` takes a tuple.
    #[inline]
    pub fn slot<V: 'static>(&mut self, time: Time, watermark: Time) -> (&[u8], Slot<'_, V>) {
        let Visit { at, changed, .. } = self.visit.as_mut().expect("a key was entered");
        let values: &mut dyn Any = self.values.as_mut();
        let values: &mut Vec<_> = values.downcast_mut().expect("a table holds its logic's values");
        let Cell { key, timers, .. } = &mut self.cells[*at];
        (
            key,
            Slot {
                value: &mut values[*at],
                timers,
                changed,
                asked: &mut self.asked,
                time,
                watermark,
            },
        )
    }

    fn at(&self) -> usize {
        self.visit.as_ref().expect("a key was entered").at
    }

    /// The timers of the key of the visit.
    pub(crate) fn timers(&self) -> &Timers {
        &self.cells[self.at()].timers
    }

    /// Its first timer, or its expiry.
    pub fn due(&self) -> Option<Time> {
        self.cells[self.at()].due()
    }

    pub fn life(&self) -> Option<Life> {
        self.cells[self.at()].life()
    }

    pub fn spare(&mut self) {
        let at = self.at();
        let life = self.life().map(|life| Life { is_spared: true, ..life });
        self.cells[at].set_life(life);
    }

    pub fn set_life(&mut self, life: Option<Life>) {
        let at = self.at();
        self.cells[at].set_life(life);
        self.visit.iter_mut().for_each(|visit| visit.changed = true);
    }

    /// The key of the visit, if its logic has changed it.
    pub fn changed_key(&self) -> Option<&SortKey> {
        self.visit.as_ref().filter(|visit| visit.changed).map(|visit| &self.cells[visit.at].key)
    }

    pub fn has_value(&self) -> bool {
        self.values.has(self.at())
    }

    /// Takes away all that it holds.
    pub fn remove(&mut self) -> Result<()> {
        self.visit.iter_mut().for_each(|visit| visit.changed = true);
        self.fill(self.at(), None, None)
    }

    /// Its timer has left the queue, so the one that it has at the end of the visit is to enter it.
    pub fn requeue(&mut self) {
        self.visit.iter_mut().for_each(|visit| (visit.due_before, visit.has_fired) = (None, true));
    }

    pub fn take_timer(&mut self, due: Time) {
        let at = self.at();
        self.cells[at].timers.remove(due);
        self.visit.iter_mut().for_each(|visit| visit.changed = true);
    }

    /// All that the key of the visit holds, unless a collection makes that too much.
    pub fn snapshot(&self) -> Option<Entry> {
        entries::snapshot(|| self.entry(self.at())).ok()?
    }

    /// Replaces it by a snapshot.
    pub fn replace(&mut self, Entry { json, due }: &Entry) -> Result<()> {
        self.fill(self.at(), Some(json), *due)
    }

    /// Ends the visit, if there is one. It is also called after a panic.
    pub fn leave(&mut self) -> Result<()> {
        let Some(Visit { at, changed, has_fired, due_before }) = self.visit.take() else {
            return Ok(());
        };
        let (cell, has_value) = (&mut self.cells[at], self.values.has(at));
        let stray_timer = if has_value { None } else { mem::take(&mut cell.timers).first() };
        if !has_value {
            cell.set_life(None);
        }
        if cell.due() != due_before {
            due_before.map(|due| self.queue.known.take(&(due, cell.key.clone())));
            match cell.due().map(|due| (due, cell.key.clone())) {
                // Only in a table that has all keys is no timer out of date, so that this one is new.
                Some(timer) if has_fired && self.complete => self.queue.known.follow_up(timer),
                timer => self.queue.known.extend(timer),
            }
        }
        if changed && !cell.dirty && matches!(self.backing, Backing::Store { .. }) {
            cell.dirty = true;
            self.dirty.push(at as u32);
        }
        if !has_value && self.complete && self.is_gone(at) {
            if self.cells[at].has_layout() {
                self.note(at)?;
            }
            self.forget(at)?;
        }
        stray_timer
            .map_or(Ok(()), |_| Err(Error::permanent("it set a timer on a key without a value")))
    }

    /// The records that round `txid` writes: of keys, and of entries. One of a key without a value is
    /// a removal. Without a store, only the `last` round has any.
    pub fn take_changes(&mut self, txid: u64, last: bool) -> Result<[Records; 2]> {
        self.open = txid + 1;
        let (mut keys, mut entries) =
            (Vec::with_capacity(self.dirty.len().min(self.index.len())), Vec::new());
        if last && matches!(self.backing, Backing::None { .. }) {
            for &(at, _) in &self.index {
                let record = self.kind.record(txid, self.entry(at as usize)?, None);
                keys.push((self.keys.text(&self.cells[at as usize].key)?, Some(record)));
            }
        }
        let keeps_previous = self.keeps_previous();
        // A store with an index writes them by key, and then finds them in that order in memory too.
        let mut dirty = Vec::from_iter(
            mem::take(&mut self.dirty)
                .into_iter()
                .map(|at| (self.cells[at as usize].key.lead(), at as usize)),
        );
        dirty.sort_unstable();
        for (nth, &(_, at)) in dirty.iter().enumerate() {
            dirty.get(nth + AHEAD).into_iter().for_each(|&(_, later)| self.prefetch(later));
            if self.cells[at].dirty && self.is_gone(at) {
                self.forget(at)?;
            } else if self.cells[at].dirty {
                let ((entry, changed), cell) = (self.split(at)?, &mut self.cells[at]);
                let after = entry.as_ref().filter(|_| keeps_previous);
                let before = cell.replace_before(after.cloned());
                (cell.txid, cell.dirty, cell.stored, cell.applied) = (txid, false, true, false);
                self.removed.extend(entry.is_none().then_some((txid, at as u32)));
                let record = self.kind.record(txid, entry, before);
                keys.push((self.keys.text(&cell.key)?, Some(record)));
                let record =
                    |json| Record { txid, value: Some(Entry { json, due: None }), previous: None };
                entries.extend(changed.into_iter().map(|(key, json)| (key, json.map(record))));
            }
        }
        Ok([keys, entries])
    }

    pub fn committed(&mut self, txid: u64) -> Result<()> {
        (self.committed, self.evicts_at) = (txid, 0);
        self.undo.committed(txid);
        while let Some((_, at)) = self.removed.pop_front_if(|(round, _)| *round <= txid) {
            if self.is_gone(at as usize) {
                self.forget(at as usize)?;
            }
        }
        Ok(())
    }

    /// Takes back what the rounds from `txid` on have done to a table without a store.
    pub fn undo_from(&mut self, txid: u64) -> Result<()> {
        self.committed(txid - 1)?;
        (self.visit, self.open) = (None, txid);
        for at in 0..self.cells.len() {
            if self.cells[at].is_new && self.cells[at].txid >= txid {
                self.forget(at)?;
            }
        }
        for (key, entry) in self.undo.take_back(txid) {
            let (at, text) = (self.find_or_add(&key)?, self.keys.text(&key)?);
            let keys = entry.iter().flat_map(|entry| entries::entry_keys(&text, &entry.json));
            let entries = Vec::from_iter(keys.map(|key| self.undo.entries.get(&key).cloned()));
            self.join(at, entry.as_ref(), &mut entries.into_iter())?;
            (self.cells[at].txid, self.cells[at].is_new) = (0, false);
            if entry.is_none() {
                self.forget(at)?;
            }
        }
        let timer = |cell: &Cell| Some((cell.due()?, cell.key.clone()));
        *self.queue.known.as_tree() = self.cells.iter().filter_map(timer).collect();
        Ok(())
    }
}
