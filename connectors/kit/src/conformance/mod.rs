//! A test of the [`Store`] contract, to run on a store of your own.
//!
//! It cannot crash your store, so it does not show that a write is atomic or survives a power cut.

use std::{
    collections::BTreeMap,
    time::{SystemTime, UNIX_EPOCH},
};

use stormglass_core::{
    Error, Result,
    store::{Changes, Entry, Record, Store},
};

mod samples;
#[cfg(test)]
mod tests;

use samples::{counts, record};

/// More keys than a page or a request is likely to hold.
const MANY: usize = 12_000;
/// A scan of more pages than this is taken to go round in a circle.
const MAX_PAGES: usize = 10 * MANY;

/// Checks a store against every rule of [`Store`] that can be seen from outside.
///
/// Each call of `open` must give a new connection to the same place. Use a place that you can throw
/// away: the check leaves data there, under a topology named `conformance_` and a number.
///
/// ```
/// # use {stormglass_core::store::Memory, stormglass_kit::conformance};
///
/// let store = Memory::new();
/// conformance::check(|| Ok(store.clone())).unwrap();
/// ```
///
/// # Errors
///
/// The first rule that the store breaks, and how.
pub fn check<S: Store>(mut open: impl FnMut() -> Result<S>) -> Result<()> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?;
    let topology = format!("conformance_{}", now.as_nanos());
    let mut store = open()?;
    rule("a new store has no head", || same("the head", store.claim(&topology)?, None))?;

    let mut model = Model { store, tables: BTreeMap::new(), head: None };
    rule("a table that was never written is empty", || model.verify_table("unwritten"))?;
    rule("a record comes back as it was given", || model.records())?;
    rule("a write replaces or deletes, and may be repeated", || model.rewrites())?;
    rule("any text is a key of its own", || model.keys())?;
    rule("tables are kept apart", || model.tables())?;
    rule("a scan gives each key once", || model.scans())?;
    rule("a scan gives each key that stays once, whatever is written", || model.busy_scans())?;
    rule("timers come in the order of their time, a page at a time", || model.timers())?;
    rule("a peek shows the store, and leaves it to its owner", || {
        model.peeks(&mut open()?, &topology)
    })?;

    let mut model = rule("records and the last head outlast the connection", || {
        model
            .write(&[], Some(&format!(r#"{{"b": "é\u0000", "a": "{}"}}"#, "x".repeat(1 << 20))))?;
        model.write(&[counts("rewrites", 0..2, 9)], None)?;
        model.reopen(&mut open, &topology)
    })?;
    rule("two processes never both write", || {
        let second = open().and_then(|mut store| store.claim(&topology).map(|head| (store, head)));
        if let Ok((second, head)) = second {
            same("the second process's head", &head, &model.head)?;
            let mut first = std::mem::replace(&mut model.store, second);
            expect_fenced(&mut first)?;
            model.verify_table("rewrites")?;
            model.write(&[counts("rewrites", 1..3, 10)], None)?;
            expect_fenced(&mut first)?;
        } else {
            model.write(&[counts("rewrites", 1..3, 10)], Some("{}"))?;
        }
        model.reopen(&mut open, &topology).map(drop)
    })
}

fn rule<T>(name: &str, check: impl FnOnce() -> Result<T>) -> Result<T> {
    check().map_err(|error| Error::permanent(format_args!("broken rule \"{name}\": {error}")))
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, found: T, wanted: T) -> Result<()> {
    if found == wanted {
        return Ok(());
    }
    let (found, wanted) = (format!("{found:?}"), format!("{wanted:?}"));
    Err(Error::new(format_args!("{what:.200} is {found:.200}, but should be {wanted:.200}")))
}

fn expect_fenced(store: &mut impl Store) -> Result<()> {
    let deletion = Changes { table: "rewrites".into(), records: vec![("key 0".into(), None)] };
    for (what, changes, head) in [
        ("an update", vec![counts("rewrites", 1..2, 99)], None),
        ("a new key", vec![counts("rewrites", 99..100, 99)], None),
        ("a deletion", vec![deletion], None),
        ("a head", vec![], Some("99")),
    ] {
        let mut outcome = store.write(&changes, head);
        // The successor may have ended this connection, which looks like an outage at first.
        if outcome.as_ref().is_err_and(Error::is_unavailable) {
            outcome = store.write(&changes, head);
        }
        let outcome = match outcome {
            Err(error) if error.is_permanent() => continue,
            Err(error) => format!("failed with an error that is not permanent: {error}"),
            Ok(()) => "succeeded".to_owned(),
        };
        return Err(Error::new(format_args!("after a second claim, writing {what} {outcome}")));
    }
    Ok(())
}

/// A store beside what it should hold. A deleted key stays in the model as `None`.
struct Model<S> {
    store: S,
    tables: BTreeMap<String, BTreeMap<String, Option<Record>>>,
    head: Option<String>,
}

impl<S: Store> Model<S> {
    fn records(&mut self) -> Result<()> {
        let records = samples::records().into_iter().enumerate();
        let records = records.map(|(n, record)| (n.to_string(), Some(record))).collect();
        self.write(&[Changes { table: "records".into(), records }], Some("1"))?;
        self.verify_table("records")
    }

    fn keys(&mut self) -> Result<()> {
        let records = samples::keys().into_iter().enumerate();
        let records = records.map(|(n, key)| (key, Some(record(1, n)))).collect();
        let mut changes = [Changes { table: "keys".into(), records }];
        self.write(&changes, None)?;
        self.verify_table("keys")?;
        changes[0].records.iter_mut().step_by(2).for_each(|(_, record)| *record = None);
        self.write(&changes, None)?;
        self.verify_table("keys")
    }

    fn tables(&mut self) -> Result<()> {
        let tables = samples::tables();
        for first in [100, 1] {
            let changes: Vec<_> =
                tables.iter().zip(first..).map(|(name, n)| counts(name, 0..2, n)).collect();
            self.write(&changes, Some("2"))?;
        }
        tables.iter().try_for_each(|table| self.verify_table(table))
    }

    fn rewrites(&mut self) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut choices: Vec<_> = samples::records().into_iter().rev().take(5).map(Some).collect();
        choices.extend([None, None]);
        for _ in 0..12 {
            let mut changes = [counts("rewrites", random.usize(..10)..random.usize(10..20), 0)];
            for (_, record) in &mut changes[0].records {
                record.clone_from(&choices[random.usize(..choices.len())]);
            }
            for _ in 0..random.usize(1..3) {
                self.write(&changes, Some("3"))?;
            }
            self.verify_table("rewrites")?;
        }
        self.write(&[], None)?;
        self.write(&[counts("rewrites", 0..0, 0)], None)?;
        same("the answer to no keys", self.store.get("rewrites", &[])?, vec![])
    }

    fn scans(&mut self) -> Result<()> {
        let mut changes = counts("many", 0..MANY, 1);
        let records = changes.records.iter_mut().filter_map(|(_, record)| record.as_mut());
        for value in records.step_by(3).filter_map(|record| record.value.as_mut()) {
            value.due = Some(1);
        }
        self.write(&[changes], None)?;
        self.verify_table("many")
    }

    /// After the first page, deletes half of that page and adds as many keys as the table had.
    fn busy_scans(&mut self) -> Result<()> {
        let first = self.store.scan("many", None, false)?;
        let doomed = first.records.iter().step_by(2).map(|(key, _)| (key.clone(), None));
        let mut changes = counts("many", MANY..2 * MANY, 2);
        changes.records.extend(doomed);
        self.write(&[changes], None)?;
        let mut seen = first.records;
        if first.next.is_some() {
            seen.extend(self.scan("many", first.next, false)?);
        }
        let mut times = BTreeMap::new();
        seen.iter().for_each(|(key, _)| *times.entry(key).or_insert(0) += 1);
        for (key, _) in counts("many", 0..MANY, 1).records {
            if self.tables["many"][&key].is_some() {
                same(&format!("the count of {key:?}"), times.get(&key).unwrap_or(&0), &1)?;
            }
        }
        Ok(())
    }

    fn timers(&mut self) -> Result<()> {
        let dues = [Some(i64::MIN), Some(-1), Some(7), Some(7), Some(7), Some(i64::MAX), None];
        let timed = samples::keys().into_iter().zip(dues.into_iter().cycle());
        let mut wanted = Vec::from_iter(timed.clone().filter_map(|(key, due)| Some((due?, key))));
        let records = timed.map(|(key, due)| {
            let value = Some(Entry { json: "1".into(), due });
            (
                key,
                Some(Record {
                    txid: 1,
                    value,
                    previous: Some(Entry { json: "0".into(), due: Some(0) }),
                }),
            )
        });
        self.write(&[Changes { table: "timers".into(), records: records.collect() }], None)?;
        let mut found = self.store.timers("timers", i64::MIN, None, 2)?;
        while let Some((from, after)) = found.last().filter(|_| found.len() <= wanted.len()) {
            let page = self.store.timers("timers", *from, Some(after), 2)?;
            if page.is_empty() {
                break;
            }
            found.extend(page);
        }
        same("whether their times rise", found.is_sorted_by_key(|timer| timer.0), true)?;
        found.sort();
        wanted.sort();
        same("the list of timers", &found, &wanted)?;
        let later = wanted.iter().filter(|timer| timer.0 >= 7).count();
        same(
            "the count of those from 7 on",
            self.store.timers("timers", 7, None, 1000)?.len(),
            later,
        )?;
        same("those of no table", self.store.timers("unwritten", 0, None, 1)?, vec![])
    }

    /// A store need not be able to peek.
    fn peeks(&mut self, other: &mut S, topology: &str) -> Result<()> {
        let Ok(head) = other.peek(topology) else { return Ok(()) };
        same("the head", &head, &self.head)?;
        std::mem::swap(&mut self.store, other);
        let verdict =
            ["unwritten", "keys", "many"].iter().try_for_each(|table| self.verify_table(table));
        std::mem::swap(&mut self.store, other);
        verdict.and_then(|()| self.write(&[counts("many", 0..2, 3)], Some("4")))
    }

    fn write(&mut self, changes: &[Changes], head: Option<&str>) -> Result<()> {
        for Changes { table, records } in changes {
            self.tables.entry(table.clone()).or_default().extend(records.iter().cloned());
        }
        self.head = head.map(String::from).or(self.head.take());
        self.store.write(changes, head)
    }

    fn reopen(self, open: &mut impl FnMut() -> Result<S>, topology: &str) -> Result<Self> {
        let Self { store, tables, head } = self;
        drop(store);
        let mut model = Self { store: open()?, tables, head };
        same("the head", &model.store.claim(topology)?, &model.head)?;
        let tables: Vec<_> = model.tables.keys().cloned().collect();
        tables.iter().try_for_each(|table| model.verify_table(table))?;
        Ok(model)
    }

    fn scan(
        &mut self,
        table: &str,
        mut cursor: Option<String>,
        timers_only: bool,
    ) -> Result<Vec<(String, Record)>> {
        let mut records = Vec::new();
        for _ in 0..MAX_PAGES {
            let page = self.store.scan(table, cursor.as_deref(), timers_only)?;
            records.extend(page.records);
            cursor = page.next;
            if cursor.is_none() || records.len() > MAX_PAGES {
                return Ok(records);
            }
        }
        Err(Error::new(format_args!("the scan of `{table}` does not end")))
    }

    fn verify_table(&mut self, table: &str) -> Result<()> {
        let mut wanted = self.tables.get(table).cloned().unwrap_or_default();
        wanted.insert("never written".to_owned(), None);
        // Out of order, and with a key twice.
        let keys: Vec<_> = wanted.keys().rev().chain(wanted.keys().take(1)).cloned().collect();
        let found = self.store.get(table, &keys)?;
        same("the number of records that `get` gives", found.len(), keys.len())?;
        for (key, found) in keys.iter().zip(&found) {
            same(&format!("in `{table}`, `get` of {key:?}"), found, &wanted[key])?;
        }
        if let Some(reader) = self.store.reader() {
            same(&format!("what the reader gets of `{table}`"), reader(table, &keys)?, found)?;
        }
        for timers_only in [false, true] {
            let mut unseen = wanted.clone();
            for (key, found) in self.scan(table, None, timers_only)? {
                let what = format!("in `{table}`, the scan's (next) record of {key:?}");
                same(&what, Some(found), unseen.remove(&key).flatten())?;
            }
            let needed = |record: &Record| !timers_only || record.has_timer();
            let missed = unseen.iter().find(|(_, record)| record.as_ref().is_some_and(needed));
            let what = format!("what a scan of `{table}` with timers_only = {timers_only} misses");
            same(&what, missed, None)?;
        }
        Ok(())
    }
}
