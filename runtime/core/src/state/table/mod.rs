//! One task's share of a state. Keys are bytes and values lie behind a trait, so that it is compiled
//! once for all states.
//!
//! With a store it is a cache. A changed key stays until its round has committed, so a key that is
//! absent can always be read from the store. A key that comes and goes between two commits never
//! reaches the store.

mod agenda;
mod cache;
mod cell;
mod crowd;
mod evicted;
mod queue;
mod records;
mod undo;

use std::{any::Any, collections::VecDeque, hash::BuildHasher, mem};

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use serde::{Serialize, de::DeserializeOwned};
use smallvec::SmallVec;

use self::{cell::Cell, evicted::Evicted, queue::Queue, undo::Undo};
use super::{life::Life, totals::WARMED};
use crate::api::{
    Entry, Error, KeyCodec, Kind, Result, Slot, SortKey, Time, Timers, decode, encode, entries,
    prefetch, reserve_huge,
};

const LARGE: usize = 1 << 12;

pub type Hashes = SmallVec<[u32; WARMED]>;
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
            reserve_huge(self, 1);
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
            queue: Queue::new(has_records),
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

    /// Starts to load the keys with these hashes, so that their cache misses overlap. It gives
    /// their values, most likely.
    pub fn warm<V: 'static>(&self, hashes: Hashes) -> SmallVec<[&Option<V>; WARMED]> {
        let entries = hashes.iter().filter_map(|&hash| self.index.iter_hash(widen(hash)).next());
        let entries = SmallVec::<[_; WARMED]>::from_iter(entries.inspect(|entry| prefetch(*entry)));
        let values: &dyn Any = self.values.as_ref();
        let values: &Vec<_> = values.downcast_ref().expect("a table holds its logic's values");
        let cells = entries.into_iter().map(|&(at, _)| at as usize);
        cells.inspect(|&at| self.prefetch(at)).map(|at| &values[at]).collect()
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
                reserve_huge(&mut self.cells, 1);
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
}
