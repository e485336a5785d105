//! Tuples as the rows of a table. A batch and the note that it was written are one transaction.

mod cell;
mod target;
mod transaction;

use std::{fmt, marker::PhantomData};

use serde::{Serialize, de::DeserializeOwned};
use stormglass_core::{Error, Result, Resuming, Sink, store::to_json, type_name};
use stormglass_kit::{
    batches::{Batch, Batches},
    columns::{Column, cells, columns},
    server::{name_of, once_reached},
};

use self::target::Target;
use crate::client::{Address, Client};

/// A batch is held in memory, and stored as one value.
const MAX_BATCH_BYTES: usize = 128 << 20;

/// Writes each tuple as a row of a PostgreSQL table, with a typed column for each field. Readers see
/// each committed batch once, also after a crash.
///
/// A missing table is created. One that does not fit `T` stops the run before anything commits.
pub struct PostgresSink<T> {
    /// The URL without its password.
    server: String,
    address: Address,
    table: String,
    columns: Vec<Column>,
    key: Vec<&'static str>,
    /// Dropped after any error.
    connection: Option<(Client, Target)>,
    batches: Batches,
    /// In the text format of `COPY`.
    rows: String,
    tuples: PhantomData<fn(T)>,
}

impl<T: Serialize + DeserializeOwned> PostgresSink<T> {
    /// Appends to `table`, or `schema.table`, at a `postgres://` URL. Both names are taken as they are
    /// spelt. It connects when it is first used.
    ///
    /// # Errors
    ///
    /// If the URL is malformed, or `T` is no struct with named fields.
    pub fn new(url: &str, table: &str) -> Result<Self> {
        let server = name_of(url, "postgres://user@host/database")?;
        let address =
            Address::parse(url).map_err(|error| Error::permanent(error).context(&server))?;
        let (key, connection, batches, rows, tuples) = Default::default();
        Ok(Self {
            server,
            address,
            table: table.into(),
            columns: columns::<T>()?,
            key,
            connection,
            batches,
            rows,
            tuples,
        })
    }

    /// Keeps one row for each value of these fields: a later tuple replaces an earlier one. A new table
    /// has them as its primary key, and any other needs a unique index on them.
    ///
    /// # Errors
    ///
    /// If there is none, or one is no field of `T` or is an `Option`.
    pub fn upsert(mut self, key: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let field = |name: &str| match self.columns.iter().find(|column| column.name == name) {
            Some(column) if column.is_optional => {
                Err(format!("the key `{name}` is an `Option`, and no NULL replaces another"))
            }
            Some(column) => Ok(column.name),
            None => Err(format!("the key `{name}` is no field of `{}`", type_name::<T>())),
        };
        self.key = key
            .into_iter()
            .map(|name| field(name.as_ref()))
            .collect::<Result<_, _>>()
            .map_err(Error::permanent)?;
        if self.key.is_empty() {
            Err(Error::permanent("`upsert` needs at least one field"))
        } else {
            Ok(self)
        }
    }
}

impl<T> PostgresSink<T> {
    fn connected(&mut self) -> Result<&(Client, Target)> {
        let connect = || {
            let client = Client::connect(&self.address, "stormglass sink");
            let client = once_reached(&self.server, client)
                .map_err(|error| error.context("cannot connect"))?;
            Target::open(&client, &self.table, &self.columns, &self.key)
                .map(|target| (client, target))
        };
        let connection =
            self.connection.take().map_or_else(connect, Ok).map_err(|error| self.blame(error))?;
        Ok(self.connection.insert(connection))
    }

    fn call<A>(&mut self, work: impl FnOnce(&Client, &Target) -> Result<A>) -> Result<A> {
        let (client, target) = self.connected()?;
        work(client, target).map_err(|error| {
            self.connection = None;
            self.blame(error)
        })
    }

    fn blame(&self, error: Error) -> Error {
        error.context(format_args!("cannot write {self}"))
    }

    fn push(&mut self, json: &str) -> Result<()> {
        let cells = cells(&self.columns, json)?;
        for (place, cell) in
            self.connection.iter().flat_map(|(_, target)| &target.places).zip(cells)
        {
            place.write(&cell, &mut self.rows)?;
            self.rows.push('\t');
        }
        self.rows.pop();
        self.rows.push('\n');
        if self.rows.len() > MAX_BATCH_BYTES {
            return Err(Error::permanent(format_args!(
                "a batch is over {} MiB; use a shorter `batch`",
                MAX_BATCH_BYTES >> 20
            )));
        }
        Ok(())
    }
}

impl<T: Serialize + DeserializeOwned + 'static> Sink for PostgresSink<T> {
    type In = T;
    type Prepared = Batch;

    const SINGLE: bool = true;

    fn write(&mut self, tuple: T) -> Result<()> {
        if self.connection.is_none() {
            self.connected()?;
        }
        let before = self.rows.len();
        to_json(&tuple).and_then(|json| self.push(&json)).map_err(|error| {
            self.rows.truncate(before);
            self.blame(error)
        })
    }

    // The first line names the columns, since a later program may publish the batch.
    fn prepare(&mut self, txid: u64) -> Result<Option<Batch>> {
        let names =
            Vec::from_iter(self.connected()?.1.places.iter().map(|place| &*place.name)).join("\t");
        let rows = std::mem::take(&mut self.rows);
        Ok((!rows.is_empty()).then(|| self.batches.of(txid, format!("{names}\n{rows}"))))
    }

    fn publish(&mut self, batch: Batch) -> Result<()> {
        self.call(|client, target| transaction::publish(client, target, &batch))
    }

    fn mark(&self, batch: &Batch) -> Option<String> {
        Some(batch.mark(&self.to_string()))
    }

    fn disagreement(&mut self, store: &Resuming) -> Result<Option<String>> {
        let found = self.call(|client, target| transaction::last(client, target, &store.name))?;
        let how = self.batches.resume(store, found, &self.to_string());
        Ok(how.map(|how| format!("the last batch in {self} {how}")))
    }
}

impl<T> fmt::Display for PostgresSink<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` of {}", self.table, self.server)
    }
}

impl<T> fmt::Debug for PostgresSink<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresSink").field(&self.server).field(&self.table).finish()
    }
}
