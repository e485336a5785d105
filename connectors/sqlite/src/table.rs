//! One state's SQL table. Keys are visited in sorted order, so that each page is touched once.

use std::{borrow::Cow, hint::black_box};

use rusqlite::{
    Connection, OptionalExtension, Result, Row,
    types::{FromSql, FromSqlResult, ValueRef},
};
use stormglass_core::store::{Entry, Page, Record};
use stormglass_kit::sql::{escape, excluded, quote, unescape};

const COLUMNS: [&str; 5] = ["txid", "value", "due", "previous", "previous_due"];
/// This many take a quarter less time than one at a time.
const ROWS_PER_STATEMENT: usize = 50;
const SMALL_ROW_BYTES: usize = 400;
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

    fn has(&self, name: &str) -> Result<bool> {
        let query = "SELECT 1 FROM sqlite_schema WHERE name = ?1";
        self.connection.prepare_cached(query)?.exists([name])
    }

    fn exists(&self) -> Result<bool> {
        self.has(&self.name)
    }

    /// Format 1 had an index of timers by key, in place of the one by time.
    fn create(&self, records: &[(String, Option<Record>)]) -> Result<()> {
        let [by_time, by_key] = ["due", "timers"].map(|index| format!("{}:{index}", self.name));
        if self.has(&by_time)? {
            return Ok(());
        }
        let [name, by_time, by_key] = [&self.name, &by_time, &by_key].map(|name| quote(name));
        // Without a rowid, SQLite reads a row whole to compare its key.
        let bytes: usize = records.iter().flat_map(|(_, it)| it).map(Record::json_bytes).sum();
        let has_large_rows = self.name.starts_with('$') || bytes > records.len() * SMALL_ROW_BYTES;
        let layout = if has_large_rows { "" } else { " WITHOUT ROWID" };
        // `value` and `previous` have no type, so that SQLite converts nothing. For a constraint
        // that an update could break, it would copy each page that a statement touches to a temporary file.
        self.connection.execute_batch(&format!(
            "CREATE TABLE IF NOT EXISTS {name} (key TEXT PRIMARY KEY, value, txid INTEGER, \
             due INTEGER, previous, previous_due INTEGER){layout};
             CREATE INDEX {by_time} ON {name} (due, key) WHERE due IS NOT NULL;
             DROP INDEX IF EXISTS {by_key};"
        ))
    }

    pub(super) fn timers(
        &self,
        from: i64,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(i64, String)>> {
        if !self.exists()? {
            return Ok(Vec::new());
        }
        let query = format!(
            "SELECT due, key FROM {} WHERE due IS NOT NULL AND (due, key) {} (?1, ?2)
             ORDER BY due, key LIMIT ?3",
            quote(&self.name),
            if after.is_some() { ">" } else { ">=" }
        );
        let bounds = (from, escape(after.unwrap_or_default()), i64::try_from(limit).unwrap_or(-1));
        let mut select = self.connection.prepare_cached(&query)?;
        select.query_map(bounds, |row| Ok((row.get(0)?, unescape(row.get(1)?))))?.collect()
    }

    pub(super) fn get(&self, keys: &[String]) -> Result<Vec<Option<Record>>> {
        let mut records = vec![None; keys.len()];
        if self.exists()? {
            let query =
                format!("SELECT {} FROM {} WHERE key = ?1", COLUMNS.join(", "), quote(&self.name));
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
        let filter = if timers_only { "WHERE due IS NOT NULL AND" } else { "WHERE" };
        let (name, columns) = (quote(&self.name), COLUMNS.join(", "));
        let query = format!("SELECT {columns}, key FROM {name} {filter} key >= ?1 ORDER BY key");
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
        self.create(records)?;
        let mut delete =
            self.connection.prepare_cached(&format!("DELETE FROM {name} WHERE key = ?1"))?;
        let mut rows = Vec::with_capacity(records.len());
        for (_, key, index) in sorted(records.iter().map(|(key, _)| key)) {
            match &records[index].1 {
                Some(record) => rows.push((key, record)),
                None => _ = delete.execute([key])?,
            }
        }
        let (many, rest) = rows.split_at(rows.len() - rows.len() % ROWS_PER_STATEMENT);
        self.replace(many, ROWS_PER_STATEMENT)?;
        self.replace(rest, 1)
    }

    /// Writes `rows` rows, each with its key and the first `given` columns. The others become null.
    pub(super) fn upsert(&self, given: usize, rows: usize) -> String {
        let values = vec![format!("(?{})", ", ?".repeat(given)); rows].join(", ");
        format!(
            "INSERT OR FAIL INTO {} AS target (key, {}) VALUES {values} ON CONFLICT (key) DO UPDATE SET ({}) = ({})",
            quote(&self.name),
            COLUMNS[..given].join(", "),
            COLUMNS.join(", "),
            excluded(COLUMNS)
        )
    }

    fn replace(&self, rows: &[(Cow<str>, &Record)], at_once: usize) -> Result<()> {
        // Only a copy from another store has previous values.
        let given = if rows.iter().any(|(_, it)| it.previous.is_some()) { 5 } else { 3 };
        let mut statement = self.connection.prepare_cached(&self.upsert(given, at_once))?;
        let due = |entry: &Option<Entry>| {
            entry.as_ref().and_then(|entry| entry.due).map_or(ValueRef::Null, ValueRef::Integer)
        };
        for rows in rows.chunks(at_once) {
            // Sorted rows lie all over the memory. In a short loop, their cache misses overlap.
            let starts = rows.iter().map(|(key, record)| {
                (key.bytes().next(), record.value.as_ref().and_then(|it| it.json.bytes().next()))
            });
            black_box(starts.max());
            let cells = rows.iter().flat_map(|(key, Record { txid, value, previous })| {
                let (key, txid) = (key.as_ref().into(), ValueRef::Integer(txid.cast_signed()));
                [
                    key,
                    txid,
                    cell(value.as_ref()),
                    due(value),
                    cell(previous.as_ref()),
                    due(previous),
                ]
                .into_iter()
                .take(1 + given)
            });
            statement.execute(rusqlite::params_from_iter(cells))?;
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
    // Each task has sorted its own, and a stable sort merges those.
    keys.sort();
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
