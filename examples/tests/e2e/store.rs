//! The file `state.db` of a scratch folder, as any SQLite client sees it.

use rusqlite::{Connection, OpenFlags, types::Value};

use crate::harness::Scratch;

impl Scratch {
    pub fn sql(&self) -> Connection {
        Connection::open(self.path("state.db")).unwrap()
    }

    /// The bytes of input that are committed. It is 0 while the store is still being made.
    pub fn position(&self) -> usize {
        let query = r#"SELECT sum(atom) FROM "stormglass:head", json_tree(head)
                       WHERE key = 'offset'"#;
        Connection::open_with_flags(self.path("state.db"), OpenFlags::SQLITE_OPEN_READ_ONLY)
            .and_then(|store| store.query_row(query, [], |row| row.get::<_, u32>(0)))
            .map_or(0, |offset| offset as usize)
    }

    /// Every row of every table.
    pub fn dump(&self) -> Vec<Vec<Value>> {
        let store = self.sql();
        let rows = |query: &str| -> Vec<Vec<Value>> {
            let mut select = store.prepare(query).unwrap();
            let columns = select.column_count();
            let rows = select.query_map([], |row| (0..columns).map(|at| row.get(at)).collect());
            rows.unwrap().map(Result::unwrap).collect()
        };
        let mut all = rows("SELECT name FROM sqlite_schema WHERE type = 'table'");
        for table in all.clone() {
            let [Value::Text(name)] = &table[..] else { panic!("{table:?}") };
            all.extend(rows(&format!(r#"SELECT * FROM "{name}""#)));
        }
        all
    }
}
