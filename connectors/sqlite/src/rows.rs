//! JSON objects as the rows of a table. To SQLite, names that differ only in case are one column.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use stormglass_core::{Error, Result};
use stormglass_kit::sql::{excluded, quote, quoted};

use super::explain;

/// Refuses an object that has two values for one column.
pub(super) fn check(row: &str) -> Result<()> {
    if !row.bytes().any(|byte| byte.is_ascii_uppercase()) {
        return Ok(());
    }
    let fields: BTreeMap<String, IgnoredAny> = serde_json::from_str(row)?;
    match columns(fields.into_keys()).into_iter().find(|spellings| spellings.len() > 1) {
        Some(spellings) => Err(Error::permanent(format_args!(
            "the fields `{}` would share a column",
            spellings.join("` and `")
        ))),
        None => Ok(()),
    }
}

/// The key by which rows replace each other. Without one, they are appended.
#[derive(Default)]
pub(super) struct Upsert {
    pub key: Vec<String>,
    /// Those of the first row. One that a later row lacked would keep its value or not, as the batches fall.
    fields: Vec<String>,
}

impl Upsert {
    pub fn new(connection: &Connection, table: &str, key: Vec<String>) -> Result<Self> {
        if key.is_empty() {
            return Err(Error::permanent("`upsert` needs at least one field"));
        }
        let (name, columns) = (quote(table), quoted(&key));
        let trial = format!(
            "INSERT INTO {name} ({columns}) SELECT {columns} FROM {name} WHERE true ON CONFLICT ({columns}) DO NOTHING"
        );
        if connection.table_exists(None, table).map_err(explain)?
            && let Err(error) = connection.prepare(&trial)
        {
            return Err(explain(error)
                .context(format_args!("`upsert` needs a unique index on ({columns})")));
        }
        Ok(Self { key, fields: Vec::new() })
    }

    pub fn check(&mut self, row: &str) -> Result<()> {
        if self.key.is_empty() {
            return Ok(());
        }
        let row: BTreeMap<String, &RawValue> = serde_json::from_str(row)?;
        if let Some(field) =
            self.key.iter().find(|field| row.get(*field).is_none_or(|it| it.get() == "null"))
        {
            return Err(Error::permanent(format_args!("a row has no value for its key `{field}`")));
        }
        if self.fields.is_empty() {
            self.fields.extend(row.into_keys());
        } else if !row.keys().eq(&self.fields) {
            return Err(Error::permanent(format_args!(
                "with `upsert`, each row needs the same fields: {}",
                quoted(&self.fields)
            )));
        }
        Ok(())
    }
}

/// The spellings of each column, in the order of their first use.
fn columns(fields: impl IntoIterator<Item = String>) -> Vec<Vec<String>> {
    let mut columns: Vec<Vec<String>> = Vec::new();
    for field in fields {
        match columns.iter_mut().find(|known| known[0].eq_ignore_ascii_case(&field)) {
            Some(spellings) => spellings.push(field),
            None => columns.push(vec![field]),
        }
    }
    columns
}

/// Inserts a JSON array of objects, and makes the table and the columns that are missing.
pub(super) fn insert(
    connection: &Connection,
    (table, key): (&str, &[String]),
    rows: &str,
) -> Result<()> {
    let fields =
        "SELECT DISTINCT cell.key, '' FROM json_each(?1) AS line, json_each(line.value) AS cell";
    let columns = columns(pairs(connection, fields, rows)?.into_iter().map(|(field, _)| field));
    let names = quoted(columns.iter().map(|spellings| &spellings[0]));
    let (name, key) = (quote(table), quoted(key));
    let [primary, conflict] = match &*key {
        "" => Default::default(),
        _ => [
            format!(", PRIMARY KEY ({key})"),
            format!(
                "WHERE true ON CONFLICT ({key}) DO UPDATE SET ({names}) = ({})",
                excluded(columns.iter().map(|it| &it[0]))
            ),
        ],
    };
    connection
        .execute(&format!("CREATE TABLE IF NOT EXISTS {name} ({names}{primary})"), [])
        .map_err(explain)?;
    let present = pairs(connection, "SELECT name, upper(type) FROM pragma_table_info(?1)", table)?;
    let (mut parameters, mut cells) = (vec![rows.to_owned()], Vec::new());
    for spellings in &columns {
        let declared = present.iter().find(|(it, _)| it.eq_ignore_ascii_case(&spellings[0]));
        if declared.is_none() {
            let add = format!("ALTER TABLE {name} ADD COLUMN {}", quote(&spellings[0]));
            connection.execute(&add, []).map_err(explain)?;
        }
        let mut values = Vec::new();
        for field in spellings {
            let path = format!("$.{}", serde_json::json!(field));
            if declared.is_some_and(|(_, kind)| is_numeric(kind)) {
                refuse_huge(connection, rows, field, &path)?;
            }
            parameters.push(path);
            // Such an integer would become a float, and so is kept as text.
            let (nth, is_huge) = (parameters.len(), is_huge(parameters.len()));
            values.push(format!("iif({is_huge}, value -> ?{nth}, value ->> ?{nth})"));
        }
        cells.push(format!("coalesce({}, NULL)", values.join(", ")));
    }
    let insert = format!(
        "INSERT INTO {name} AS target ({names}) SELECT {} FROM json_each(?1) {conflict}",
        cells.join(", ")
    );
    connection.execute(&insert, rusqlite::params_from_iter(parameters)).map(drop).map_err(explain)
}

fn pairs(connection: &Connection, query: &str, parameter: &str) -> Result<Vec<(String, String)>> {
    let mut select = connection.prepare(query).map_err(explain)?;
    select.query_map([parameter], |row| row.try_into()).and_then(Iterator::collect).map_err(explain)
}

/// Whether the field at the path in this parameter is an integer beyond 64 bits with a sign.
fn is_huge(nth: usize) -> String {
    format!("typeof(value ->> ?{nth}) = 'real' AND json_type(value, ?{nth}) = 'integer'")
}

/// Whether SQLite turns text into a number in a column of this type.
fn is_numeric(kind: &str) -> bool {
    let keeps_text = ["CHAR", "CLOB", "TEXT", "BLOB"].iter().any(|word| kind.contains(word));
    kind.contains("INT") || !(keeps_text || kind.is_empty())
}

fn refuse_huge(connection: &Connection, rows: &str, field: &str, path: &str) -> Result<()> {
    let query = format!("SELECT value -> ?2 FROM json_each(?1) WHERE {}", is_huge(2));
    let huge = connection.query_row(&query, (rows, path), |row| row.get::<_, String>(0));
    match huge.optional().map_err(explain)? {
        Some(number) => Err(Error::permanent(format_args!(
            "the column `{field}` would round {number}; give it the type TEXT, or none"
        ))),
        None => Ok(()),
    }
}
