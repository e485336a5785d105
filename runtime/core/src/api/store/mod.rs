//! The contract of a store.

mod record;
pub mod refusal;

use std::sync::Arc;

pub use self::record::{Changes, Entry, Page, Record};
use crate::{Error, Result};

/// [`Store::get`], for any thread.
pub type Reader = Arc<dyn Fn(&str, &[String]) -> Result<Vec<Option<Record>>> + Send + Sync>;

/// A setting of a server under which it may lose state without a word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Risk {
    /// The name by which a user accepts it: the setting's own.
    pub name: String,
    /// What may happen, and what to change.
    pub message: String,
}

/// A place for one topology's state. Its methods may block.
///
/// It keeps tables of records, and one *head*: a JSON document that the runtime reads and writes
/// whole. The rules of the state kinds and of the commit are the runtime's, not the store's.
///
/// Return [`Error::unavailable`](crate::Error::unavailable) while a server is down, and connect
/// again on the next call: the run waits. A [`permanent`](crate::Error::permanent) error stops it.
pub trait Store: Send + 'static {
    /// Whether [`write`](Self::write) is all or nothing. If not, each record and the head
    /// must still be whole, old or new, and the runtime notes its intent in the head before it writes
    /// records.
    fn is_atomic(&self) -> bool;

    /// Takes the store for this process, and returns its head, or `None` if it is new. It comes
    /// before any other call, and changes no record and no head.
    ///
    /// Either it fails while another process has the store, or that process's writes fail from now
    /// on, with a permanent error. A server that several topologies share keeps them apart by
    /// `topology`.
    fn claim(&mut self, topology: &str) -> Result<Option<String>>;

    /// The record of each key, in the order of `keys`.
    fn get(&mut self, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>>;

    /// For a store that needs no network: a way to get what `write` has confirmed, also during a later
    /// write. Tasks then fetch their own keys, at the same time. After an error they ask `get`.
    fn reader(&self) -> Option<Reader> {
        None
    }

    /// A page of a table, from its start or from an earlier page's cursor. A key that stays in the
    /// table during a scan comes exactly once. With `timers_only`, a store may leave out records
    /// whose value has no `due`.
    fn scan(&mut self, table: &str, cursor: Option<&str>, timers_only: bool) -> Result<Page>;

    /// Applies `changes`, in any order, and only then replaces the head if one is given. `Ok` means
    /// that it is durable. After an error the same call may be made again, even if it took effect.
    fn write(&mut self, changes: &[Changes], head: Option<&str>) -> Result<()>;

    /// The due times and keys of a table's first `limit` timers from `from` on, in the order of
    /// their time and then in any fixed order of their keys. With `after`, those at `from` begin after
    /// that key. Fewer than `limit` are the last.
    ///
    /// The default scans the table for each call. A store with an index can do better.
    fn timers(
        &mut self,
        table: &str,
        from: i64,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(i64, String)>> {
        scan_for_timers(self, table, (from, after), limit)
    }

    /// The head as [`claim`](Self::claim) gives it, without taking the store from a job that runs.
    /// `get` and `scan` may follow. A store that can should show them, and later calls of this, as
    /// of one moment, until it is claimed.
    fn peek(&mut self, _topology: &str) -> Result<Option<String>> {
        Err(Error::permanent("this store can only be read by the job that has claimed it"))
    }

    /// The settings under which it could not keep what `write` has confirmed. It is asked after
    /// `claim`, and a run is refused unless each is accepted.
    fn risks(&self) -> Vec<Risk> {
        Vec::new()
    }
}

/// [`Store::timers`] without an index: it reads the whole table, and holds `limit` timers at most.
///
/// # Errors
///
/// If the store fails.
pub fn scan_for_timers(
    store: &mut (impl Store + ?Sized),
    table: &str,
    (from, after): (i64, Option<&str>),
    limit: usize,
) -> Result<Vec<(i64, String)>> {
    let (mut first, mut cursor) = (std::collections::BinaryHeap::new(), None);
    loop {
        let page = store.scan(table, cursor.as_deref(), true)?;
        let timers = page.records.into_iter().filter_map(|(key, it)| Some((it.value?.due?, key)));
        for timer in timers.filter(|(due, key)| (*due, Some(&**key)) > (from, after)) {
            first.push(timer);
            if first.len() > limit {
                first.pop();
            }
        }
        let Some(next) = page.next else { return Ok(first.into_sorted_vec()) };
        cursor = Some(next);
    }
}

impl Store for Box<dyn Store> {
    fn is_atomic(&self) -> bool {
        (**self).is_atomic()
    }

    fn claim(&mut self, topology: &str) -> Result<Option<String>> {
        (**self).claim(topology)
    }

    fn get(&mut self, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        (**self).get(table, keys)
    }

    fn reader(&self) -> Option<Reader> {
        (**self).reader()
    }

    fn scan(&mut self, table: &str, cursor: Option<&str>, timers_only: bool) -> Result<Page> {
        (**self).scan(table, cursor, timers_only)
    }

    fn write(&mut self, changes: &[Changes], head: Option<&str>) -> Result<()> {
        (**self).write(changes, head)
    }

    fn timers(
        &mut self,
        table: &str,
        from: i64,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(i64, String)>> {
        (**self).timers(table, from, after, limit)
    }

    fn peek(&mut self, topology: &str) -> Result<Option<String>> {
        (**self).peek(topology)
    }

    fn risks(&self) -> Vec<Risk> {
        (**self).risks()
    }
}
