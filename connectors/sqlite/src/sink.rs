//! Tuples as the rows of a SQL table. A batch and the note that it was written are one transaction.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    marker::PhantomData,
    path::{Path, PathBuf},
};

use rusqlite::{Connection, TransactionBehavior};
use serde::{Deserialize, Serialize};
use stormglass_core::{Error, Result, Sink, store::encode, type_name};
use stormglass_kit::sql::quote;

use super::{APPLICATION_ID, BUSY_TIMEOUT, explain, file};

/// A batch comes again only from the few instances before a crash.
const REMEMBERED_WRITERS: i64 = 1024;

/// Inserts each tuple as a row of a SQLite table, with a column for each field. Readers see each
/// committed batch once, also after a crash.
///
/// `T` is a struct or a map. A field that is itself a list or a struct is stored as JSON. The table
/// and any missing columns are created, so make it first if you want types, keys or indexes. Give
/// a key `ON CONFLICT REPLACE` or `IGNORE`: a batch that the table refuses stops every run.
pub struct SqliteSink<T> {
    path: PathBuf,
    table: String,
    connection: Connection,
    /// Tells this instance's batches from those of a run that had the same txids.
    writer: i64,
    /// The JSON of each tuple, after a comma.
    rows: String,
    tuples: PhantomData<fn(T)>,
}

#[derive(Serialize, Deserialize)]
pub struct Rows {
    writer: i64,
    txid: i64,
    /// A JSON array of objects.
    rows: String,
}

impl<T> SqliteSink<T> {
    /// Writes to this table of the database at `path`, which is created if it is missing.
    ///
    /// # Errors
    ///
    /// If the file cannot be opened, is no database, or holds a topology's state.
    pub fn new(path: impl AsRef<Path>, table: &str) -> Result<Self> {
        let path = path.as_ref();
        let open = || {
            let connection = Connection::open(file::resolve(path)?).map_err(explain)?;
            connection.busy_timeout(BUSY_TIMEOUT).map_err(explain)?;
            let owner =
                connection.pragma_query_value(None, "application_id", |row| row.get::<_, i32>(0));
            if APPLICATION_ID == owner.map_err(explain)? {
                return Err(Error::permanent(
                    "it holds a state: give the output a file of its own",
                ));
            }
            Ok(connection)
        };
        Ok(Self {
            connection: open().map_err(|error| error.context(path.display()))?,
            path: path.into(),
            table: table.into(),
            writer: RandomState::new().hash_one(table).cast_signed(),
            rows: String::new(),
            tuples: PhantomData,
        })
    }
}

impl<T: Serialize + 'static> Sink for SqliteSink<T> {
    type In = T;
    type Prepared = Rows;

    const SINGLE: bool = true;

    fn write(&mut self, tuple: T) -> Result<()> {
        let row = encode(&tuple)?;
        if !row.starts_with("{\"") {
            return Err(Error::permanent(format_args!(
                "a row needs named fields, and `{}` has none",
                type_name::<T>()
            )));
        }
        self.rows.extend([",", &row]);
        Ok(())
    }

    fn prepare(&mut self, txid: u64) -> Result<Option<Rows>> {
        let rows = std::mem::take(&mut self.rows).strip_prefix(',').map(|rows| format!("[{rows}]"));
        Ok(rows.map(|rows| Rows { writer: self.writer, txid: txid.cast_signed(), rows }))
    }

    fn publish(&mut self, batch: Rows) -> Result<()> {
        insert(&mut self.connection, &self.table, &batch)
            .map_err(|error| explain(error).context(self.path.display()))
    }
}

