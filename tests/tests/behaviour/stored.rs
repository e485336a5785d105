//! A store meets a program that has changed.

use serde::{Deserialize, Serialize};
use stormglass::{
    prelude::*,
    store::{Changes, Memory},
};
use stormglass_tests::{Shards, Watched, seeds};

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
        (
            refusal(other_spout::Digits::test(30).store(store.clone()).run()),
            "#[stored(\"numbers\")]",
        ),
        (refusal(other_kind::Digits::test(30).store(store.clone()).run()), "stored as `Opaque`"),
        (
            refusal(other_key::Digits::test(30).store(store.clone()).run()),
            "keys of u8, but declared with u16",
        ),
        (refusal(other_value::Digits::test(30).store(store.clone()).run()), "stored by Count"),
        (refusal(third::Digits::test(30).store(store.clone()).run()), "version = 2"),
    ];
    refusals.iter().for_each(|(message, cause)| assert_says(message, &[cause]));
    let done = renamed_well::Digits::test(30).store(store).run().unwrap();
    assert_eq!(done.totals.get(7).unwrap(), Some(3));
}

#[test]
fn a_state_that_an_earlier_run_has_removed_is_not_taken_for_a_renamed_one() {
    topology! {
        #[semantics(exactly_once)]
        topology Digits {
            spout numbers: Shards<u64, TransactionalSpout> = Shards::below(20);
            numbers -> _;
        }
    }
    let store = used_store();
    Digits::test().store(store.clone()).run().unwrap();
    let done = renamed::Digits::test(30).store(store).run().unwrap();
    assert_eq!(done.totals.get(7).unwrap(), Some(1));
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

/// A release whose one key is set to a value, or else left as it is.
macro_rules! contact {
    ($module:ident, $value:item, $name:ident, $set:expr) => {
        mod $module {
            use super::*;

            #[derive(Debug, PartialEq, Serialize, Deserialize)]
            $value

            #[derive(Default)]
            pub struct Keep;

            impl Keyed for Keep {
                type In = u64;
                type Value = Vec<$name>;
                type Out = ();

                fn update(&mut self, _: u64, slot: &mut Slot<Self::Value>, _: &mut impl Emit<()>) -> Result<()> {
                    slot.or_default().extend($set);
                    Ok(())
                }
            }

            topology! {
                #[semantics(exactly_once)]
                pub topology Contacts(limit: u64) {
                    spout numbers: Shards<u64, OpaqueSpout> = Shards::below(*limit);
                    state book: Opaque<(), Keep>;
                    numbers -> book by global;
                }
            }
        }
    };
}

contact!(
    phone,
    pub struct V {
        phone: Option<u32>,
        score: f64,
    },
    V,
    [V { phone: Some(5), score: 0.123_456_789_012 }]
);
contact!(
    small,
    pub struct V {
        scores: [f32; 3],
    },
    V,
    [V { scores: [1e-6, 1e14, 0.1] }]
);
contact!(
    wide,
    pub struct V {
        scores: [f64; 3],
    },
    V,
    None::<V>
);
contact!(
    mobile,
    pub struct V {
        mobile: Option<u32>,
        score: f64,
    },
    V,
    None::<V>
);
contact!(
    textual,
    pub struct V {
        phone: Option<String>,
        score: f64,
    },
    V,
    None::<V>
);
contact!(
    narrow,
    pub struct V {
        phone: Option<u32>,
        score: f32,
    },
    V,
    None::<V>
);
contact!(
    required,
    pub struct V {
        phone: Option<u32>,
        score: f64,
        mail: String,
    },
    V,
    None::<V>
);
contact!(
    extended,
    pub struct Card {
        pub mail: Option<String>,
        score: f64,
        pub phone: Option<u64>,
    },
    Card,
    None::<Card>
);

#[test]
fn a_type_that_would_drop_or_misread_a_field_is_refused_before_any_write() {
    let store = Memory::new();
    phone::Contacts::run(1, Options::new().store(store.clone())).unwrap();
    let read_only = || {
        let refuse = |_: &[Changes], _: Option<&str>| Err(Error::permanent("it has written"));
        Options::new().store(Watched(store.clone(), refuse))
    };
    for (message, field) in [
        (refusal(mobile::Contacts::run(2, read_only())), "phone`"),
        (refusal(textual::Contacts::run(2, read_only())), "phone`"),
        (refusal(narrow::Contacts::run(2, read_only())), "score`"),
        (refusal(required::Contacts::run(2, read_only())), "mail`"),
    ] {
        assert_says(&message, &["`book`", field, "#[stored(\"book\", version = 2, from = "]);
    }
    let done = extended::Contacts::run(2, Options::new().store(store)).unwrap();
    let cards = done.book.get(()).unwrap().unwrap();
    assert_eq!(Vec::from_iter(cards.iter().map(|it| (it.phone, &it.mail))), [(Some(5), &None)]);
}

#[test]
fn a_wider_float_is_no_change() {
    let store = Memory::new();
    small::Contacts::test(1).store(store.clone()).run().unwrap();
    let values = wide::Contacts::test(1).store(store).run().unwrap().book.get(()).unwrap();
    assert_eq!(format!("{values:?}"), "Some([V { scores: [1e-6, 100000000000000.0, 0.1] }])");
}

#[derive(Clone)]
struct Flight {
    tail: String,
    city: String,
    miles: u64,
}

impl Measure for Flight {
    type Number = u64;

    fn measure(&self) -> u64 {
        self.miles
    }
}

macro_rules! flights {
    ($module:ident, $aggregate:ident, $field:ident, $(#[$attribute:meta])* $topology:ident, $(#[$stored:meta])* $spout:ident) => {
        mod $module {
            use super::*;

            topology! {
                #[semantics(exactly_once)]
                $(#[$attribute])*
                pub topology $topology(count: usize) {
                    $(#[$stored])*
                    spout $spout: Shards<Flight, OpaqueSpout> =
                        Shards::new([vec![Flight { tail: "N1".into(), city: "Oslo".into(), miles: 7 }; *count]]);
                    state miles: Opaque<String, $aggregate<Flight>>;
                    $spout -> miles by fields($field);
                }
            }
        }
    };
}

flights!(summed, Sum, tail, Flights, flights);
flights!(longest, Max, tail, Flights, flights);
flights!(by_city, Sum, city, Flights, flights);
flights!(other_name, Sum, tail, Trips, flights);
flights!(
    other_names,
    Sum,
    tail,
    #[stored("Flights")]
    Trips,
    #[stored("flights")]
    trips
);

#[test]
fn another_aggregate_or_grouping_is_refused_and_another_name_is_not() {
    let store = Memory::new();
    summed::Flights::test(2).store(store.clone()).run().unwrap();
    let message = refusal(longest::Flights::test(3).store(store.clone()).run());
    assert_says(&message, &["`miles`", "Sum", "Max", "--reset-state miles"]);
    let message = refusal(by_city::Flights::test(3).store(store.clone()).run());
    assert_says(&message, &["`miles`", "fields(tail)", "fields(city)", "--reset-state miles"]);
    let message = refusal(other_name::Trips::test(3).store(store.clone()).run());
    assert_says(&message, &["#[stored(\"Flights\")]"]);
    let done = other_names::Trips::test(3).store(store).run().unwrap();
    assert_eq!(done.miles.get("N1").unwrap(), Some(21));
}
