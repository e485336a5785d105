//! State in a SQLite file. One process holds its lock, and a write is one durable transaction.
#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};
use stormglass_core::{
    Error, Result,
    store::{Changes, Page, Reader, Record, Store, refusal},
};

mod file;
mod readers;
mod rows;
mod sink;
mod table;
#[cfg(test)]
mod tests;

pub use sink::SqliteSink;
use {readers::Readers, table::Table};

/// "SGLS", in the file's header.
const APPLICATION_ID: i32 = 0x5347_4c53;
const LAYOUT_VERSION: i32 = 1;
/// How long a write waits for someone else's transaction before it reports an outage.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// State in a SQLite file, with one SQL table per state that others can read while the job runs.
#[derive(Debug)]
pub struct Sqlite {
    /// As the user spelled it.
    path: PathBuf,
    real_path: PathBuf,
    // These are declared before `claim`, so that they close while the lock is still held.
    readers: Arc<Readers>,
    connection: Connection,
    claim: Option<Claim>,
}

#[derive(Debug)]
struct Claim {
    _lock: file::Lock,
    /// The file's count of writes. It differs from ours only if someone got past the lock.
    writes: i64,
}

impl Sqlite {
    /// Opens the file at `path`, or creates it.
    ///
    /// # Errors
    ///
    /// If it cannot be written, or holds anything but Stormglass's state. It is left as it was.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let open = || {
            let real_path = file::resolve(path)?;
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags(&real_path, flags).map_err(explain)?;
            connection.busy_timeout(BUSY_TIMEOUT).map_err(explain)?;
            if connection.is_readonly("main").map_err(explain)? {
                return Err(Error::permanent("the file is read-only"));
            }
            is_new(&connection)?;
            let readers = Arc::new(Readers::of(&real_path));
            Ok(Self { path: path.to_owned(), real_path, readers, connection, claim: None })
        };
        open().map_err(|error| error.context(path.display()))
    }

    fn named<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        work(self).map_err(|error| error.context(self.path.display()))
    }

    fn prepare(&self, is_new: bool) -> rusqlite::Result<(i64, Option<String>)> {
        self.connection.execute_batch(
            "PRAGMA page_size = 8192;
             PRAGMA journal_mode = WAL;
             PRAGMA synchronous = FULL;
             PRAGMA fullfsync = ON;
             PRAGMA cache_size = -65536;
             PRAGMA journal_size_limit = 67108864;",
        )?;
        self.connection.set_prepared_statement_cache_capacity(256);
        if is_new {
            let transaction = self.connection.unchecked_transaction()?;
            transaction.execute_batch(&format!(
                r#"PRAGMA application_id = {APPLICATION_ID};
                   PRAGMA user_version = {LAYOUT_VERSION};
                   CREATE TABLE "stormglass:head" (writes INTEGER NOT NULL, head TEXT);
                   INSERT INTO "stormglass:head" VALUES (0, NULL);"#
            ))?;
            transaction.commit()?;
        }
        let query = r#"SELECT writes, head FROM "stormglass:head""#;
        self.connection.query_row(query, [], |row| row.try_into())
    }
}

impl Store for Sqlite {
    fn is_atomic(&self) -> bool {
        true
    }

    fn claim(&mut self, _topology: &str) -> Result<Option<String>> {
        self.named(|store| {
            store.claim = None;
            if !store.connection.is_autocommit() {
                store.connection.execute_batch("ROLLBACK").map_err(explain)?;
            }
            let lock = file::Lock::take(&store.real_path)?;
            let (writes, head) = store.prepare(is_new(&store.connection)?).map_err(explain)?;
            store.claim = Some(Claim { _lock: lock, writes });
            Ok(head)
        })
    }

    fn get(&mut self, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        self.named(|store| readers::get(&mut store.connection, table, keys).map_err(explain))
    }

    fn reader(&self) -> Option<Reader> {
        let readers = Arc::downgrade(&self.readers);
        Some(Arc::new(move |table, keys| {
            readers.upgrade().ok_or_else(refusal::unclaimed)?.get(table, keys).map_err(explain)
        }))
    }

    fn scan(&mut self, table: &str, cursor: Option<&str>, timers_only: bool) -> Result<Page> {
        self.named(|store| {
            Table::new(&store.connection, table).scan(cursor, timers_only).map_err(explain)
        })
    }

    fn timers(
        &mut self,
        table: &str,
        from: i64,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(i64, String)>> {
        self.named(|store| {
            Table::new(&store.connection, table).timers(from, after, limit).map_err(explain)
        })
    }

    fn peek(&mut self, _topology: &str) -> Result<Option<String>> {
        self.named(|Self { connection, claim, .. }| {
            // The transaction stays open, and so shows one moment.
            if claim.is_none() && connection.is_autocommit() {
                connection.execute_batch("BEGIN").map_err(explain)?;
            }
            if is_new(connection)? {
                return Ok(None);
            }
            let query = r#"SELECT head FROM "stormglass:head""#;
            connection.query_row(query, [], |row| row.get(0)).map_err(explain)
        })
    }

    fn write(&mut self, changes: &[Changes], head: Option<&str>) -> Result<()> {
        self.named(|store| {
            let claim = store.claim.as_mut().ok_or_else(refusal::unclaimed)?;
            if !store.real_path.exists() {
                return Err(Error::permanent("the file was moved or deleted while the job ran"));
            }
            if !commit(&mut store.connection, claim.writes, changes, head).map_err(explain)? {
                return Err(refusal::fenced());
            }
            claim.writes += 1;
            Ok(())
        })
    }
}

/// Returns `false`, and writes nothing, if the file has not seen exactly `writes` writes.
fn commit(
    connection: &mut Connection,
    writes: i64,
    changes: &[Changes],
    head: Option<&str>,
) -> rusqlite::Result<bool> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let update = r#"UPDATE "stormglass:head" SET writes = writes + 1, head = coalesce(?2, head)
                    WHERE writes = ?1"#;
    if transaction.prepare_cached(update)?.execute((writes, head))? == 0 {
        return Ok(false);
    }
    for Changes { table, records } in changes {
        Table::new(&transaction, table).write(records)?;
    }
    transaction.commit().map(|()| true)
}

/// Whether the database is empty. It is an error if it is neither empty nor ours.
fn is_new(connection: &Connection) -> Result<bool> {
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    let found: (i32, i32, i64) =
        connection.query_row(query, [], |row| row.try_into()).map_err(explain)?;
    match found {
        (0, 0, 0) => Ok(true),
        (APPLICATION_ID, LAYOUT_VERSION, _) => Ok(false),
        (APPLICATION_ID, version, _) => Err(refusal::newer_layout(version, LAYOUT_VERSION)),
        _ => Err(Error::permanent(
            "this SQLite database belongs to another program: give the state a file of its own",
        )),
    }
}

fn explain(error: rusqlite::Error) -> Error {
    let cause = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => {
            return Error::unavailable("another program holds a write transaction on the file");
        }
        Some(ErrorCode::NotADatabase) => file::NO_DATABASE,
        Some(ErrorCode::DiskFull) => "the disk is full: free some space and run again",
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => {
            "the file or its folder is read-only, or closed to this user"
        }
        Some(ErrorCode::SystemIoFailure) => "the disk is full, over a quota or failing",
        Some(ErrorCode::DatabaseCorrupt) => "the database is damaged: restore it from a backup",
        _ => return Error::permanent(error),
    };
    Error::permanent(format_args!("{cause} (SQLite: {error})"))
}
