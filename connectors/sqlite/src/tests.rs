use std::fs;

use stormglass_core::store::Entry;
use stormglass_kit::conformance;
use tempfile::{TempDir, tempdir};

use super::*;

/// The records `key N`, with the value N, for each N in `numbers`.
fn counts(table: &str, numbers: std::ops::Range<usize>, txid: u64) -> Changes {
    let value = |n: usize| Some(Entry { json: n.to_string(), due: None });
    let record = |n| (format!("key {n}"), Some(Record { txid, value: value(n), previous: None }));
    Changes { table: table.into(), records: numbers.map(record).collect() }
}

fn place() -> (TempDir, PathBuf) {
    let folder = tempdir().unwrap();
    let path = folder.path().join("state.db");
    (folder, path)
}

fn claimed(path: &Path) -> Result<Sqlite> {
    let mut store = Sqlite::open(path)?;
    store.claim("T")?;
    Ok(store)
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, path: &Path, cause: &str) {
    let error = result.err().expect("it was accepted");
    let message = error.to_string();
    assert!(error.is_permanent(), "{message}");
    assert!(message.starts_with(path.to_str().unwrap()) && message.contains(cause), "{message}");
}

#[track_caller]
fn assert_refused_untouched(path: &Path, cause: &str) {
    let before = fs::read(path).unwrap();
    assert_refused(claimed(path), path, cause);
    assert_eq!(fs::read(path).unwrap(), before);
}

#[test]
fn conforms() {
    let (_folder, path) = place();
    conformance::check(|| Sqlite::open(&path)).unwrap();
}

#[test]
fn a_person_can_query_it_while_the_job_runs() {
    let (_folder, path) = place();
    let mut store = claimed(&path).unwrap();
    store.write(&[counts("counts", 0..12, 1)], None).unwrap();
    let reader = Connection::open(&path).unwrap();
    let query = "select key, value from counts order by value desc";
    let top: (String, i64) = reader.query_row(query, [], |row| row.try_into()).unwrap();
    assert_eq!(top, ("key 11".to_owned(), 11));
}

#[test]
fn a_write_needs_no_statement_journal() {
    let (_folder, path) = place();
    let mut store = claimed(&path).unwrap();
    store.write(&[counts("counts", 0..3, 1)], None).unwrap();
    // SQLite keeps one if a step can end in ABORT, which is 2 in its bytecode.
    let aborts = |statement: &str| {
        let mut steps = store.connection.prepare(&format!("EXPLAIN {statement}")).unwrap();
        let steps =
            steps.raw_query().mapped(|row| Ok((row.get::<_, String>(1)?, row.get::<_, i64>(3)?)));
        steps
            .map(|step| step.unwrap())
            .any(|(code, action)| code.starts_with("Halt") && action == 2)
    };
    assert!(aborts("REPLACE INTO counts (key) VALUES (?), (?)"));
    assert!(!aborts(&Table::new(&store.connection, "counts").upsert(5, 2)));
}

