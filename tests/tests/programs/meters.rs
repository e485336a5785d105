//! A partitioned spout and a store of its own, checked by the conformance suite and the test kit.
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use stormglass::prelude::*;
use stormglass::store::{Changes, Page, Record, Store, conformance};

const SITES: [&str; 3] = ["north", "south", "west"];

struct Reading {
    site: String,
    watts: u64,
}

impl Measure for Reading {
    type Number = u64;

    fn measure(&self) -> u64 {
        self.watts
    }
}

/// A log for each site, whose reading at offset n is n watts.
struct Logs {
    length: u64,
}

impl PartitionedSpout for Logs {
    type Out = Reading;
    type Kind = TransactionalSpout;
    type Position = u64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(SITES.map(String::from).into())
    }

    fn cut(&mut self, _: &str, &from: &u64) -> Result<Cut<u64>> {
        Ok(if from < self.length { Cut::Until(self.length.min(from + 16)) } else { Cut::Exhausted })
    }

    fn read(&mut self, site: &str, range: Range<u64>, out: &mut Vec<Reading>) -> Result<()> {
        out.extend(range.map(|watts| Reading { site: site.into(), watts }));
        Ok(())
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
struct Contents {
    head: Option<String>,
    tables: BTreeMap<String, BTreeMap<String, Record>>,
}

/// One JSON file for each topology, replaced whole by a rename.
#[derive(Default)]
struct JsonStore {
    path: PathBuf,
    lock: Option<File>,
    contents: Contents,
}

impl JsonStore {
    fn new(dir: &Path) -> Self {
        Self { path: dir.join("unclaimed"), ..Self::default() }
    }
}

impl Store for JsonStore {
    fn is_atomic(&self) -> bool {
        true
    }

    fn claim(&mut self, topology: &str) -> Result<Option<String>> {
        self.path.set_file_name(topology);
        let lock = File::create(self.path.with_extension("lock"))?;
        lock.try_lock().map_err(Error::permanent)?;
        self.lock = Some(lock);
        self.contents = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Contents::default(),
            bytes => serde_json::from_slice(&bytes?)?,
        };
        Ok(self.contents.head.clone())
    }

    fn get(&mut self, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        let table = self.contents.tables.get(table);
        Ok(keys.iter().map(|key| table?.get(key).cloned()).collect())
    }

    fn scan(&mut self, table: &str, _cursor: Option<&str>, _timers_only: bool) -> Result<Page> {
        let table = self.contents.tables.get(table).cloned().unwrap_or_default();
        Ok(Page { records: table.into_iter().collect(), next: None })
    }

    fn write(&mut self, changes: &[Changes], head: Option<&str>) -> Result<()> {
        let mut next = self.contents.clone();
        for Changes { table, records } in changes {
            let table = next.tables.entry(table.clone()).or_default();
            for (key, record) in records {
                match record {
                    Some(record) => table.insert(key.clone(), record.clone()),
                    None => table.remove(key),
                };
            }
        }
        next.head = head.map(String::from).or(next.head);
        let draft = self.path.with_extension("new");
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(&next)?)?;
        file.sync_all()?;
        fs::rename(draft, &self.path)?;
        File::open(self.path.with_file_name("."))?.sync_all()?;
        self.contents = next;
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Meters(length: u64) {
        spout logs: Logs = Logs { length: *length };
        state usage: Transactional<String, (Count, Sum<Reading>)>;

        logs -> usage by fields(site);
    }
}

#[test]
fn runs() -> Result<()> {
    let dir = std::env::temp_dir().join(format!("meters-{}", std::process::id()));
    fs::create_dir(&dir)?;
    conformance::check(|| Ok(JsonStore::new(&dir)))?;
    Meters::test(100).check(0..20)?;

    // The logs grow between the runs, and the second goes on from the first.
    for (length, new, watts) in [(100, 300, 4950), (250, 450, 31_125)] {
        let done = Meters::run(length, Options::new().workers(2).store(JsonStore::new(&dir)))?;
        assert_eq!(done.counters("logs").map(|logs| logs.emitted), Some(new));
        for site in SITES {
            assert_eq!(done.usage.get(site)?, Some((length, watts)));
        }
    }
    Ok(fs::remove_dir_all(dir)?)
}
