//! One state's SQL table. Keys are visited in sorted order, so that each page is touched once.

use std::borrow::Cow;

use rusqlite::{
    Connection, OptionalExtension, Result, Row,
    types::{FromSql, FromSqlResult, ValueRef},
};

use crate::store::{
    Entry, Page, Record,
    sql::{escape, quote, unescape},
};

const COLUMNS: &str = "txid, value, due, previous, previous_due";
const PAGE_RECORDS: usize = 10_000;
const PAGE_BYTES: usize = 16 << 20;

pub(super) struct Table<'a> {
    connection: &'a Connection,
    name: String,
}

impl<'a> Table<'a> {
    /// SQLite ignores case in names and reserves `sqlite_*`, so those get a mark that no state's
    /// name can hold.
    pub(super) fn new(connection: &'a Connection, table: &str) -> Self {
        let mut name = String::from(if table.starts_with("sqlite_") { "~" } else { "" });
        for character in table.chars() {
            name.extend(character.is_ascii_uppercase().then_some('^'));
            name.push(character);
        }
        Self { connection, name }
    }

    fn exists(&self) -> Result<bool> {
        let query = "SELECT 1 FROM sqlite_schema WHERE name = ?1";
        self.connection.prepare_cached(query)?.exists([&self.name])
    }

    fn timer_index(&self) -> String {
        quote(&format!("{}:timers", self.name))
    }

    pub(super) fn get(&self, keys: &[String]) -> Result<Vec<Option<Record>>> {
        let mut records = vec![None; keys.len()];
        if self.exists()? {
            let query = format!("SELECT {COLUMNS} FROM {} WHERE key = ?1", quote(&self.name));
            let mut select = self.connection.prepare_cached(&query)?;
            for (_, key, index) in sorted(keys.iter()) {
                records[index] = select.query_row([key], record).optional()?;
            }
        }
        Ok(records)
    }

    pub(super) fn scan(&self, cursor: Option<&str>, timers_only: bool) -> Result<Page> {
        let mut page = Page::default();
        if !self.exists()? {
            return Ok(page);
        }
        let filter = match timers_only {
            true => format!("INDEXED BY {} WHERE due IS NOT NULL AND", self.timer_index()),
            false => "WHERE".to_owned(),
        };
        let name = quote(&self.name);
        let query = format!("SELECT {COLUMNS}, key FROM {name} {filter} key >= ?1 ORDER BY key");
        let mut select = self.connection.prepare_cached(&query)?;
        let mut rows = select.query([cursor.unwrap_or_default()])?;
        let mut bytes = 0;
        while let Some(row) = rows.next()? {
            let key: String = row.get(5)?;
            if page.records.len() == PAGE_RECORDS || bytes >= PAGE_BYTES {
                page.next = Some(key);
                break;
            }
            let record = record(row)?;
            bytes += key.len() + record.json_bytes();
            page.records.push((unescape(key), record));
        }
        Ok(page)
    }

    pub(super) fn write(&self, records: &[(String, Option<Record>)]) -> Result<()> {
        let name = quote(&self.name);
        if !self.exists()? {
            // `value` and `previous` have no type, so that SQLite converts nothing.
            self.connection.execute_batch(&format!(
                "CREATE TABLE {name} (key TEXT PRIMARY KEY, value, txid INTEGER NOT NULL, \
                 due INTEGER, previous, previous_due INTEGER) WITHOUT ROWID;
                 CREATE INDEX {} ON {name} (key) WHERE due IS NOT NULL;",
                self.timer_index()
            ))?;
        }
        let mut upsert = self.connection.prepare_cached(&format!(
            "INSERT INTO {name} (key, {COLUMNS}) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT DO UPDATE SET ({COLUMNS}) = (?2, ?3, ?4, ?5, ?6)"
        ))?;
        let mut delete =
            self.connection.prepare_cached(&format!("DELETE FROM {name} WHERE key = ?1"))?;
        for (_, key, index) in sorted(records.iter().map(|(key, _)| key)) {
            match &records[index].1 {
                Some(Record { txid, value, previous }) => upsert.execute((
                    key,
                    txid.cast_signed(),
                    cell(value.as_ref()),
                    value.as_ref().and_then(|entry| entry.due),
                    cell(previous.as_ref()),
                    previous.as_ref().and_then(|entry| entry.due),
                ))?,
                None => delete.execute([key])?,
            };
        }
        Ok(())
    }
}

/// The stored keys in order, each with its index. The leading bytes come first as a number, which
/// settles most comparisons without a cache miss.
fn sorted<'k>(keys: impl Iterator<Item = &'k String>) -> Vec<(u64, Cow<'k, str>, usize)> {
    let mut keys: Vec<_> = (keys.map(|key| escape(key)).enumerate())
        .map(|(index, key)| {
            let leading = std::array::from_fn(|at| key.as_bytes().get(at).copied().unwrap_or(0));
            (u64::from_be_bytes(leading), key, index)
        })
        .collect();
    keys.sort_unstable();
    keys
}

/// A JSON number is stored as a number, so that `ORDER BY value` works, if it reads back the same.
fn cell(entry: Option<&Entry>) -> ValueRef<'_> {
    let Some(Entry { json, .. }) = entry else { return ValueRef::Null };
    let digits = json.strip_prefix('-').unwrap_or(json);
    let is_plain = json == "0" || matches!(digits.as_bytes(), [b'1'..=b'9', ..]);
    match json.parse() {
        Ok(integer) if is_plain => ValueRef::Integer(integer),
        _ => match json.parse() {
            Ok(real) if real_to_json(real) == *json => ValueRef::Real(real),
            _ => ValueRef::Text(json.as_bytes()),
        },
    }
}

fn real_to_json(real: f64) -> String {
    serde_json::Value::from(real).to_string()
}

struct Json(String);

impl FromSql for Json {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(Self(match value {
            ValueRef::Integer(integer) => integer.to_string(),
            ValueRef::Real(real) => real_to_json(real),
            _ => value.as_str()?.to_owned(),
        }))
    }
}

fn record(row: &Row) -> Result<Record> {
    let entry = |column: usize| {
        let json: Option<Json> = row.get(column)?;
        json.map(|Json(json)| row.get(column + 1).map(|due| Entry { json, due })).transpose()
    };
    Ok(Record {
        txid: row.get::<_, i64>(0)?.cast_unsigned(),
        value: entry(1)?,
        previous: entry(3)?,
    })
}
