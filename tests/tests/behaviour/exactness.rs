//! Each guarantee under faults, crashes and changes of the worker count, against a sequential count.

use std::collections::BTreeMap;

use stormglass::{SpoutKind, Test, prelude::*};
use stormglass_tests::{Log, Script, Shards, seeds, sorted};

const LIMIT: u64 = 40;

/// A number's divisors stand for a line's words.
fn divisors(number: u64) -> impl Iterator<Item = u64> {
    (1..=12).filter(move |divisor| number.is_multiple_of(*divisor))
}

fn sequential() -> BTreeMap<u64, u64> {
    let mut counts = BTreeMap::new();
    (0..LIMIT).flat_map(divisors).for_each(|divisor| *counts.entry(divisor).or_default() += 1);
    counts
}

/// Emits each key's running count, and forgets a key at its third tuple.
#[derive(Default)]
struct ToThree;

impl Keyed for ToThree {
    type In = u64;
    type Value = u64;
    type Out = (u64, u64);

    fn update(
        &mut self,
        key: u64,
        slot: &mut Slot<u64>,
        out: &mut impl Emit<(u64, u64)>,
    ) -> Result<()> {
        *slot.or_default() += 1;
        out.emit((key, *slot.or_default()));
        if slot.get() == Some(&3) {
            slot.remove();
        }
        Ok(())
    }
}

fn shards<Kind: SpoutKind>() -> Shards<u64, Kind> {
    Shards::below(LIMIT)
}

fn troubled<S>(test: &mut Test<S>, seed: u64) -> Done<S> {
    let done = test.seed(seed).faults(3).crashes(4).run();
    done.unwrap_or_else(|error| panic!("seed {seed}: {error}"))
}

macro_rules! exact_pairs {
    ($($name:ident: $spout:ty, $state:ident;)*) => {$(
        #[test]
        fn $name() {
            topology! {
                #[semantics(exactly_once)]
                #[distributed]
                topology Counting(numbers: Shards<u64, $spout>) {
                    spout numbers: Shards<u64, $spout> = Shards::clone(&numbers);
                    bolt split: FlatMap<u64, u64> = FlatMap::new(divisors);
                    state counts: $state<u64, Count>;
                    sink copies: LineSink<u64>;
                    numbers -> split by shuffle;
                    split -> counts by fields(self);
                    numbers -> copies;
                }
            }
            for seed in seeds(90) {
                let mut test = Counting::test(shards());
                let copies = test.collect::<u64>("copies");
                let counts = troubled(&mut test, seed).counts.iter().collect::<Result<_>>();
                assert_eq!(counts, Ok(sequential()), "seed {seed}");
                assert_eq!(sorted(copies.take()), Vec::from_iter(0..LIMIT), "seed {seed}");
            }
        }
    )*};
}

exact_pairs! {
    transactional_into_transactional_is_exact: TransactionalSpout, Transactional;
    transactional_into_opaque_is_exact: TransactionalSpout, Opaque;
    opaque_into_opaque_is_exact: OpaqueSpout, Opaque;
}

