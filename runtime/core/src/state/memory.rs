//! The store that lives and dies with the process. Only the last handle to claim it can write.

use std::{
    collections::BTreeMap,
    fmt,
    ops::Bound,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use crate::api::{Changes, Error, Page, Reader, Record, Result, Store, refusal};

const PAGE_RECORDS: usize = 1024;

type Tables = BTreeMap<String, BTreeMap<String, Record>>;
type Hook = Box<dyn FnMut() -> Option<Error> + Send>;

/// State in memory. Clones share their contents, so a test can restart a topology on a clone.
#[derive(Default)]
pub struct Memory {
    contents: Arc<Mutex<Contents>>,
    non_atomic: bool,
    /// The value of `Contents::claims` after this handle's claim.
    claim: Option<u64>,
    faults: Option<Hook>,
}

#[derive(Default)]
struct Contents {
    /// No table is empty.
    tables: Tables,
    head: Option<String>,
    claims: u64,
}

impl Memory {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty store without transactions, like Memcached: it writes one record at a time, from the
    /// last to the first, and then the head.
    pub fn non_atomic() -> Self {
        Self { non_atomic: true, ..Self::default() }
    }

    /// Asks `hook` wherever a real store could fail: before a read, before and after an atomic
    /// write, and before each record and the head of any other. A clone has no hook.
    pub(crate) fn with_faults(self, hook: impl FnMut() -> Option<Error> + Send + 'static) -> Self {
        Self { faults: Some(Box::new(hook)), ..self }
    }

    fn fault(&mut self) -> Result<()> {
        self.faults.as_mut().and_then(|hook| hook()).map_or(Ok(()), Err)
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn writable(&mut self) -> Result<MutexGuard<'_, Contents>> {
        self.fault()?;
        let contents = self.contents();
        match self.claim {
            Some(claim) if claim == contents.claims => Ok(contents),
            Some(_) => Err(refusal::fenced().context("the memory store")),
            None => Err(refusal::unclaimed()),
        }
    }
}

impl Contents {
    fn apply(&mut self, table: &str, records: &[(String, Option<Record>)]) {
        let stored = self.tables.entry(table.to_owned()).or_default();
        for (key, record) in records {
            match (record, stored.get_mut(key)) {
                (Some(record), Some(old)) => old.clone_from(record),
                (Some(record), None) => drop(stored.insert(key.clone(), record.clone())),
                (None, _) => drop(stored.remove(key)),
            }
        }
        if stored.is_empty() {
            self.tables.remove(table);
        }
    }
}

impl Store for Memory {
    fn is_atomic(&self) -> bool {
        !self.non_atomic
    }

    fn claim(&mut self, _topology: &str) -> Result<Option<String>> {
        let (claim, head) = {
            let mut contents = self.contents();
            contents.claims += 1;
            (contents.claims, contents.head.clone())
        };
        self.claim = Some(claim);
        Ok(head)
    }

    fn reader(&self) -> Option<Reader> {
        let store = Mutex::new(self.clone());
        let get = move |table: &str, keys: &[String]| {
            store.lock().unwrap_or_else(PoisonError::into_inner).get(table, keys)
        };
        (!self.non_atomic).then(|| Arc::new(get) as Reader)
    }

    fn peek(&mut self, _topology: &str) -> Result<Option<String>> {
        Ok(self.contents().head.clone())
    }

    fn get(&mut self, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        self.fault()?;
        let contents = self.contents();
        let table = contents.tables.get(table);
        Ok(keys.iter().map(|key| table?.get(key).cloned()).collect())
    }

    fn scan(&mut self, table: &str, cursor: Option<&str>, timers_only: bool) -> Result<Page> {
        self.fault()?;
        let contents = self.contents();
        let Some(table) = contents.tables.get(table) else { return Ok(Page::default()) };
        let start = cursor.map_or(Bound::Unbounded, Bound::Included);
        let mut rest = table
            .range::<str, _>((start, Bound::Unbounded))
            .filter(|(_, record)| !timers_only || record.has_timer())
            .map(|(key, record)| (key.clone(), record.clone()));
        let records = rest.by_ref().take(PAGE_RECORDS).collect();
        Ok(Page { records, next: rest.next().map(|(key, _)| key) })
    }

    fn write(&mut self, changes: &[Changes], head: Option<&str>) -> Result<()> {
        if self.non_atomic {
            for Changes { table, records } in changes.iter().rev() {
                for record in records.chunks(1).rev() {
                    self.writable()?.apply(table, record);
                }
            }
            if let Some(head) = head {
                self.writable()?.head = Some(head.to_owned());
            }
            return Ok(());
        }
        let mut contents = self.writable()?;
        for Changes { table, records } in changes {
            contents.apply(table, records);
        }
        if let Some(head) = head {
            contents.head = Some(head.to_owned());
        }
        drop(contents);
        self.fault()
    }
}

/// Another handle on the same contents, which has not claimed them.
impl Clone for Memory {
    fn clone(&self) -> Self {
        let contents = Arc::clone(&self.contents);
        Self { contents, non_atomic: self.non_atomic, claim: None, faults: None }
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").field("atomic", &self.is_atomic()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Writes three records and a head, with a fault at the hook's call number `at`.
    fn outcome(store: Memory, at: usize) -> (bool, usize, bool) {
        let mut calls = 0..;
        let hook = move || (calls.next() == Some(at)).then(|| Error::unavailable("down"));
        let mut faulty = store.clone().with_faults(hook);
        faulty.claim("T").unwrap();
        let record = Some(Record { txid: 1, value: None, previous: None });
        let records = ["a", "b", "c"].map(|key| (key.to_owned(), record.clone())).into();
        let written = faulty.write(&[Changes { table: "t".into(), records }], Some("{}")).is_ok();
        let records = store.contents().tables.get("t").map_or(0, BTreeMap::len);
        (written, records, store.clone().claim("T").unwrap().is_some())
    }

    #[test]
    fn a_fault_leaves_what_was_written_so_far() {
        for at in 0..4 {
            assert_eq!(outcome(Memory::non_atomic(), at), (false, at, false));
        }
        assert_eq!(outcome(Memory::non_atomic(), 4), (true, 3, true));
    }

    #[test]
    fn an_atomic_write_fails_before_or_after() {
        assert_eq!(outcome(Memory::new(), 0), (false, 0, false));
        assert_eq!(outcome(Memory::new(), 1), (false, 3, true));
        assert_eq!(outcome(Memory::new(), 2), (true, 3, true));
    }
}