fn insert(connection: &mut Connection, table: &str, batch: &Rows) -> rusqlite::Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch(&format!(
        r#"CREATE TABLE IF NOT EXISTS "stormglass:written" (writer INTEGER UNIQUE, txid INTEGER);
           DELETE FROM "stormglass:written"
           WHERE rowid <= (SELECT max(rowid) - {REMEMBERED_WRITERS} FROM "stormglass:written");"#
    ))?;
    let note = r#"INSERT INTO "stormglass:written" VALUES (?1, ?2)
                  ON CONFLICT DO UPDATE SET txid = ?2 WHERE txid < ?2"#;
    if transaction.execute(note, (batch.writer, batch.txid))? == 0 {
        return Ok(());
    }
    let names = |query: &str, parameter: &str| -> rusqlite::Result<Vec<String>> {
        transaction.prepare(query)?.query_map([parameter], |row| row.get(0))?.collect()
    };
    let fields =
        "SELECT DISTINCT cell.key FROM json_each(?1) AS line, json_each(line.value) AS cell";
    let fields = names(fields, &batch.rows)?;
    let columns = Vec::from_iter(fields.iter().map(|field| quote(field))).join(", ");
    let name = quote(table);
    transaction.execute(&format!("CREATE TABLE IF NOT EXISTS {name} ({columns})"), [])?;
    let present = names("SELECT name FROM pragma_table_info(?1)", table)?;
    for field in fields.iter().filter(|f| !present.iter().any(|it| it.eq_ignore_ascii_case(f))) {
        transaction.execute(&format!("ALTER TABLE {name} ADD COLUMN {}", quote(field)), [])?;
    }
    // An integer beyond 64 bits with a sign would become a float, and so is kept as text.
    let cell = |nth| {
        let is_huge =
            format!("typeof(value ->> ?{nth}) = 'real' AND json_type(value, ?{nth}) = 'integer'");
        format!("iif({is_huge}, value -> ?{nth}, value ->> ?{nth})")
    };
    let cells = Vec::from_iter((2..fields.len() + 2).map(cell));
    let paths = Vec::from_iter(fields.iter().map(|f| format!("$.{}", serde_json::json!(f))));
    transaction.execute(
        &format!("INSERT INTO {name} ({columns}) SELECT {} FROM json_each(?1)", cells.join(", ")),
        rusqlite::params_from_iter([&batch.rows].into_iter().chain(&paths)),
    )?;
    transaction.commit()
}

impl<T> fmt::Debug for SqliteSink<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqliteSink").field(&self.path).field(&self.table).finish()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{Sqlite, Store};

    fn batch(sink: &mut SqliteSink<Value>, txid: u64, row: Value) -> String {
        sink.write(row).unwrap();
        encode(&sink.prepare(txid).unwrap().unwrap()).unwrap()
    }

    #[test]
    fn each_batch_is_inserted_once_and_text_stays_text() {
        let folder = tempfile::tempdir().unwrap();
        let (path, table) = (folder.path().join("out.db"), "x\"; DROP TABLE y; --");
        let open = || SqliteSink::<Value>::new(&path, table).unwrap();
        let (mut first, mut second) = (open(), open());
        let batches = [
            batch(&mut first, 1, json!({"a.\"b": "'); --", "n": u64::MAX})),
            batch(&mut first, 2, json!({"a.\"b": "007", "n": [2.5, null]})),
            batch(&mut second, 1, json!({"n": 0.1, "new": true})),
        ];
        assert!(second.prepare(2).unwrap().is_none());
        for batch in batches.iter().chain(&batches) {
            open().publish(serde_json::from_str(batch).unwrap()).unwrap();
        }
        let all = format!(
            r#"SELECT json_group_array(json_array("a.""b", n, new)) FROM {}"#,
            quote(table)
        );
        let rows: String = first.connection.query_row(&all, [], |row| row.get(0)).unwrap();
        assert_eq!(
            rows,
            r#"[["'); --","18446744073709551615",null],["007","[2.5,null]",null],[null,0.1,1]]"#
        );
    }

    #[test]
    fn what_would_make_no_table_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let mut sink = SqliteSink::new(folder.path().join("out.db"), "t").unwrap();
        assert!(sink.write((1, 2)).unwrap_err().to_string().contains("named fields"));
        let state = folder.path().join("state.db");
        Sqlite::open(&state).unwrap().claim("T").unwrap();
        let error = SqliteSink::<Value>::new(&state, "t").unwrap_err();
        assert!(error.to_string().contains("a file of its own"), "{error}");
    }
}
