//! The simulator finds what is really broken: the pairs that do not compile, and a broken acker.

use std::{
    collections::BTreeSet,
    marker::PhantomData,
    ops::Range,
    sync::{Arc, Mutex},
};

use crate::{
    __private::{Follows, KeepsTxid, Replays, Same},
    SpoutKind,
    prelude::*,
};

// In this crate's tests alone, every pair passes the check.
impl Replays for Queue {}
impl<K, L> Follows<Queue> for Transactional<K, L> {}
impl Same<TransactionalSpout> for OpaqueSpout {}
impl<K, L, S: ?Sized> KeepsTxid<S> for NonTransactional<K, L> {}
impl<K, L, S: ?Sized> Follows<S> for NonTransactional<K, L> {}

const LIMIT: u64 = 30;

/// What lies outside the process, and so outlives its crashes.
#[derive(Clone)]
struct World(Arc<Mutex<(fastrand::Rng, BTreeSet<u64>)>>);

impl World {
    fn new() -> Self {
        Self(Arc::new(Mutex::new((fastrand::Rng::with_seed(0), (0..LIMIT).collect()))))
    }
}

/// A log, of which a different amount is there at each look.
struct Log<Kind>(World, PhantomData<Kind>);

impl<Kind: SpoutKind> PartitionedSpout for Log<Kind> {
    type Out = u64;
    type Kind = Kind;
    type Position = u64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["log".into()])
    }

    fn cut(&mut self, _: &str, &from: &u64) -> Result<Cut<u64>> {
        let to = LIMIT.min(from + self.0.0.lock().unwrap().0.u64(1..6));
        Ok(if to > from { Cut::Until(to) } else { Cut::Exhausted })
    }

    fn read(&mut self, _: &str, range: Range<u64>, out: &mut Vec<u64>) -> Result<()> {
        out.extend(range);
        Ok(())
    }
}

/// A queue that delivers again what was not acked when its reader died.
struct Queue(World, Vec<u64>);

impl Queue {
    fn new(world: &World) -> Self {
        Self(world.clone(), world.0.lock().unwrap().1.iter().copied().collect())
    }
}

impl Spout for Queue {
    type Out = u64;
    type Id = u64;

    fn next(&mut self, out: &mut SpoutOutput<u64, u64>) -> Result<Next> {
        let Some(number) = self.1.pop() else { return Ok(Next::Exhausted) };
        out.emit(number, number);
        Ok(Next::More)
    }

    fn ack(&mut self, number: u64) {
        self.0.0.lock().unwrap().1.remove(&number);
    }

    fn fail(&mut self, number: u64, _: &Failure, out: &mut SpoutOutput<u64, u64>) -> Result<()> {
        out.emit(number, number);
        Ok(())
    }
}

/// The first of `$seeds` whose total is wrong.
macro_rules! miscount {
    ($seeds:expr, $world:ident, $spout:ty = $make:expr, $state:ident) => {{
        topology! {
            #[semantics(exactly_once)]
            topology Pair($world: World) {
                spout numbers: $spout = $make;
                bolt digit: Map<u64, u64> = Map::new(|n| n % 4);
                state counts: $state<u64, Count>;
                numbers -> digit by shuffle;
                digit -> counts by fields(self);
            }
        }
        $seeds.find(|&seed| {
            let done = Pair::test(World::new()).seed(seed).faults(2).crashes(4).run().unwrap();
            done.counts.iter().map(|entry| entry.unwrap().1).sum::<u64>() != LIMIT
        })
    }};
    ($seeds:expr, $kind:ty, $state:ident) => {
        miscount!($seeds, world, Log<$kind> = Log(World::clone(&world), PhantomData), $state)
    };
    ($seeds:expr, $state:ident) => {
        miscount!($seeds, world, Queue = Queue::new(&world), $state)
    };
}

#[test]
fn the_three_allowed_pairs_are_exact() {
    assert_eq!(miscount!(0..100, TransactionalSpout, Transactional), None);
    assert_eq!(miscount!(0..100, TransactionalSpout, Opaque), None);
    assert_eq!(miscount!(0..100, OpaqueSpout, Opaque), None);
}