topology! {
    #[semantics(exactly_once)]
    topology Chained(numbers: Shards<u64, OpaqueSpout>) {
        spout numbers: Shards<u64, OpaqueSpout> = Shards::clone(&numbers);
        bolt split: FlatMap<u64, u64> = FlatMap::new(divisors);
        state running: Opaque<u64, ToThree>;
        state steps: Opaque<(u64, u64), Count>;
        numbers -> split;
        split -> running by fields(self);
        running -> steps by fields(0, 1);
    }

    #[semantics(at_least_once)]
    #[distributed]
    topology NoLoss(numbers: Shards<u64, OpaqueSpout>) {
        spout numbers: Shards<u64, OpaqueSpout> = Shards::clone(&numbers);
        bolt split: FlatMap<u64, (u64, u64)> = FlatMap::new(|n| divisors(n).map(move |d| (n, d)));
        state pairs: Transactional<(u64, u64), Count>;
        sink copies: JsonLinesSink<(u64, u64)>;
        numbers -> split by shuffle;
        split -> pairs by fields(0, 1);
        split -> copies;
    }

    #[semantics(at_least_once)]
    topology NoLossFromPlain(args: (Script, Log<u64>)) {
        spout numbers: Script = args.0.clone();
        bolt pass: Map<u64, u64> = Map::new(|n| n);
        bolt seen: Map<u64, ()> = Map::new(move |n| args.1.push(n));
        numbers -> pass by shuffle;
        pass -> seen by shuffle;
    }

    #[semantics(at_most_once)]
    topology NoRepeat(args: (Shards<u64, OpaqueSpout>, Log<u64>)) {
        spout numbers: Shards<u64, OpaqueSpout> = args.0.clone();
        bolt seen: Filter<u64> = Filter::new(move |n| { args.1.push(*n); true });
        state counts: NonTransactional<u64, Count>;
        numbers -> seen by shuffle;
        seen -> counts by fields(self);
    }
}

#[test]
fn keyed_logic_that_emits_and_removes_is_exact() {
    let mut steps = BTreeMap::new();
    for (key, count) in sequential() {
        (0..count).for_each(|nth| *steps.entry((key, nth % 3 + 1)).or_default() += 1);
    }
    let mut left = sequential();
    left.retain(|_, count| {
        *count %= 3;
        *count > 0
    });
    for seed in seeds(60) {
        let done = troubled(&mut Chained::test(shards()), seed);
        assert_eq!(done.running.iter().collect::<Result<_>>(), Ok(left.clone()), "seed {seed}");
        assert_eq!(done.steps.iter().collect::<Result<_>>(), Ok(steps.clone()), "seed {seed}");
    }
}

#[test]
fn at_least_once_loses_nothing() {
    let expected = sorted((0..LIMIT).flat_map(|n| divisors(n).map(move |d| (n, d))));
    let mut repeats = 0;
    for seed in seeds(60) {
        let mut test = NoLoss::test(shards());
        let copies = test.collect::<(u64, u64)>("copies");
        let stored = sorted(troubled(&mut test, seed).pairs.iter().map(|entry| entry.unwrap().0));
        let mut copies = sorted(copies.take());
        repeats += copies.len() - expected.len().min(copies.len());
        copies.dedup();
        assert_eq!((&stored, &copies), (&expected, &expected), "seed {seed}");
    }
    assert!(repeats > 0, "the faults must cause replays");
}

#[test]
fn each_emit_of_a_plain_spout_gets_one_callback() {
    for seed in seeds(60) {
        let (script, seen) = (Script::of(0..LIMIT), Log::default());
        let done = NoLossFromPlain::test((script.clone(), seen.clone()))
            .seed(seed)
            .faults(6)
            .run()
            .unwrap();
        let ((acks, fails), mut seen) = (script.outcomes(), seen.sorted());
        seen.dedup();
        assert_eq!((&acks, &seen), (&Vec::from_iter(0..LIMIT), &acks), "seed {seed}");
        assert_eq!(
            done.counters("numbers").unwrap().emitted,
            LIMIT + fails.len() as u64,
            "seed {seed}"
        );
    }
}

#[test]
fn at_most_once_repeats_nothing() {
    let mut lost = 0;
    for seed in seeds(60) {
        let seen = Log::default();
        let done = troubled(&mut NoRepeat::test((shards(), seen.clone())), seed);
        let seen = seen.sorted();
        assert!(seen.is_sorted_by(|a, b| a < b), "seed {seed}: {seen:?}");
        assert!(done.counts.iter().all(|entry| entry.unwrap().1 == 1), "seed {seed}");
        lost += LIMIT - seen.len() as u64;
    }
    assert!(lost > 0, "the faults must cost tuples");
}
