//! One state's SQL table. Keys and records travel as arrays, many to a statement.

use std::borrow::Cow;

use sha2::{Digest, Sha256};
use stormglass_core::{
    Error, Result,
    store::{Entry, Page, Record},
};
use stormglass_kit::sql::{escape, quote, unescape};
use tokio_postgres::{Row, types::Type};

use super::client::Client;

const COLUMNS: &str = "txid, value::text, due, previous::text, previous_due";
/// An index entry holds about 2,700 bytes.
const KEY_BYTES: usize = 2000;
/// PostgreSQL cuts longer names without an error.
pub(super) const NAME_BYTES: usize = 63;
const PAGE_RECORDS: usize = 10_000;
/// A statement stays well inside the time limit, and the protocol's limit of 1 GB.
const STATEMENT_ROWS: usize = 100_000;
const STATEMENT_BYTES: usize = 32 << 20;
/// A key with both its values. The server closes the connection on a message of 1 GB, and an
/// escaped key takes up to three times its bytes.
const RECORD_BYTES: usize = 256 << 20;

pub(super) struct Table<'a> {
    client: &'a Client,
    /// Quoted.
    schema: &'a str,
    name: String,
    /// With its schema, and quoted.
    path: String,
}

impl<'a> Table<'a> {
    pub(super) fn new(client: &'a Client, schema: &'a str, name: &str) -> Self {
        Self {
            client,
            schema,
            name: name.to_owned(),
            path: format!("{schema}.{}", identifier(name)),
        }
    }

