//! Exactly once without a store: what keys held before the rounds that have not committed.
//!
//! A key is noted as it would be stored, so a large collection costs only its changes. For that, the
//! entries of collections have a copy here.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::api::{Entry, SortKey};

/// The keys of entries, with their JSON or `None` to delete them.
pub type EntryChanges = Vec<(String, Option<String>)>;

pub struct Note {
    pub round: u64,
    pub key: SortKey,
    pub entry: Option<Entry>,
    /// Since the key's note before.
    pub entries: EntryChanges,
}

#[derive(Default)]
pub struct Undo {
    pub notes: VecDeque<Note>,
    pub entries: HashMap<String, String>,
}

impl Undo {
    fn apply(&mut self, changes: EntryChanges) {
        for (key, json) in changes {
            match json {
                Some(json) => self.entries.insert(key, json),
                None => self.entries.remove(&key),
            };
        }
    }

    pub fn committed(&mut self, txid: u64) {
        while let Some(note) = self.notes.pop_front_if(|note| note.round <= txid) {
            self.apply(note.entries);
        }
    }

    /// Each key that uncommitted rounds have touched, with what it held before them.
    pub fn take_back(&mut self) -> Vec<(SortKey, Option<Entry>)> {
        let (mut seen, mut before) = (HashSet::new(), Vec::new());
        while let Some(Note { key, entry, entries, .. }) = self.notes.pop_front() {
            if seen.insert(key.clone()) {
                self.apply(entries);
                before.push((key, entry));
            }
        }
        before
    }
}
