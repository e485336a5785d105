//! The server stores against real servers, which each test starts for itself. A missing server
//! fails the test: `scripts/services install` brings them.

use std::{collections::BTreeMap, ops::Range};

use stormglass::{
    Result,
    store::{self, Changes, Entry, Record, Store},
};

mod every_store;
mod memcached;
mod postgres;
mod redis;

fn claim(url: &str, topology: &str) -> Result<(Box<dyn Store>, Option<String>)> {
    let mut store = store::open(url)?;
    let head = store.claim(topology)?;
    Ok((store, head))
}

fn claimed(url: &str) -> Box<dyn Store> {
    claim(url, "Job").unwrap().0
}

/// The names of the server's risks.
fn risks(url: &str) -> Vec<String> {
    claimed(url).risks().into_iter().map(|risk| risk.name).collect()
}

fn keys(numbers: Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("key {number}")).collect()
}

/// Sets each key of `counts` to `txid`.
fn batch(numbers: Range<usize>, txid: u64) -> [Changes; 1] {
    let value = Some(Entry { json: txid.to_string(), due: None });
    let record = Some(Record { txid, value, previous: None });
    let records = keys(numbers).into_iter().map(|key| (key, record.clone())).collect();
    [Changes { table: "counts".to_owned(), records }]
}

/// Sets one key of `counts` to a number of this many digits.
fn large(digits: usize) -> [Changes; 1] {
    let mut changes = batch(0..1, 1);
    changes[0].records[0].1.as_mut().unwrap().value.as_mut().unwrap().json = "1".repeat(digits);
    changes
}

/// How many records of `counts` each txid has.
fn census(store: &mut dyn Store) -> Result<Vec<(u64, usize)>> {
    let (mut census, mut cursor) = (BTreeMap::new(), None);
    loop {
        let page = store.scan("counts", cursor.as_deref(), false)?;
        page.records.iter().for_each(|(_, record)| *census.entry(record.txid).or_insert(0) += 1);
        cursor = page.next;
        if cursor.is_none() {
            return Ok(census.into_iter().collect());
        }
    }
}

/// Calls again while the store is unavailable, as the runtime does.
fn retried<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 0..3 {
        match call() {
            Err(error) if error.is_unavailable() => {}
            outcome => return outcome,
        }
    }
    call()
}

#[track_caller]
fn assert_stops<T>(outcome: Result<T>, cause: &str) {
    let error = outcome.err().expect("it succeeded");
    let message = error.to_string();
    assert!(error.is_permanent() && message.contains(cause), "{message}");
    assert!(message.contains("://") && !message.contains("secret"), "{message}");
}

#[track_caller]
fn assert_pauses<T>(outcome: Result<T>, cause: &str) {
    let error = outcome.err().expect("it succeeded");
    assert!(error.is_unavailable() && error.to_string().contains(cause), "{error}");
}

/// Claims `url` in a process of its own with these variables, and returns the outcome.
fn claim_in_child(url: &str, variables: &[(&str, &str)]) -> String {
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "child", "--ignored", "--nocapture"]).env("CHILD_URL", url);
    stormglass_rig::succeed(child.envs(variables.iter().copied()))
}

#[test]
#[ignore = "the body of `claim_in_child`"]
fn child() {
    let Ok(url) = std::env::var("CHILD_URL") else { return };
    match claim(&url, "Job") {
        Ok(_) => println!("claimed"),
        Err(error) => println!("{error}"),
    }
}