    /// `json` keeps the text as it is, which `jsonb` would not. The free half of each page lets an
    /// update stay in its page and skip the indexes.
    pub(super) fn create(&self) -> Result<()> {
        let Self { client, schema, name, path } = self;
        let [keys, by_time, by_key] =
            ["keys", "due", "timers"].map(|index| identifier(&format!("{name}:{index}")));
        let missing = "SELECT WHERE to_regclass($1) IS NULL";
        if client.select(missing, &[(&format!("{schema}.{by_time}"), Type::TEXT)])?.is_empty() {
            return Ok(());
        }
        // Format 1 had an index of timers by key.
        client.batch(&format!(
            r#"CREATE TABLE IF NOT EXISTS {path} (
                   key text COLLATE "C" CONSTRAINT {keys} PRIMARY KEY, value json, txid bigint NOT NULL,
                   due bigint, previous json, previous_due bigint, long_key text
               ) WITH (fillfactor = 50);
               CREATE INDEX {by_time} ON {path} (due, key) WHERE due IS NOT NULL;
               DROP INDEX IF EXISTS {schema}.{by_key}"#
        ))
    }

    pub(super) fn timers(
        &self,
        (from, after): (i64, Option<&str>),
        limit: usize,
    ) -> Result<Vec<(i64, String)>> {
        let query = format!(
            "SELECT due, coalesce(long_key, key) FROM {} WHERE due IS NOT NULL AND (due, key) {} ($1, $2)
             ORDER BY due, key LIMIT $3",
            self.path,
            if after.is_some() { ">" } else { ">=" }
        );
        let (after, limit) = (indexed(after.unwrap_or_default()), i64::try_from(limit).ok());
        let rows = self
            .client
            .select(&query, &[(&from, Type::INT8), (&after, Type::TEXT), (&limit, Type::INT8)])?;
        rows.iter().map(|row| Ok((row.try_get(0)?, unescape(row.try_get(1)?)))).collect()
    }

    pub(super) fn get(&self, keys: &[String]) -> Result<Vec<Option<Record>>> {
        // The limit keeps the planner to the index, whatever its statistics say.
        let query = format!(
            "SELECT found.*, position FROM unnest($1) WITH ORDINALITY wanted (key, position),
             LATERAL (SELECT {COLUMNS} FROM {} WHERE key = wanted.key LIMIT 1) found",
            self.path
        );
        let mut records = vec![None; keys.len()];
        let mut sorted: Vec<_> = keys.iter().map(|key| indexed(key)).zip(0..).collect();
        sorted.sort_unstable();
        for chunk in statements(&sorted, |(key, _)| key.len()) {
            let keys: Vec<&str> = chunk.iter().map(|(key, _)| &**key).collect();
            for row in self.client.select(&query, &[(&keys, Type::TEXT_ARRAY)])? {
                let position: i64 = row.try_get(5).map_err(Error::permanent)?;
                records[chunk[position as usize - 1].1] = Some(record(&row)?);
            }
        }
        Ok(records)
    }

    /// It steps from key to key, so that the server reads no value beyond the page's limit.
    pub(super) fn scan(&self, cursor: Option<&str>, timers_only: bool) -> Result<Page> {
        let (path, filter) = (&self.path, if timers_only { "AND due IS NOT NULL" } else { "" });
        let first = |condition: &str| {
            format!(
                "(SELECT {COLUMNS}, key, coalesce(long_key, key) AS name FROM {path} WHERE {condition} {filter} ORDER BY key LIMIT 1)"
            )
        };
        let is_beyond = format!("nth > {PAGE_RECORDS} OR bytes >= {STATEMENT_BYTES}");
        let query = format!(
            "WITH RECURSIVE page AS (
                SELECT *, 1 AS nth, 0::bigint AS bytes FROM {} first
                UNION ALL
                SELECT next.*, nth + 1, bytes + octet_length(page.name)
                    + coalesce(octet_length(page.value), 0) + coalesce(octet_length(page.previous), 0)
                FROM page, LATERAL {} next WHERE NOT ({is_beyond})
            ) SELECT *, {is_beyond} FROM page",
            first("key >= $1"),
            first("key > page.key")
        );
        let mut rows = self.client.select(&query, &[(&cursor.unwrap_or_default(), Type::TEXT)])?;
        let text =
            |row: &Row, column| row.try_get::<usize, String>(column).map_err(Error::permanent);
        let next = rows
            .pop_if(|row| row.try_get(9).unwrap_or(false))
            .map(|row| text(&row, 5))
            .transpose()?;
        let records = rows.iter().map(|row| Ok((unescape(text(row, 6)?), record(row)?)));
        Ok(Page { records: records.collect::<Result<_>>()?, next })
    }

    pub(super) fn write(&self, records: &[(String, Option<Record>)]) -> Result<()> {
        let (mut upserts, mut deletions) = (Vec::new(), Vec::new());
        for (key, record) in records {
            match record {
                Some(record) if key.len() + record.json_bytes() > RECORD_BYTES => {
                    return Err(Error::permanent(format_args!(
                        "the record of `{key:.100}` in `{}` is over the limit of {} MiB",
                        self.name,
                        RECORD_BYTES >> 20
                    )));
                }
                Some(record) => upserts.push((indexed(key), key.as_str(), record)),
                None => deletions.push(indexed(key)),
            }
        }
        upserts.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for rows in statements(&upserts, |(_, key, record)| key.len() + record.json_bytes()) {
            self.upsert(rows)?;
        }
        let delete = format!("DELETE FROM {} WHERE key = ANY($1)", self.path);
        for keys in statements(&deletions, |key| key.len()) {
            self.client.modify(&delete, &[(&keys, Type::TEXT_ARRAY)])?;
        }
        Ok(())
    }

    fn upsert(&self, rows: &[(Cow<str>, &str, &Record)]) -> Result<()> {
        let statement = format!(
            "INSERT INTO {} AS target (key, value, txid, due, previous, previous_due, long_key)
             SELECT unnest($1), unnest($2)::json, unnest($3), unnest($4), unnest($5)::json,
                    unnest($6), unnest($7)
             ON CONFLICT (key) DO UPDATE SET value = excluded.value, txid = excluded.txid,
                 due = excluded.due, previous = excluded.previous,
                 previous_due = excluded.previous_due",
            self.path
        );
        let keys: Vec<&str> = rows.iter().map(|(key, ..)| &**key).collect();
        let long_keys: Vec<_> = rows
            .iter()
            .map(|row| Some(escape(row.1)).filter(|key| key.len() > KEY_BYTES))
            .collect();
        let txids: Vec<_> = rows.iter().map(|(.., record)| record.txid.cast_signed()).collect();
        let (values, dues) = columns(rows.iter().map(|(.., record)| record.value.as_ref()));
        let (previous, previous_dues) = columns(rows.iter().map(|row| row.2.previous.as_ref()));
        let parameters: [super::client::Parameter; _] = [
            (&keys, Type::TEXT_ARRAY),
            (&values, Type::TEXT_ARRAY),
            (&txids, Type::INT8_ARRAY),
            (&dues, Type::INT8_ARRAY),
            (&previous, Type::TEXT_ARRAY),
            (&previous_dues, Type::INT8_ARRAY),
            (&long_keys, Type::TEXT_ARRAY),
        ];
        self.client.modify(&statement, &parameters).map(drop)
    }
}

