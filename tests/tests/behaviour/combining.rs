//! Senders combine the tuples of an aggregate, with or without windows.

use std::collections::BTreeMap;

use stormglass::prelude::*;
use stormglass_tests::{Numbers, seeds};

/// Short keys, and keys too long to pack.
fn name(number: u64, keys: u64) -> String {
    format!("{:0width$}", number % keys, width = (number % keys % 20) as usize)
}

/// A sum that panics when 77 is added to it.
#[derive(Default)]
struct Touchy;

impl Aggregate for Touchy {
    type In = (String, u64);
    type Value = (u64, bool);

    fn init(&self, (_, number): &(String, u64)) -> (u64, bool) {
        (*number, *number == 77)
    }

    fn combine(&self, (sum, _): &mut (u64, bool), (other, is_77): (u64, bool)) {
        assert!(!is_77, "not 77");
        *sum += other;
    }
}

topology! {
    #[semantics(at_least_once)]
    topology Named(keys: u64) {
        spout numbers: Numbers = Numbers::below(3000);
        bolt name: Map<u64, String> = Map::new(move |number| name(number, *keys));
        state counts: NonTransactional<String, Count>;
        numbers -> name by shuffle;
        name -> counts by fields(self);
    }

    #[semantics(at_least_once, retries = 0)]
    topology Panicking {
        spout numbers: Numbers = Numbers::below(0);
        // The 0 sees to it that the number is combined by this task.
        bolt pair: FlatMap<u64, (String, u64)> = FlatMap::new(|n| [0, n].map(|n| ("key".into(), n)));
        state sums: NonTransactional<String, Touchy>;
        sink letters: LineSink<DeadLetter<u64>>;
        numbers -> pair;
        pair -> sums by fields(0);
        #[dead_letters]
        numbers -> letters;
    }

    #[semantics(exactly_once)]
    #[distributed]
    topology Spread {
        #[event_time(self, lag = "1m")]
        spout times: Channel<Time> = channel(1).1;
        #[window("10s", every = "5s")]
        state sliding: Opaque<(), Count>;
        #[window(gap = "1s")]
        state sessions: Opaque<(), Count>;
        sink out: JsonLinesSink<Window<(), u64>>;
        times -> sliding by global;
        times -> sessions by global;
        sliding -> out;
        sessions -> out;
        sliding.Late -> _;
        sessions.Late -> _;
    }
}

#[test]
fn every_key_is_counted_and_found_however_little_combining_gains() {
    for (seed, keys) in seeds(24).zip([3, 400, 3000].into_iter().cycle()) {
        let mut expected = BTreeMap::new();
        (0..3000).for_each(|number| *expected.entry(name(number, keys)).or_insert(0) += 1);
        let done = Named::test(keys).seed(seed).run().unwrap();
        let found = done.counts.iter().collect::<Result<Vec<_>>>().unwrap();
        assert_eq!(found.len(), expected.len(), "seed {seed}");
        assert_eq!(BTreeMap::from_iter(found), expected, "seed {seed}");
        for (key, count) in expected.iter().take(50) {
            assert_eq!(done.counts.get(key).unwrap(), Some(*count), "seed {seed}");
        }
        assert_eq!(done.counts.get("absent").unwrap(), None);
    }
}

#[test]
fn a_panic_in_the_senders_combine_fails_its_own_tuple_alone() {
    let mut test = Panicking::test();
    let letters = test.collect::<DeadLetter<u64>>("letters");
    let done = test.feed("numbers", 70..90_u64).run().unwrap();
    assert_eq!(Vec::from_iter(letters.take().iter().map(|letter| letter.tuple)), [77]);
    assert_eq!(done.sums.get("key").unwrap(), Some(((70..90).sum::<u64>() - 77, false)));
}

#[test]
fn windows_are_combined_before_they_cross() {
    let mut test = Spread::test();
    let out = test.collect::<Window<(), u64>>("out");
    let done = test.feed("times", (0..2000).map(|n| Time::from_millis(n * 10))).workers(3).run();
    assert_eq!(out.take().iter().map(|window| window.value).sum::<u64>(), 3 * 2000);
    for edge in &done.unwrap().metrics().edges[..2] {
        assert!((1..100).contains(&edge.sent), "{edge:?}");
    }
}

#[test]
fn adding_a_tuple_in_place_is_merging_its_start() {
    use stormglass::{Field, Fold, store::to_json};

    #[derive(Clone, PartialEq, PartialOrd, serde::Serialize, serde::Deserialize)]
    struct Bid(u8, u64);

    impl Measure for Bid {
        type Number = u64;

        fn measure(&self) -> u64 {
            self.1
        }
    }

    struct Bidder;

    impl Field<Bid> for Bidder {
        type Type = u8;

        fn of(bid: &Bid) -> &u8 {
            &bid.0
        }
    }

    let fold = <(
        TopK<Bid, 3>,
        TopK<Bid, 0>,
        Highest<Bid>,
        Distinct<Bid, Bidder>,
        Per<Bid, Bidder, (Count, Last<Bid>)>,
    )>::default();
    for seed in seeds(50) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut next = || (Bid(rng.u8(..6), rng.u64(..9)), Time::from_secs(rng.i64(0..5)));
        let (first, time) = next();
        let [mut added, mut merged] = [(); 2].map(|()| fold.start(&first, time));
        for (bid, time) in std::iter::repeat_with(next).take(30) {
            fold.include(&mut added, &bid, time);
            fold.merge(&mut merged, fold.start(&bid, time));
            assert_eq!(to_json(&added), to_json(&merged), "seed {seed}");
        }
    }
}