#[test]
fn a_claim_leaves_the_file_as_it_was() {
    let (_folder, path) = place();
    claimed(&path).unwrap().write(&[counts("counts", 0..3, 1)], Some("{}")).unwrap();
    let before = fs::read(&path).unwrap();
    drop(claimed(&path).unwrap());
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
#[cfg(unix)]
fn a_second_run_is_refused_under_any_spelling() {
    let (folder, path) = place();
    let link = folder.path().join("link.db");
    std::os::unix::fs::symlink(&path, &link).unwrap();
    let _first = claimed(&link).unwrap();
    for spelling in [&path, &link, &folder.path().join("./state.db")] {
        assert_refused(claimed(spelling), spelling, "in use by another process");
    }
    let hard = folder.path().join("hard.db");
    fs::hard_link(&path, &hard).unwrap();
    assert_refused(claimed(&hard), &hard, "hard links");
}

#[test]
fn without_the_lock_file_only_one_run_writes() {
    let (_folder, path) = place();
    let mut first = claimed(&path).unwrap();
    fs::remove_file(path.with_added_extension("lock")).unwrap();
    claimed(&path).unwrap().write(&[], Some("2")).unwrap();
    assert_refused(first.write(&[], Some("1")), &path, "taken over");
}

#[test]
fn other_files_are_refused() {
    let (folder, path) = place();
    for text in ["\n".to_owned(), "hello".to_owned(), "some text\n".repeat(1000)] {
        fs::write(&path, text).unwrap();
        assert_refused_untouched(&path, "not a SQLite database");
    }
    fs::remove_file(&path).unwrap();
    Connection::open(&path).unwrap().execute_batch("create table users (name)").unwrap();
    assert_refused_untouched(&path, "another program");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_newer_layout_is_refused() {
    let (_folder, path) = place();
    claimed(&path).unwrap().connection.execute_batch("pragma user_version = 2").unwrap();
    assert_refused_untouched(&path, "layout version 2");
}

#[test]
fn a_folder_and_a_missing_folder_are_refused() {
    let (folder, path) = place();
    assert_refused(claimed(folder.path()), folder.path(), "is a folder");
    let inside = path.join("state.db");
    assert_refused(claimed(&inside), &inside, "folder does not exist");
}

#[test]
fn a_deleted_file_stops_the_run() {
    let (_folder, path) = place();
    let mut store = claimed(&path).unwrap();
    fs::remove_file(&path).unwrap();
    assert_refused(store.write(&[], Some("{}")), &path, "deleted");
}

#[test]
fn a_full_disk_keeps_the_last_commit() {
    let (_folder, path) = place();
    let mut store = claimed(&path).unwrap();
    store.write(&[counts("counts", 0..3, 1)], Some("1")).unwrap();
    store.connection.execute_batch("pragma max_page_count = 8").unwrap();
    assert_refused(store.write(&[counts("counts", 0..9000, 2)], Some("2")), &path, "disk is full");
    drop(store);
    let mut store = Sqlite::open(&path).unwrap();
    assert_eq!(store.claim("T").unwrap().as_deref(), Some("1"));
    let page = store.scan("counts", None, false).unwrap();
    assert_eq!(page.records.iter().map(|(_, record)| record.txid).collect::<Vec<_>>(), [1, 1, 1]);
}

#[test]
fn someone_elses_transaction_is_an_outage() {
    let (_folder, path) = place();
    let mut store = claimed(&path).unwrap();
    store.connection.busy_timeout(Duration::ZERO).unwrap();
    let shell = Connection::open(&path).unwrap();
    shell.execute_batch("begin immediate").unwrap();
    assert!(store.write(&[], Some("1")).unwrap_err().is_unavailable());
    drop(shell);
    store.write(&[], Some("1")).unwrap();
}

#[test]
fn an_upsert_keeps_the_last_row_of_each_key_or_says_why_it_cannot() {
    use serde_json::json;
    use stormglass_core::Sink;

    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("out.db");
    let sink = |table| crate::SqliteSink::new(&path, table).unwrap();
    // SQL has that name for the row that is to replace another.
    let mut totals = sink("excluded").upsert(["shop"]).unwrap();
    for (txid, rows) in [(1, vec![("a", 1), ("b", 2), ("a", 3)]), (2, vec![("b", 4)])] {
        rows.into_iter().for_each(|(shop, sales)| {
            totals.write(json!({ "shop": shop, "sales": sales })).unwrap()
        });
        let batch = totals.prepare(txid).unwrap().unwrap();
        totals.publish(batch).unwrap();
    }
    let reader = rusqlite::Connection::open(&path).unwrap();
    let all: String = reader
        .query_row("SELECT group_concat(shop || sales ORDER BY shop) FROM excluded", [], |row| {
            row.get(0)
        })
        .unwrap();
    assert_eq!(all, "a3,b4");
    for (refusal, words) in [
        (
            totals.write(json!({ "shop": null, "sales": 1 })).unwrap_err(),
            "no value for its key `shop`",
        ),
        (totals.write(json!({ "shop": "c" })).unwrap_err(), "the same fields"),
        (sink("excluded").upsert(["sales"]).unwrap_err(), "a unique index on (\"sales\")"),
    ] {
        assert!(refusal.to_string().contains(words), "{refusal}");
    }
}

#[test]
fn a_table_that_does_not_fit_refuses_the_first_row_by_column() {
    use stormglass_core::Sink;

    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("out.db");
    let reader = rusqlite::Connection::open(&path).unwrap();
    reader.execute_batch("CREATE TABLE owned (shop, owner NOT NULL); CREATE TABLE typed (shop INTEGER) STRICT; CREATE TABLE fit (shop)").unwrap();
    let write = |table| {
        crate::SqliteSink::new(&path, table).unwrap().write(serde_json::json!({ "shop": "a" }))
    };
    for (table, column) in [("owned", "owned.owner"), ("typed", "typed.shop")] {
        let refusal = write(table).unwrap_err();
        assert!(refusal.is_permanent() && refusal.to_string().contains(column), "{refusal}");
    }
    write("fit").unwrap();
    assert_eq!(reader.query_row("SELECT count(*) FROM fit", [], |row| row.get(0)), Ok(0));
}