fn columns<'e>(
    entries: impl Iterator<Item = Option<&'e Entry>>,
) -> (Vec<Option<&'e str>>, Vec<Option<i64>>) {
    entries.map(|entry| entry.map_or((None, None), |e| (Some(e.json.as_str()), e.due))).unzip()
}

/// Cuts `rows` into runs that each fit one statement.
fn statements<T>(mut rows: &[T], bytes: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut total = 0;
        let fits = |row: &&T| {
            let has_room = total < STATEMENT_BYTES;
            total += bytes(row);
            has_room
        };
        let count = rows.iter().take(STATEMENT_ROWS).take_while(fits).count();
        rows.split_off(..count).filter(|run| !run.is_empty())
    })
}

fn record(row: &Row) -> Result<Record> {
    let read = || {
        let entry = |column: usize| {
            let (json, due): (Option<String>, _) = (row.try_get(column)?, row.try_get(column + 1)?);
            Ok::<_, tokio_postgres::Error>(json.map(|json| Entry { json, due }))
        };
        let txid = row.try_get::<_, i64>(0)?.cast_unsigned();
        Ok(Record { txid, value: entry(1)?, previous: entry(3)? })
    };
    read().map_err(|error: tokio_postgres::Error| Error::permanent(error))
}

/// The key as the index holds it. A shortened one is longer than any that is kept whole.
fn indexed(key: &str) -> Cow<'_, str> {
    let key = escape(key);
    if key.len() <= KEY_BYTES { key } else { shorten(&key, KEY_BYTES, 32).into() }
}

/// `name`, quoted and short enough.
pub(super) fn identifier(name: &str) -> String {
    if name.len() <= NAME_BYTES { quote(name) } else { quote(&shorten(name, NAME_BYTES - 17, 8)) }
}

/// The first `kept` bytes of `text`, then `~` and `digest_bytes` of its SHA-256 in hex.
fn shorten(text: &str, kept: usize, digest_bytes: usize) -> String {
    let digest = Sha256::digest(text);
    let hex: String = digest[..digest_bytes].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{}~{hex}", &text[..text.floor_char_boundary(kept)])
}

#[test]
fn a_statement_is_limited_in_rows_and_bytes() {
    let lengths =
        |rows: &[usize]| statements(rows, |&size| size).map(<[_]>::len).collect::<Vec<_>>();
    assert_eq!(lengths(&vec![1; STATEMENT_ROWS + 2]), [STATEMENT_ROWS, 2]);
    assert_eq!(lengths(&[2 * STATEMENT_BYTES, 1, STATEMENT_BYTES, 1]), [1, 2, 1]);
    assert_eq!(lengths(&[]), [0; 0]);
}
