//! A store and a sink on PostgreSQL.
//!
//! State is in a schema per topology. A commit is one transaction, which starts by updating the
//! lease's row: a claim either waits for it or makes it fail.
#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

use std::collections::HashSet;

use stormglass_core::{
    Error, Result,
    store::{Changes, Page, Record, Risk, Store, refusal},
};
use stormglass_kit::{
    lease::{Lease, lost},
    server::{self, LAYOUT_VERSION, Session, check_layout},
    sql::quote,
};
use tokio_postgres::{Row, types::Type};

mod client;
mod sink;
mod table;

use client::{Address, Client};
pub use sink::PostgresSink;
use table::{Table, identifier};

/// Ends the sessions that an owner left behind. A frozen process, or a connection that died
/// unnoticed, would otherwise hold the lease's row for as long as TCP lets it.
const EVICT: &str = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
    WHERE usename = session_user AND pid <> pg_backend_pid() AND application_name = 'stormglass ' ||";

const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'";

/// The store at a `postgres://` URL. The first connection is made when it is claimed.
///
/// # Errors
///
/// If the URL is malformed.
pub fn open(url: &str) -> Result<Box<dyn Store>> {
    server::open::<Postgres>(url)
}

struct Postgres {
    client: Client,
    /// Quoted.
    schema: String,
    /// The table of one row with the layout version, the lease and the head. Quoted.
    head: String,
    /// Tables that this connection has made sure of.
    created: HashSet<String>,
    /// The settings that are off, of those that a crash of its host needs.
    unsafe_settings: Vec<String>,
}

impl Postgres {
    fn table(&self, table: &str) -> Table<'_> {
        Table::new(&self.client, &self.schema, table)
    }

    /// The head's row, once `lease` is found in it.
    fn verify(&self, lease: Lease) -> Result<(Lease, Row)> {
        let query = format!("SELECT owner, sequence, head FROM {}", self.head);
        let row = self.client.select(&query, &[])?.pop();
        let row = row.ok_or_else(|| lost("the whole state is gone"))?;
        Ok((lease.verify(Some(stored_lease(&row)?))?, row))
    }

    fn create(&self) -> Result<()> {
        let Self { client, schema, head, .. } = self;
        // `IF NOT EXISTS` needs the right to create schemas even where this one exists.
        let missing = "SELECT WHERE to_regnamespace($1) IS NULL";
        if !client.select(missing, &[(schema, Type::TEXT)])?.is_empty() {
            client.batch(&format!("CREATE SCHEMA IF NOT EXISTS {schema}"))?;
        }
        client.batch(&format!(
            "CREATE TABLE {head} (layout bigint NOT NULL, owner bigint NOT NULL,
                                  sequence bigint NOT NULL, head text);
             ALTER TABLE {head} REPLICA IDENTITY FULL;
             INSERT INTO {head} VALUES ({LAYOUT_VERSION}, 0, 0, NULL)"
        ))
    }
}

fn stored_lease(row: &Row) -> Result<Lease> {
    let column = |index| row.try_get(index).map_err(Error::permanent);
    Ok(Lease { owner: column(0)?, sequence: column(1)? })
}

impl Session for Postgres {
    type Address = Address;
    const IS_ATOMIC: bool = true;

    fn parse(url: &str) -> Result<Address> {
        Address::parse(url)
    }

    fn hosts(address: &Address) -> u32 {
        address.hosts()
    }

    fn connect(address: &Address, topology: &str, owner: i64) -> Result<Self> {
        let client = Client::connect(address, &format!("stormglass {owner}"))?;
        let schema = identifier(&format!("stormglass_{topology}"));
        let head = format!("{schema}.{}", quote("stormglass:head"));
        let off = "SELECT name FROM pg_settings WHERE name IN ('fsync', 'full_page_writes') AND setting = 'off'";
        let unsafe_settings =
            client.select(off, &[])?.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?;
        Ok(Self { client, schema, head, created: HashSet::new(), unsafe_settings })
    }

    fn claim(&mut self, owner: i64) -> Result<(Lease, Option<String>)> {
        let head = &self.head;
        match self.client.select(&format!("SELECT layout FROM {head}"), &[])?.pop() {
            Some(row) => check_layout(row.try_get(0)?)?,
            None => self.create()?,
        }
        // One message, so that a process that freezes here holds no lock.
        self.client.batch(&format!(
            "{BEGIN}; {EVICT} (SELECT owner FROM {head});
             UPDATE {head} SET owner = {owner}, sequence = sequence + 1; COMMIT"
        ))?;
        let (lease, row) = self.verify(Lease { owner, sequence: 0 })?;
        Ok((lease, row.try_get(2)?))
    }

    fn peek(&mut self) -> Result<Option<String>> {
        self.client.freeze()?;
        let query = format!("SELECT layout, head FROM {}", self.head);
        let Some(row) = self.client.select(&query, &[])?.pop() else { return Ok(None) };
        check_layout(row.try_get(0)?)?;
        Ok(row.try_get(1)?)
    }

    fn risks(&self) -> Vec<Risk> {
        let harm = "so a crash of its host can lose or damage commits: set it to `on`";
        let risk = |name: &String| Risk {
            name: name.clone(),
            message: format!("PostgreSQL has `{name} = off`, {harm}"),
        };
        self.unsafe_settings.iter().map(risk).collect()
    }

    fn resume(&mut self, lease: Lease) -> Result<()> {
        self.client.batch(&format!("{EVICT} '{}'", lease.owner))?;
        self.verify(lease).map(drop)
    }

    fn get(&mut self, _: Lease, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        self.table(table).get(keys)
    }

    fn scan(&mut self, _: Lease, table: &str, from: Option<&str>, timers: bool) -> Result<Page> {
        self.table(table).scan(from, timers)
    }

    fn timers(
        &mut self,
        table: &str,
        from: (i64, Option<&str>),
        limit: usize,
    ) -> Option<Result<Vec<(i64, String)>>> {
        Some(self.table(table).timers(from, limit))
    }

    fn write(&mut self, lease: Lease, changes: &[Changes], head: Option<&str>) -> Result<Lease> {
        self.client.batch(BEGIN)?;
        let update = format!(
            "UPDATE {} SET sequence = sequence + 1, head = coalesce($1, head)
                 WHERE owner = $2 RETURNING owner, sequence - 1",
            self.head
        );
        let parameters: [client::Parameter; _] = [(&head, Type::TEXT), (&lease.owner, Type::INT8)];
        let Some(row) = self.client.modify(&update, &parameters)?.pop() else {
            return self.verify(lease).and(Err(refusal::fenced()));
        };
        let before = lease.verify(Some(stored_lease(&row)?))?;
        for Changes { table, records } in changes {
            if self.created.insert(table.clone()) {
                self.table(table).create()?;
            }
            self.table(table).write(records)?;
        }
        self.client.batch("COMMIT")?;
        Ok(Lease { sequence: before.sequence + 1, ..before })
    }
}
