//! A store meets a program that has changed.

use serde::{Deserialize, Serialize};
use stormglass::{prelude::*, store::Memory};
use stormglass_tests::{Shards, seeds};

use crate::{assert_says, refusal};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Tally {
    count: u64,
}

impl From<u64> for Tally {
    fn from(count: u64) -> Self {
        Self { count }
    }
}

#[derive(Default)]
struct Tallying;

impl Aggregate for Tallying {
    type In = AnyTuple;
    type Value = Tally;

    fn init(&self, _: &AnyTuple) -> Tally {
        Tally { count: 1 }
    }

    fn combine(&self, tally: &mut Tally, other: Tally) {
        tally.count += other.count;
    }
}

/// A release of one program, which counts the last digits of the numbers below a limit.
macro_rules! release {
    ($module:ident, $spout:ident, $key:ty, $(#[$attribute:meta])* $state:ident: $type:ty) => {
        mod $module {
            use super::*;

            topology! {
                #[semantics(exactly_once)]
                pub topology Digits(limit: u64) {
                    spout $spout: Shards<u64, TransactionalSpout> = Shards::below(*limit);
                    bolt digit: Map<u64, $key> = Map::new(|n| (n % 10) as $key);
                    $(#[$attribute])*
                    state $state: $type;
                    $spout -> digit;
                    digit -> $state by fields(self);
                }
            }
        }
    };
}

release!(first, numbers, u8, counts: Opaque<u8, Count>);
release!(renamed, numbers, u8, totals: Opaque<u8, Count>);
release!(renamed_well, numbers, u8, #[stored("counts")] totals: Opaque<u8, Count>);
release!(other_spout, source, u8, counts: Opaque<u8, Count>);
release!(other_kind, numbers, u8, counts: Transactional<u8, Count>);
release!(other_key, numbers, u16, counts: Opaque<u16, Count>);
release!(other_value, numbers, u8, counts: Opaque<u8, Tallying>);
release!(second, numbers, u8, #[stored("counts", version = 2, from = u64)] counts: Opaque<u8, Tallying>);
release!(third, numbers, u8, #[stored("counts", version = 3, from = Tally)] counts: Opaque<u8, Tallying>);

fn used_store() -> Memory {
    let store = Memory::non_atomic();
    first::Digits::test(20).store(store.clone()).run().unwrap();
    store
}

#[test]
fn changes_that_would_miscount_are_refused_and_change_nothing() {
    let store = used_store();
    let refusals = [
        (refusal(renamed::Digits::test(30).store(store.clone()).run()), "#[stored(\"counts\")]"),
        (refusal(other_spout::Digits::test(30).store(store.clone()).run()), "name it `numbers`"),
        (refusal(other_kind::Digits::test(30).store(store.clone()).run()), "stored as `Opaque`"),
        (
            refusal(other_key::Digits::test(30).store(store.clone()).run()),
            "keys of u8, but declared with u16",
        ),
        (refusal(other_value::Digits::test(30).store(store.clone()).run()), "is no `Tally`"),
        (refusal(third::Digits::test(30).store(store.clone()).run()), "version = 2"),
    ];
    refusals.iter().for_each(|(message, cause)| assert_says(message, &[cause]));
    let done = renamed_well::Digits::test(30).store(store).run().unwrap();
    assert_eq!(done.totals.get(7).unwrap(), Some(3));
}

#[test]
fn a_migration_survives_crashes_and_runs_once() {
    for seed in seeds(30) {
        let store = used_store();
        second::Digits::test(30).store(store.clone()).seed(seed).crashes(4).run().unwrap();
        let done = second::Digits::test(40).store(store.clone()).run().unwrap();
        let tallies = done.counts.iter().collect::<Result<Vec<_>>>().unwrap();
        assert_eq!(
            tallies,
            Vec::from_iter((0..10).map(|digit| (digit, Tally { count: 4 }))),
            "seed {seed}"
        );
        assert_says(&refusal(first::Digits::test(40).store(store).run()), &["version 2", "newer"]);
    }
}

#[test]
fn a_float_that_json_cannot_hold_is_refused() {
    topology! {
        #[semantics(exactly_once)]
        topology Ratios {
            spout floats: Shards<f64, OpaqueSpout> = Shards::new([vec![f64::INFINITY]]);
            state total: Opaque<(), Sum<f64>>;
            floats -> total by global;
        }
    }
    let stored = Ratios::test().store(Memory::new()).run();
    assert_says(&refusal(stored), &["`total`", "the float inf"]);
}
