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
    /// The round that has made the key, if there is no note of that.
    pub born: u64,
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

    /// Each key that the rounds from `txid` on have touched, with what it held before them.
    pub fn take_back(&mut self, txid: u64) -> Vec<(SortKey, Option<Entry>)> {
        let (mut seen, mut before) = (HashSet::new(), Vec::new());
        while let Some(Note { born, key, entry, entries, .. }) = self.notes.pop_front() {
            if seen.insert(key.clone()) {
                self.apply(if born < txid { entries } else { Vec::new() });
                before.push((key, entry.filter(|_| born < txid)));
            }
        }
        before
    }
}
