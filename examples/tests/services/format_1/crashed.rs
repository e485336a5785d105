//! Stores of format 1 as a crash in the middle of a commit left them: with open windows, timers, an
//! intent, a batch that is not published and, at least once, windows that are not acked.

use std::{collections::BTreeMap, sync::atomic::Ordering::SeqCst};

use serde::Deserialize;
use stormglass::{
    prelude::*,
    store::{self, Changes, Entry, Record},
};
use stormglass_rig::{STORES, on_each};
use stormglass_tests::{Watched, sorted};

use super::job::{END, World, at_least_once, exactly_once};

type Stored = Option<(String, Option<i64>)>;

#[derive(Deserialize)]
struct Fixture {
    head: serde_json::Value,
    /// The table, the key, the txid, the value and the one before it.
    records: Vec<(String, String, u64, Stored, Stored)>,
    published: BTreeMap<u64, Vec<String>>,
}

/// Puts the fixture in place of whatever the store holds.
fn load(fixture: &str, url: &str) -> World {
    let Fixture { head, records, published } = serde_json::from_str(fixture).unwrap();
    let mut store = store::open(url).unwrap();
    store.claim("Beats").unwrap();
    let entry = |stored: Stored| stored.map(|(json, due)| Entry { json, due });
    for (table, key, txid, value, previous) in records {
        let record = Record { txid, value: entry(value), previous: entry(previous) };
        store.write(&[Changes { table, records: vec![(key, Some(record))] }], None).unwrap();
    }
    store.write(&[], Some(&head.to_string())).unwrap();
    let world = World::default();
    *world.published.lock().unwrap() = published;
    world.limit.store(END, SeqCst);
    world
}

fn model() -> Vec<(String, u64)> {
    let windows = (-20..END).step_by(10).flat_map(|start| {
        let count =
            move |key| (start.max(0)..END.min(start + 30)).filter(|it| it % 3 == key).count();
        (0..3).map(move |key| (format!("{start} {key}"), count(key) as u64))
    });
    sorted(windows.chain((0..3).map(|key| (format!("silent {key}"), 40))))
}

/// Kills the first run at each of its writes in turn. A run that ends leaves every table empty.
fn resume(url: &str) {
    type Run = fn(World, Options) -> Result<()>;
    let runs: [(_, Run, _); 2] = [
        (
            include_str!("exactly_once.json"),
            |world, it| exactly_once::Beats::run(world, it).map(drop),
            true,
        ),
        (
            include_str!("at_least_once.json"),
            |world, it| at_least_once::Beats::run(world, it).map(drop),
            false,
        ),
    ];
    for (fixture, run, is_exact) in runs {
        for writes in 0..100 {
            let (world, mut left) = (load(fixture, url), 0..writes);
            let kill = move |_: &[Changes], _: Option<&str>| {
                left.next().map(drop).ok_or_else(|| Error::permanent("killed"))
            };
            let first = run(
                world.clone(),
                Options::new()
                    .finish(true)
                    .workers(writes % 3 + 1)
                    .store(Watched(store::open(url).unwrap(), kill)),
            );
            run(world.clone(), Options::new().finish(true).state(url)).unwrap();
            let published = world.published.lock().unwrap();
            let lines = published.values().flatten().map(|line| line.split_once('=').unwrap());
            let found =
                sorted(lines.map(|(name, count)| (name.to_owned(), count.parse::<u64>().unwrap())));
            if is_exact {
                assert_eq!(found, model(), "killed after {writes} writes");
            }
            for (name, count) in model() {
                assert!(
                    found.iter().any(|it| it.0 == name && it.1 >= count),
                    "{name} after {writes}: {found:?}"
                );
            }
            match first {
                Ok(()) => break,
                Err(error) => {
                    assert!(error.to_string().contains("killed") && writes < 99, "{error}")
                }
            }
        }
    }
}

#[test]
fn they_open_whole_on_each_store_wherever_the_first_run_is_killed() {
    resume(tempfile::tempdir().unwrap().path().join("state.db").to_str().unwrap());
    on_each(&STORES, |server| resume(&server.url()));
}
