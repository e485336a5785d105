//! Tuples as the rows of a SQL table. A batch and the note that it was written are one transaction.

use std::{
    fmt,
    marker::PhantomData,
    path::{Path, PathBuf},
};

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use serde::Serialize;
use stormglass_core::{Error, Result, Resuming, Sink, store::to_json, type_name};

use stormglass_kit::batches::{Batch, Batches, Link, REMEMBERED_WRITERS};

use super::{
    APPLICATION_ID, BUSY_TIMEOUT, explain, file,
    rows::{self, Upsert},
};

/// Inserts each tuple as a row of a SQLite table, with a column for each field. Readers see each
/// committed batch once, also after a crash.
///
/// `T` is a struct or a map. A field that is itself a list or a struct is stored as JSON. The table
/// and any missing columns are created, so make it first if you want types or indexes. A batch that
/// the table refuses stops every run, until the table takes it.
pub struct SqliteSink<T> {
    path: PathBuf,
    table: String,
    connection: Connection,
    batches: Batches,
    upsert: Upsert,
    /// Whether the table has taken a row on trial.
    fits: bool,
    /// The JSON of each tuple, after a comma.
    rows: String,
    tuples: PhantomData<fn(T)>,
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
            // Less would not sync the removal of a journal, and a power cut would undo the batch.
            connection
                .execute_batch("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")
                .map_err(explain)?;
            Ok(connection)
        };
        Ok(Self {
            connection: open().map_err(|error| error.context(path.display()))?,
            path: path.into(),
            table: table.into(),
            batches: Batches::default(),
            upsert: Upsert::default(),
            fits: false,
            rows: String::new(),
            tuples: PhantomData,
        })
    }

    /// Keeps one row for each value of these fields: a later tuple replaces an earlier one. A new table
    /// has them as its primary key.
    ///
    /// # Errors
    ///
    /// If the table exists, and has no unique index on just these columns.
    pub fn upsert(mut self, key: impl IntoIterator<Item: Into<String>>) -> Result<Self> {
        let upsert =
            Upsert::new(&self.connection, &self.table, key.into_iter().map(Into::into).collect());
        self.upsert = upsert.map_err(|error| error.context(&self))?;
        Ok(self)
    }

    /// Inserts a row and takes it back, so that a misfit shows before anything commits.
    fn rehearse(&mut self, row: &str) -> Result<()> {
        let trial = self.connection.transaction().map_err(explain)?;
        match rows::insert(&trial, (&self.table, &self.upsert.key), &format!("[{row}]")) {
            // A lock says nothing of the table, and `publish` waits for it.
            Err(error) if error.is_unavailable() => Ok(()),
            outcome => outcome,
        }
    }

    fn place(&self) -> String {
        format!("{} {}", self.connection.path().unwrap_or_default(), self.table)
    }
}

impl<T: Serialize + 'static> Sink for SqliteSink<T> {
    type In = T;
    type Prepared = Batch;

    const SINGLE: bool = true;

    fn write(&mut self, tuple: T) -> Result<()> {
        let row = to_json(&tuple)?;
        if !row.starts_with("{\"") {
            return Err(Error::permanent(format_args!(
                "a row needs named fields, and `{}` has none",
                type_name::<T>()
            )));
        }
        rows::check(&row)?;
        self.upsert.check(&row)?;
        if !self.fits {
            self.rehearse(&row)
                .map_err(|error| error.context(format_args!("{self} does not take the row")))?;
            self.fits = true;
        }
        self.rows.extend([",", &row]);
        Ok(())
    }

    fn prepare(&mut self, txid: u64) -> Result<Option<Batch>> {
        let rows = std::mem::take(&mut self.rows);
        Ok(rows.strip_prefix(',').map(|rows| self.batches.of(txid, format!("[{rows}]"))))
    }

    fn publish(&mut self, batch: Batch) -> Result<()> {
        publish(&mut self.connection, (&self.table, &self.upsert.key), &batch)
            .map_err(|error| error.context(format_args!("cannot write {self}")))
    }

    fn mark(&self, batch: &Batch) -> Option<String> {
        Some(batch.mark(&self.place()))
    }

    fn disagreement(&mut self, store: &Resuming) -> Result<Option<String>> {
        let found = last(&self.connection, &store.name, &self.table).map_err(explain)?;
        let how = self.batches.resume(store, found, &self.place());
        Ok(how.map(|how| format!("the last batch in {self} {how}")))
    }
}

fn publish(
    connection: &mut Connection,
    (table, key): (&str, &[String]),
    batch: &Batch,
) -> Result<()> {
    let transaction =
        connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(explain)?;
    if note(&transaction, table, batch).map_err(explain)? {
        rows::insert(&transaction, (table, key), &batch.rows)?;
    }
    transaction.commit().map_err(explain)
}

