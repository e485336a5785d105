//! Connections that only read: as many as threads have read at once. In WAL mode they wait for no write.

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use rusqlite::{Connection, OpenFlags, Result};
use stormglass_core::store::Record;

use crate::table::Table;

#[derive(Debug)]
pub(super) struct Readers {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Readers {
    pub(super) fn of(path: &Path) -> Self {
        Self { path: path.into(), idle: Mutex::default() }
    }

    pub(super) fn get(&self, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let spare = idle().pop();
        let mut connection =
            spare.map_or_else(|| Connection::open_with_flags(&self.path, flags), Ok)?;
        get(&mut connection, table, keys).inspect(|_| idle().push(connection))
    }
}

pub(super) fn get(
    connection: &mut Connection,
    table: &str,
    keys: &[String],
) -> Result<Vec<Option<Record>>> {
    // Outside a transaction, SQLite would lock the file once per key.
    Table::new(&*connection.savepoint()?, table).get(keys)
}
