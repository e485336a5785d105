//! A table's cells as records: for a commit, and for taking rounds back.

use std::mem;

use super::{
    Backing, Entries, Table,
    cell::Cell,
    undo::{EntryChanges, Note},
};
use crate::api::{
    Entry, Record, Result, Time, Timers,
    entries::{self, Layout},
    reserve_huge,
};
use crate::state::life::Life;

/// How many cells ahead of their use they are fetched from memory.
const AHEAD: usize = 8;

type Records = Vec<(String, Option<Record>)>;

impl Table {
    pub(super) fn entry(&self, at: usize) -> Result<Option<Entry>> {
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
        let (entry, changed) = entries::split(&mut layout, self.inline, &|| self.entry(at));
        self.cells[at].replace_layout(layout);
        let key =
            if changed.is_empty() { String::new() } else { self.keys.text(&self.cells[at].key)? };
        Ok((
            entry?,
            changed.into_iter().map(|(at, json)| (entries::entry_key(&key, at), json)).collect(),
        ))
    }

    pub(super) fn fill(&mut self, at: usize, json: Option<&str>, due: Option<i64>) -> Result<()> {
        let unwrapped = json.map(|json| Life::unwrap(json, due)).transpose()?;
        self.cells[at].set_life(unwrapped.and_then(|(life, ..)| life));
        let (timers, value) =
            unwrapped.map(|(_, json, due)| Timers::unwrap(json, due)).transpose()?.unzip();
        self.cells[at].timers = timers.unwrap_or_default();
        self.values.set(at, value).map_err(|error| self.blame_cell(at, error))
    }

    /// The inverse of `split`.
    pub(super) fn join(
        &mut self,
        at: usize,
        entry: Option<&Entry>,
        entries: Entries<'_>,
    ) -> Result<()> {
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
    pub(super) fn note(&mut self, at: usize) -> Result<()> {
        let ((entry, entries), key) = (self.split(at)?, self.cells[at].key.clone());
        let cell = &mut self.cells[at];
        let born = if mem::take(&mut cell.is_new) { cell.txid } else { 0 };
        self.undo.notes.push_back(Note { round: self.open, born, key, entry, entries });
        cell.txid = self.open;
        Ok(())
    }

    /// The records that round `txid` writes: of keys, and of entries. One of a key without a value is
    /// a removal. Without a store, only the `last` round has any.
    pub fn take_changes(&mut self, txid: u64, last: bool) -> Result<[Records; 2]> {
        self.open = txid + 1;
        let (mut keys, mut entries) = (Vec::new(), Vec::new());
        reserve_huge(&mut keys, self.dirty.len().min(self.index.len()));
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