#[test]
fn each_of_the_six_other_pairs_miscounts() {
    let seeds = [
        miscount!(0..2000, TransactionalSpout, NonTransactional),
        miscount!(0..2000, OpaqueSpout, Transactional),
        miscount!(0..2000, OpaqueSpout, NonTransactional),
        miscount!(0..2000, Transactional),
        miscount!(0..2000, Opaque),
        miscount!(0..2000, NonTransactional),
    ];
    println!("the first seed that miscounts: {seeds:?}");
    assert!(seeds.iter().all(Option::is_some), "{seeds:?}");
}

#[test]
fn the_checker_fails_when_the_acker_hides_failures() {
    topology! {
        #[semantics(at_least_once)]
        topology Tracked {
            spout numbers: Log<OpaqueSpout> = Log(World::new(), PhantomData);
            bolt pass: Map<u64, u64> = Map::new(|n| n);
            state seen: Opaque<u64, Count>;
            numbers -> pass by shuffle;
            pass -> seen by fields(self);
        }
    }
    let mut test = Tracked::test();
    test.check(0..50).unwrap();
    test.scenario.hides_failures = true;
    let message = test.check(0..50).unwrap_err().to_string();
    assert!(message.contains("`seen` has no value for the key"), "{message}");
}

#[test]
fn the_checker_fails_when_the_output_of_a_state_is_lost() {
    #[derive(Default)]
    struct Distinct;

    impl Keyed for Distinct {
        type In = u64;
        type Value = ();
        type Out = u64;

        fn update(&mut self, id: u64, seen: &mut Slot<()>, out: &mut impl Emit<u64>) -> Result<()> {
            if seen.get().is_none() {
                seen.set(());
                out.emit(id);
            }
            Ok(())
        }
    }

    topology! {
        #[semantics(at_least_once)]
        topology Firsts {
            spout numbers: Log<OpaqueSpout> = Log(World::new(), PhantomData);
            state firsts: Opaque<u64, Distinct>;
            bolt pass: Map<u64, u64> = Map::new(|n| n);
            state seen: Opaque<u64, Count>;
            numbers -> firsts by fields(self);
            firsts -> pass;
            pass -> seen by fields(self);
        }
    }
    let mut test = Firsts::test();
    test.check(0..30).unwrap();
    test.scenario.hides_failures = true;
    let message = test.check(0..30).unwrap_err().to_string();
    assert!(message.contains("which comes of what `firsts` has emitted"), "{message}");
}

const TUPLES: u64 = 1 << 20;

/// The messages and the bytes between processes of one worker each, and the commits.
fn traffic(workers: usize, blocks: u64) -> ((usize, usize), usize) {
    topology! {
        #[semantics(exactly_once, batch = "1h")]
        #[distributed]
        topology Shuffled {
            spout blocks: Channel<u64> = channel(1).1;
            bolt expand: FlatMap<u64, u64> = FlatMap::new(|block| block..block + TUPLES / 256);
            bolt pass: Map<u64, u64> = Map::new(|n| n % 1000);
            state counts: Opaque<u64, Count>;
            blocks -> expand;
            expand -> pass by shuffle;
            pass -> counts by fields(self);
        }
    }
    let mut test = Shuffled::test();
    let starts = (0..blocks).map(|block| block * TUPLES / 256);
    let mut run = test.feed("blocks", starts).workers(workers).start().unwrap();
    let done = run.end().unwrap();
    assert_eq!(done.counters("pass").unwrap().executed, blocks * TUPLES / 256);
    (run.sim.traffic, run.sim.commits)
}

#[test]
fn the_messages_of_a_round_grow_with_the_workers_and_not_their_square() {
    let [few, many] = [16, 64]
        .map(|workers| traffic(workers, 0))
        .map(|((messages, _), rounds)| messages / rounds);
    assert!(many < 5 * few, "{few}, {many}");
}

/// Prints the table in the manual's page on clusters.
#[test]
#[ignore = "a measurement, which takes a minute"]
fn count_the_traffic_of_large_clusters() {
    for workers in [4, 16, 64, 256] {
        let [(empty, rounds), (full, _)] = [0, 256].map(|blocks| traffic(workers, blocks));
        let per_tuple = |all: usize, empty: usize| (all - empty) as f64 / TUPLES as f64;
        let (messages, bytes) = (per_tuple(full.0, empty.0), per_tuple(full.1, empty.1));
        println!(
            "| {workers} | {messages:.4} | {bytes:.1} | {} | {} |",
            empty.0 / rounds,
            empty.1 / rounds
        );
    }
}