/// Notes that the batch is written, and says whether that is new.
fn note(connection: &Connection, table: &str, batch: &Batch) -> rusqlite::Result<bool> {
    connection.execute_batch(&format!(
        r#"CREATE TABLE IF NOT EXISTS "stormglass:written" (writer INTEGER UNIQUE, txid INTEGER);
           CREATE TABLE IF NOT EXISTS "stormglass:last" (sink, output, batch, UNIQUE (sink, output));
           DELETE FROM "stormglass:written"
           WHERE rowid <= (SELECT max(rowid) - {REMEMBERED_WRITERS} FROM "stormglass:written");"#
    ))?;
    let note = r#"INSERT INTO "stormglass:written" VALUES (?1, ?2)
                  ON CONFLICT DO UPDATE SET txid = ?2 WHERE txid < ?2"#;
    let is_new = connection.execute(note, (batch.writer, batch.txid))? > 0;
    // After a gap the old note stays, so that the next comparison finds the gap.
    if let Some(Link { sink, after }) = batch.link.as_ref().filter(|_| is_new)
        && last(connection, sink, table)? == *after
    {
        let note = r#"REPLACE INTO "stormglass:last" VALUES (?1, ?2, ?3)"#;
        connection.execute(note, (sink, table, batch.id()))?;
    }
    Ok(is_new)
}

/// The id of the last batch that this sink has written to the table, if that is still there.
fn last(connection: &Connection, sink: &str, table: &str) -> rusqlite::Result<Option<String>> {
    if !connection.table_exists(None, "stormglass:last")? {
        return Ok(None);
    }
    let query = r#"SELECT batch FROM "stormglass:last"
                   WHERE sink = ?1 AND output = ?2 AND EXISTS (SELECT 1 FROM pragma_table_info(?2))"#;
    connection.query_row(query, (sink, table), |row| row.get(0)).optional()
}

impl<T> fmt::Display for SqliteSink<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` of {}", self.table, self.path.display())
    }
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
    use stormglass_kit::sql::quote;

    fn batch(sink: &mut SqliteSink<Value>, txid: u64, row: Value) -> String {
        sink.write(row).unwrap();
        to_json(&sink.prepare(txid).unwrap().unwrap()).unwrap()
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
    fn a_cell_is_its_value_or_the_batch_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let mut sink = SqliteSink::new(folder.path().join("out.db"), "t").unwrap();
        let ask = |sink: &SqliteSink<Value>, query: &str| -> String {
            sink.connection.query_row(query, [], |row| row.get(0)).unwrap()
        };
        assert_eq!(ask(&sink, "SELECT '' || synchronous FROM pragma_synchronous"), "3");
        sink.connection.execute_batch("CREATE TABLE t (id INTEGER)").unwrap();
        sink.write(json!({"id": 1, "new": 3})).unwrap();
        let both = batch(&mut sink, 1, json!({"ID": 2, "New": 4}));
        sink.publish(serde_json::from_str(&both).unwrap()).unwrap();
        let error = sink.write(json!({"id": 1, "ID": 2})).unwrap_err().to_string();
        assert!(error.contains("`ID` and `id`"), "{error}");
        let huge = batch(&mut sink, 2, json!({"id": u64::MAX}));
        let error = sink.publish(serde_json::from_str(&huge).unwrap()).unwrap_err().to_string();
        assert!(error.contains("18446744073709551615") && error.contains("TEXT"), "{error}");
        assert_eq!(
            ask(&sink, "SELECT json_group_array(json_array(id, new)) FROM t"),
            "[[1,3],[2,4]]"
        );
    }

    #[test]
    fn a_table_that_is_not_as_the_store_left_it_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let [path, backup] = ["out.db", "backup.db"].map(|name| folder.path().join(name));
        let resume = |path: &Path, mark: &Option<String>| {
            let mut sink = SqliteSink::<Value>::new(path, "t").unwrap();
            let how = sink.disagreement(&Resuming::new("Job.out", mark.clone())).unwrap();
            (sink, how.is_some())
        };
        let (mut marks, mut pending) = (vec![None], String::new());
        for txid in 1..=3 {
            let (mut sink, disagrees) = resume(&path, marks.last().unwrap());
            assert!(!disagrees);
            pending = batch(&mut sink, txid, json!({"n": txid}));
            marks.push(sink.mark(&serde_json::from_str(&pending).unwrap()));
            sink.publish(serde_json::from_str(&pending).unwrap()).unwrap();
            if txid == 1 {
                std::fs::copy(&path, &backup).unwrap();
            }
        }
        let verdicts = || Vec::from_iter(marks.iter().map(|mark| resume(&path, mark).1));
        assert_eq!(verdicts(), [true, true, true, false]);
        assert!(!resume(&folder.path().join("other.db"), &marks[3]).1);
        std::fs::copy(&backup, &path).unwrap();
        resume(&path, &None).0.publish(serde_json::from_str(&pending).unwrap()).unwrap();
        assert!(resume(&path, &marks[3]).1, "the second batch is missing");
        std::fs::remove_file(&path).unwrap();
        assert_eq!(verdicts(), [false, true, true, true]);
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
