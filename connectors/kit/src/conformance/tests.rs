use stormglass_core::{
    Error, Result,
    store::{Changes, Memory, Page, Record, Store},
};

use super::check;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    DropsPrevious,
    CutsKeysAtNul,
    FoldsTableCase,
    NeverDeletes,
    StopsAfterOnePage,
    HidesTimers,
    PagesByOffset,
    ClearsTheHead,
    NeverFences,
    FencesAsAnOutage,
}

struct Flawed(Memory, Flaw);

impl Flawed {
    fn table(&self, table: &str) -> String {
        if self.1 == Flaw::FoldsTableCase { table.to_lowercase() } else { table.to_owned() }
    }
}

impl Store for Flawed {
    fn is_atomic(&self) -> bool {
        true
    }

    fn claim(&mut self, topology: &str) -> Result<Option<String>> {
        self.0.claim(topology)
    }

    fn get(&mut self, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        self.0.get(&self.table(table), keys)
    }

    fn scan(&mut self, table: &str, cursor: Option<&str>, timers_only: bool) -> Result<Page> {
        let page = self.0.scan(&self.table(table), cursor, timers_only)?;
        Ok(match self.1 {
            Flaw::StopsAfterOnePage => Page { next: None, ..page },
            Flaw::HidesTimers if timers_only => Page::default(),
            Flaw::PagesByOffset => {
                let offset = cursor.map_or(Ok(0), str::parse)?;
                let (mut all, mut from) = (Vec::new(), Some(None::<String>));
                while let Some(cursor) = from {
                    let page = self.0.scan(table, cursor.as_deref(), false)?;
                    all.extend(page.records);
                    from = page.next.map(Some);
                }
                let next = (offset + 5000 < all.len()).then(|| (offset + 5000).to_string());
                Page { records: all.into_iter().skip(offset).take(5000).collect(), next }
            }
            _ => page,
        })
    }

    fn write(&mut self, changes: &[Changes], mut head: Option<&str>) -> Result<()> {
        let mut changes = changes.to_vec();
        for Changes { table, records } in &mut changes {
            *table = self.table(table);
            records.retain(|(_, record)| record.is_some() || self.1 != Flaw::NeverDeletes);
            for (key, record) in records {
                match (self.1, record) {
                    (Flaw::DropsPrevious, Some(record)) => record.previous = None,
                    (Flaw::CutsKeysAtNul, _) => key.truncate(key.find('\0').unwrap_or(key.len())),
                    _ => {}
                }
            }
        }
        match self.1 {
            Flaw::NeverFences => drop(self.0.claim("")?),
            Flaw::ClearsTheHead => head = head.or(Some("")),
            Flaw::FencesAsAnOutage => {
                return self.0.write(&changes, head).map_err(Error::unavailable);
            }
            _ => {}
        }
        self.0.write(&changes, head)
    }
}

#[test]
fn each_flaw_breaks_its_rule() {
    for (flaw, rule) in [
        (Flaw::DropsPrevious, "as it was given"),
        (Flaw::CutsKeysAtNul, "any text is a key"),
        (Flaw::FoldsTableCase, "tables are kept apart"),
        (Flaw::NeverDeletes, "replaces or deletes"),
        (Flaw::StopsAfterOnePage, "each key once"),
        (Flaw::HidesTimers, "timers_only = true"),
        (Flaw::PagesByOffset, "each key that stays"),
        (Flaw::ClearsTheHead, "outlast the connection"),
        (Flaw::NeverFences, "never both write"),
        (Flaw::FencesAsAnOutage, "not permanent"),
    ] {
        let store = Memory::new();
        let message = check(|| Ok(Flawed(store.clone(), flaw))).unwrap_err().to_string();
        assert!(message.contains(rule), "{flaw:?}: {message}");
    }
}

#[test]
fn a_store_that_forgets_is_caught() {
    let message = check(|| Ok(Memory::new())).unwrap_err().to_string();
    assert!(message.contains("the head is None"), "{message}");
}

#[test]
fn a_store_in_use_is_left_alone() {
    let mut store = Memory::new();
    store.claim("Job").unwrap();
    store.write(&[], Some("{}")).unwrap();
    let message = check(|| Ok(store.clone())).unwrap_err().to_string();
    assert!(message.contains("a new store has no head"), "{message}");
    assert!(store.scan("records", None, false).unwrap().records.is_empty());
}

#[test]
fn the_memory_stores_conform() {
    for store in [Memory::new(), Memory::non_atomic()] {
        check(|| Ok(store.clone())).unwrap();
    }
}
