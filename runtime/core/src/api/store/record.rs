//! What a store keeps.

use serde::{Deserialize, Serialize};

/// A value and its timer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The value, as JSON.
    pub json: String,
    /// When the key's earliest timer is due, in microseconds since the Unix epoch.
    pub due: Option<i64>,
}

/// What a state keeps for one key. A store returns it as it was given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The batch that wrote it, or 0 for a `NonTransactional` state. It fits an `i64`.
    pub txid: u64,
    /// The key's value. `None` marks a removal whose commit may not be complete.
    pub value: Option<Entry>,
    /// For an `Opaque` state, the value from before `txid`.
    pub previous: Option<Entry>,
}

impl Record {
    /// Whether its value has a `due`.
    pub fn has_timer(&self) -> bool {
        self.value.as_ref().is_some_and(|value| value.due.is_some())
    }

    /// The length of both values together.
    pub fn json_bytes(&self) -> usize {
        self.value.iter().chain(&self.previous).map(|entry| entry.json.len()).sum()
    }
}

/// Writes to one table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes {
    /// The table: up to 84 bytes of letters, digits and `_.-@$`.
    pub table: String,
    /// Each key, at most once, with its new record, or `None` to delete it. A key is any text.
    pub records: Vec<(String, Option<Record>)>,
}

/// One page of a table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// Keys with their records, in any order. A page may be empty without being the last.
    pub records: Vec<(String, Record)>,
    /// The cursor of the next page, or `None` after the last.
    pub next: Option<String>,
}
