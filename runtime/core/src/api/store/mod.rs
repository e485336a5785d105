//! The contract of a store.

mod record;
pub mod refusal;

pub use self::record::{Changes, Entry, Page, Record};
use crate::Result;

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

    /// A page of a table, from its start or from an earlier page's cursor. A key that stays in the
    /// table during a scan comes exactly once. With `timers_only`, a store may leave out records
    /// whose value has no `due`.
    fn scan(&mut self, table: &str, cursor: Option<&str>, timers_only: bool) -> Result<Page>;

    /// Applies `changes`, in any order, and only then replaces the head if one is given. `Ok` means
    /// that it is durable. After an error the same call may be made again, even if it took effect.
    fn write(&mut self, changes: &[Changes], head: Option<&str>) -> Result<()>;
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

    fn scan(&mut self, table: &str, cursor: Option<&str>, timers_only: bool) -> Result<Page> {
        (**self).scan(table, cursor, timers_only)
    }

    fn write(&mut self, changes: &[Changes], head: Option<&str>) -> Result<()> {
        (**self).write(changes, head)
    }
}
