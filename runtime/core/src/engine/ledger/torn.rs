//! Makes a store whose writes can tear look atomic.
//!
//! An atomic store takes a commit in one write. Any other takes an *intent* in its head first, then
//! the records, then the head. While an intent stands its records may be half written, so nothing is
//! shown. After a crash, the batch is taken back where the kind of state allows it, and replayed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tables::{KEYS_PER_READ, write};
use crate::api::{Changes, Error, Record, Result, Store};
use crate::engine::protocol::{EMITS, ENTRIES, Span, side_table};

/// A commit that has begun.
#[derive(Clone, Serialize, Deserialize)]
pub struct Intent {
    pub txid: u64,
    /// Whether the batch may be replayed under the same txid.
    pub exact: bool,
    /// By transactional spout: the batch's ranges.
    pub spans: BTreeMap<String, Vec<Span>>,
    /// By table: the keys that it writes.
    pub keys: BTreeMap<String, Vec<String>>,
    /// What it overwrites in the states whose entries it changes, or whose tuples wait. No kind of
    /// state could repair a value of which only some records are written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overwritten: Vec<Changes>,
}

/// What becomes of a record that a batch in doubt has written.
pub enum Undo {
    Keep,
    Restore,
    Delete,
}

/// The writes of a commit. After an error it goes on from the one that failed.
#[derive(Default)]
pub struct Writes {
    all: Vec<(Vec<Changes>, Option<String>)>,
    done: usize,
    /// On a store that tears, until it is written: the head that stands, and the intent to add to it.
    intent: Option<(Value, Intent)>,
    whole: Vec<String>,
}

pub struct Atomic {
    pub store: Box<dyn Store>,
    /// The intent that an earlier run left, until a commit replaces it.
    pub doubt: Option<Intent>,
    /// Whether the store may hold part of a batch.
    torn: bool,
}

fn with_intent(mut head: Value, intent: Option<&Intent>) -> Result<Option<String>> {
    if let Some(intent) = intent {
        head["intent"] = serde_json::to_value(intent)?;
    }
    Ok(Some(head.to_string()))
}

impl Atomic {
    /// `head` is what the store has.
    pub fn new(store: Box<dyn Store>, head: Option<&Value>) -> serde_json::Result<Self> {
        let doubt =
            head.and_then(|head| head.get("intent")).map(Intent::deserialize).transpose()?;
        Ok(Self { store, torn: doubt.is_some(), doubt })
    }

    /// Errs unless all that the store shows is committed.
    pub fn check_whole(&self) -> Result<()> {
        match self.torn {
            true => {
                Err(Error::unavailable("a batch is half written; ask again once it has committed"))
            }
            false => Ok(()),
        }
    }

    /// Plans a commit. A record without a value marks a removal. The `whole` tables are taken back as
    /// they were, whatever their kind. `before` gives the head that
    /// stands, and the intent without its keys.
    pub fn plan(
        &self,
        (mut changes, whole): (Vec<Changes>, Vec<String>),
        head: Value,
        before: impl FnOnce() -> Result<(Value, Intent)>,
    ) -> Result<Writes> {
        let (head, is_removal) = (Some(head.to_string()), |it: &Record| it.value.is_none());
        if self.store.is_atomic() || changes.is_empty() {
            let records = changes.iter_mut().flat_map(|changes| &mut changes.records);
            records.for_each(|(_, record)| drop(record.take_if(|record| is_removal(record))));
            return Ok(Writes { all: vec![(changes, head)], ..Writes::default() });
        }
        let ((before, mut intent), mut sweep) = (before()?, Vec::new());
        for Changes { table, records } in &changes {
            intent.keys.insert(table.clone(), records.iter().map(|(key, _)| key.clone()).collect());
            // The marks of removals are needed only while their batch is in doubt.
            let removed = records.iter().filter(|(_, it)| it.as_ref().is_some_and(is_removal));
            let records = Vec::from_iter(removed.map(|(key, _)| (key.clone(), None)));
            sweep.extend((!records.is_empty()).then(|| Changes { table: table.clone(), records }));
        }
        // What a state has emitted must be there before the state has forgotten it.
        let (output, states) =
            changes.into_iter().partition(|it| it.table.ends_with(&side_table("", EMITS)));
        let mut all = vec![(output, None), (states, head), (sweep, None)];
        all.retain(|(changes, head)| !changes.is_empty() || head.is_some());
        Ok(Writes { all, done: 0, intent: Some((before, intent)), whole })
    }

    pub fn write(&mut self, writes: &mut Writes) -> Result<()> {
        if let Some((head, intent)) = &writes.intent {
            let intent = self.with_overwritten(intent.clone(), &writes.whole)?;
            self.torn = true;
            self.store.write(&[], with_intent(head.clone(), Some(&intent))?.as_deref())?;
            writes.intent = None;
        }
        while let Some((changes, head)) = writes.all.get(writes.done) {
            self.store.write(changes, head.as_deref())?;
            writes.done += 1;
        }
        (self.torn, self.doubt) = (false, None);
        Ok(())
    }

    fn with_overwritten(&mut self, mut intent: Intent, whole: &[String]) -> Result<Intent> {
        for table in Vec::from_iter(intent.keys.keys().cloned()) {
            let entries = intent.keys.remove_entry(&side_table(&table, ENTRIES));
            if entries.is_none() && !whole.contains(&table) {
                continue;
            }
            for (table, keys) in intent.keys.remove_entry(&table).into_iter().chain(entries) {
                for keys in keys.chunks(KEYS_PER_READ) {
                    let records = keys.iter().cloned().zip(self.store.get(&table, keys)?).collect();
                    intent.overwritten.push(Changes { table: table.clone(), records });
                }
            }
        }
        Ok(intent)
    }

    /// Replaces the head between two commits.
    pub fn write_head(&mut self, head: Value) -> Result<()> {
        self.store.write(&[], with_intent(head, self.doubt.as_ref())?.as_deref())
    }

    /// Undoes the batch in doubt as `undo` says of each table, since its replay may not touch the same
    /// keys. Records that stay are written again, in case the store had got only half way through one.
    pub fn roll_back(&mut self, undo: impl Fn(&str) -> Undo) -> Result<()> {
        let Some(Intent { txid, keys, overwritten, .. }) = &mut self.doubt else { return Ok(()) };
        for (table, keys) in keys.iter() {
            let undone = |record: Record| match undo(table) {
                Undo::Delete if record.txid == *txid => None,
                Undo::Restore if record.txid == *txid => {
                    Some(Record { txid: *txid - 1, value: Some(record.previous?), previous: None })
                }
                _ => Some(record),
            };
            for keys in keys.chunks(KEYS_PER_READ) {
                let stored = self.store.get(table, keys)?.into_iter().map(|it| it.and_then(undone));
                let records = keys.iter().cloned().zip(stored).collect();
                write(self.store.as_mut(), table, records)?;
            }
        }
        overwritten.chunks(1).try_for_each(|changes| self.store.write(changes, None))?;
        keys.clear();
        overwritten.clear();
        Ok(())
    }
}
