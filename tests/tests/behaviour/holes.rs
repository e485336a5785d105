//! The places where Trident miscounts, each on a store without transactions.

use std::ops::Range;

use stormglass::{
    SpoutKind,
    prelude::*,
    store::{Changes, Entry, Memory, Page, Record, Store},
};

use crate::{assert_says, refusal};

/// Once, it writes a batch's records, or none of them, and then fails before the head.
struct Torn {
    store: Memory,
    fault: Option<(bool, Error)>,
}

impl Store for Torn {
    fn is_atomic(&self) -> bool {
        false
    }

    fn claim(&mut self, topology: &str) -> Result<Option<String>> {
        self.store.claim(topology)
    }

    fn get(&mut self, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        self.store.get(table, keys)
    }

    fn scan(&mut self, table: &str, cursor: Option<&str>, timers_only: bool) -> Result<Page> {
        self.store.scan(table, cursor, timers_only)
    }

    fn write(&mut self, changes: &[Changes], head: Option<&str>) -> Result<()> {
        match self.fault.take_if(|_| !changes.is_empty()) {
            Some((writes, error)) => {
                self.store.write(if writes { changes } else { &[] }, None).and(Err(error))
            }
            None => self.store.write(changes, head),
        }
    }
}

/// The letters of a text, as far as they are there.
struct Letters<Kind>(&'static str, std::marker::PhantomData<Kind>);

impl<Kind: SpoutKind> PartitionedSpout for Letters<Kind> {
    type Out = char;
    type Kind = Kind;
    type Position = usize;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["text".into()])
    }

    fn cut(&mut self, _: &str, from: &usize) -> Result<Cut<usize>> {
        Ok(if *from < self.0.len() { Cut::Until(self.0.len()) } else { Cut::Exhausted })
    }

    fn read(&mut self, _: &str, range: Range<usize>, out: &mut Vec<char>) -> Result<()> {
        out.extend(self.0[range].chars());
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once, batch = "1h")]
    topology OpaqueCount(text: &'static str) {
        spout letters: Letters<OpaqueSpout> = Letters(&text, Default::default());
        state counts: Opaque<char, Count>;
        letters -> counts by fields(self);
    }

    #[semantics(exactly_once, batch = "1h")]
    topology TransactionalCount(text: &'static str) {
        spout letters: Letters<TransactionalSpout> = Letters(&text, Default::default());
        state counts: Transactional<char, Count>;
        letters -> counts by fields(self);
    }

    #[semantics(exactly_once)]
    topology Fed(input: Channel<char>) {
        spout letters: Channel<char> = Channel::clone(&input);
        state counts: Opaque<char, Count>;
        letters -> counts by fields(self);
    }
}

fn on(store: &Memory) -> Options {
    Options::new().workers(2).store(store.clone())
}

fn torn(store: &Memory, writes: bool, error: Error) -> Options {
    Options::new().workers(2).store(Torn { store: store.clone(), fault: Some((writes, error)) })
}

fn counts(done: Result<Done<TransactionalCountStates>>) -> [Option<u64>; 2] {
    let done = done.unwrap();
    ['a', 'b'].map(|letter| done.counts.get(letter).unwrap())
}

fn plant(store: &Memory, txid: u64) {
    let record =
        Record { txid, value: Some(Entry { json: "7".into(), due: None }), previous: None };
    let mut store = store.clone();
    store.claim("TransactionalCount").unwrap();
    store
        .write(
            &[Changes { table: "counts".into(), records: vec![("a".into(), Some(record))] }],
            None,
        )
        .unwrap();
}

#[test]
fn a_key_that_an_opaque_replay_lacks_is_not_counted_twice() {
    let store = Memory::non_atomic();
    assert_eq!(
        refusal(OpaqueCount::run("ab", torn(&store, true, Error::permanent("crash")))),
        "crash"
    );
    assert_eq!(OpaqueCount::run("a", on(&store)).unwrap().counts.get('b').unwrap(), None);
    let done = OpaqueCount::run("ab", on(&store)).unwrap();
    assert_eq!(['a', 'b'].map(|letter| done.counts.get(letter).unwrap()), [Some(1), Some(1)]);
}

#[test]
fn the_cache_does_not_hide_a_write_that_failed() {
    let store = Memory::non_atomic();
    assert_eq!(
        counts(TransactionalCount::run("aab", torn(&store, false, Error::new("hiccup")))),
        [Some(2), Some(1)]
    );
    assert_eq!(counts(TransactionalCount::run("aab", on(&store))), [Some(2), Some(1)]);
}

#[test]
fn a_batch_in_doubt_is_replayed_as_it_was_though_the_input_has_grown() {
    let store = Memory::non_atomic();
    assert_eq!(
        refusal(TransactionalCount::run("aab", torn(&store, true, Error::permanent("crash")))),
        "crash"
    );
    assert_eq!(counts(TransactionalCount::run("aabab", on(&store))), [Some(3), Some(2)]);
}

#[test]
fn an_old_process_is_fenced() {
    let store = Memory::non_atomic();
    let ((old_feeder, old_input), (feeder, input)) = (channel(8), channel(8));
    let old = Fed::start(old_input, on(&store)).unwrap();
    let new = Fed::start(input, on(&store)).unwrap();
    old_feeder.send('a').unwrap();
    assert_says(&refusal(old.stop()), &["another run has taken over"]);
    feeder.send('b').unwrap();
    assert_eq!(new.stop().unwrap().counts.iter().collect::<Result<Vec<_>>>().unwrap(), [('b', 1)]);
}

#[test]
fn a_newer_stored_txid_is_never_overwritten() {
    let store = Memory::non_atomic();
    assert_eq!(counts(TransactionalCount::run("a", on(&store))), [Some(1), None]);
    plant(&store, 99);
    assert_says(&refusal(TransactionalCount::run("aa", on(&store))), &["`counts`", "batch 99"]);
    assert_eq!(counts(TransactionalCount::run("a", on(&store))), [Some(7), None]);
}

#[test]
fn txids_go_on_from_the_store() {
    let store = Memory::non_atomic();
    for (text, count) in [("a", 1), ("aa", 2), ("aaa", 3)] {
        assert_eq!(counts(TransactionalCount::run(text, on(&store))), [Some(count), None]);
    }
    let headless = Memory::non_atomic();
    plant(&headless, 1);
    assert_says(&refusal(TransactionalCount::run("a", on(&headless))), &["`counts`", "no head"]);
}
