//! The library's joins, patterns and aggregates, against loops over all the input.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use stormglass::{Test, prelude::*};
use stormglass_tests::{Shards, seeds, sorted};

use crate::{
    seconds,
    windows::{Event, Events},
};

#[derive(Clone)]
struct Case {
    /// Each is up to 3 s out of order, and its ids grow.
    streams: [Vec<Event>; 3],
    before: u64,
    after: u64,
}

impl Case {
    fn new(seed: u64) -> Self {
        let (mut rng, mut ids) = (Rng::with_seed(seed), 0..);
        let streams = [25, 25, 6].map(|most| {
            let mut second = 0;
            Vec::from_iter(ids.by_ref().take(rng.usize(..most)).map(|id| {
                second += rng.i64(0..100 / most as i64);
                Event { time: Time::from_secs(second - rng.i64(0..=3)), key: rng.u8(..3), id }
            }))
        });
        Self { streams, before: rng.u64(0..6), after: rng.u64(1..9) }
    }

    fn spout(&self, nth: usize) -> Events {
        Shards::new([self.streams[nth].clone()])
    }
}

/// As the spouts are declared in the order of their ids, this is the order of turns.
fn turn(event: &Event) -> (Time, u64) {
    (event.time, event.id)
}

type Summary = (u64, u64, Vec<u64>, u64, u64);
type Rows = Vec<(Option<u64>, Option<u64>)>;

topology! {
    #[semantics(exactly_once | at_least_once | at_most_once)]
    #[distributed]
    topology Library(case: Case) {
        #[event_time(time, lag = "3s")]
        spout a: Events = case.spout(0);
        #[event_time(time, lag = "3s")]
        spout b: Events = case.spout(1);
        #[event_time(time, lag = "3s")]
        spout c: Events = case.spout(2);

        state near: Opaque<u8, IntervalJoin<Event, Event>> = IntervalJoin::new(seconds(case.before), seconds(case.after));
        sink pairs: JsonLinesSink<Paired<Event, Event>>;
        a -> near.Left by fields(key) -> pairs;
        b -> near.Right by fields(key);

        state table: Opaque<u8, TableJoin<Event, Event>>;
        sink looked_up: JsonLinesSink<LookedUp<Event, Event>>;
        b -> table.Tuple by fields(key) -> looked_up;
        a -> table.Update by fields(key);
        c -> table.Delete by fields(key);

        state sequence: Opaque<u8, FollowedBy<Event, Event>> = FollowedBy::within(seconds(case.after));
        sink followed: JsonLinesSink<Followed<Event, Event>>;
        a -> sequence.First by fields(key) -> followed;
        b -> sequence.Then by fields(key);

        state seen: Opaque<u8, FirstSeen<Event>> = FirstSeen::within(seconds(case.after));
        sink firsts: JsonLinesSink<Event>;
        a -> seen by fields(key) -> firsts;

        state summary: Opaque<u8, (
            First<Event, id: u64>, Last<Event, id: u64>, Collect<Event, id: u64>,
            Distinct<Event, time: Time>, Sum<Event, id: u64>,
        )>;
        a -> summary by fields(key);
        state extremes: Opaque<(), (Highest<Event, key: u8>, Per<Event, key: u8, (Count, Max<Event, id: u64>)>)>;
        a -> extremes by global;

        state ever: Opaque<u8, IntervalJoin<Event, Event>> = IntervalJoin::forever();
        state ever_count: Opaque<(), Count>;
        a -> ever.Left by fields(key) -> ever_count by global;
        c -> ever.Right by fields(key);

        #[window("10s")]
        state join: Opaque<u8, Join<Event, Event>>;
        bolt outer(window: Window<u8, Joined<Event, Event>>) -> (Rows, Rows) {
            let id = |event: Option<&Event>| event.map(|it| it.id);
            let right = window.value.right_outer().map(|(left, right)| (id(left), Some(right.id)));
            emit!((right.collect(), window.value.full_outer().map(|(left, right)| (id(left), id(right))).collect()));
        }
        sink rows: JsonLinesSink<(Rows, Rows)>;
        a -> join.Left by fields(key) -> outer -> rows;
        b -> join.Right by fields(key);
        join.Late -> _;
    }
}

/// The rows of the full outer join on `matches`.
fn outer_join(
    [lefts, rights, _]: &[Vec<Event>; 3],
    matches: impl Fn(&Event, &Event) -> bool,
) -> Rows {
    let matches = |left: &Event, right: &Event| left.key == right.key && matches(left, right);
    let pairs = lefts.iter().flat_map(|left| rights.iter().map(move |right| (left, right)));
    let pairs = pairs
        .filter(|(left, right)| matches(left, right))
        .map(|(left, right)| (Some(left.id), Some(right.id)));
    let left = lefts.iter().filter(|left| !rights.iter().any(|right| matches(left, right)));
    let right = rights.iter().filter(|right| !lefts.iter().any(|left| matches(left, right)));
    sorted(
        pairs.chain(left.map(|it| (Some(it.id), None))).chain(right.map(|it| (None, Some(it.id)))),
    )
}

fn check(mut test: Test<LibraryStates>, case: &Case) {
    let pairs = test.collect::<Paired<Event, Event>>("pairs");
    let looked_up = test.collect::<LookedUp<Event, Event>>("looked_up");
    let followed = test.collect::<Followed<Event, Event>>("followed");
    let (firsts, rows) = (test.collect::<Event>("firsts"), test.collect::<(Rows, Rows)>("rows"));
    let done = test.run().unwrap();
    let ([a, b, c], before, after) = (&case.streams, seconds(case.before), seconds(case.after));

    let pairs = pairs.take().into_iter().map(|it| match it {
        Paired::Both((left, right)) => (Some(left.id), Some(right.id)),
        Paired::Left(left) => (Some(left.id), None),
        Paired::Right(right) => (None, Some(right.id)),
    });
    let is_near = |left: &Event, right: &Event| {
        (left.time - before..=left.time + after).contains(&right.time)
    };
    assert_eq!(sorted(pairs), outer_join(&case.streams, is_near));
    assert_eq!(
        done.near.iter().count() + done.sequence.iter().count() + done.seen.iter().count(),
        0
    );

    let looked_up = looked_up.take().into_iter().map(|it| match it {
        LookedUp::Found((tuple, row)) => (tuple.id, Some(row.id)),
        LookedUp::Missing(tuple) => (tuple.id, None),
        LookedUp::Late(tuple) => panic!("{tuple:?} is not late"),
    });
    let row = |tuple: &Event| {
        let changes = a.iter().chain(c).filter(|it| it.key == tuple.key && turn(it) < turn(tuple));
        (tuple.id, changes.max_by_key(|it| turn(it)).filter(|it| a.contains(it)).map(|it| it.id))
    };
    assert_eq!(sorted(looked_up), sorted(b.iter().map(row)));

    let followed = followed.take().into_iter().map(|it| match it {
        Followed::InTime((first, then)) => (first.id, Some(then.id)),
        Followed::Expired(first) => (first.id, None),
    });
    let next = |first: &Event| {
        let later = b.iter().filter(|it| {
            it.key == first.key && (first.time..first.time + after).contains(&it.time)
        });
        (first.id, later.min_by_key(|it| turn(it)).map(|it| it.id))
    };
    assert_eq!(sorted(followed), sorted(a.iter().map(next)));

    let (mut in_order, mut passed) = (a.clone(), Vec::<Event>::new());
    in_order.sort_by_key(|it| (it.time, it.key, it.id));
    let mut summaries = BTreeMap::<u8, Summary>::new();
    for event in &in_order {
        if !passed.iter().any(|it| it.key == event.key && event.time < it.time + after) {
            passed.push(event.clone());
        }
        let own = Vec::from_iter(in_order.iter().filter(|it| it.key == event.key));
        let (ids, times) = (
            Vec::from_iter(own.iter().map(|it| it.id)),
            BTreeSet::from_iter(own.iter().map(|it| it.time)),
        );
        summaries.insert(
            event.key,
            (ids[0], ids[ids.len() - 1], ids.clone(), times.len() as u64, ids.iter().sum()),
        );
    }
    assert_eq!(firsts.take(), passed);
    assert_eq!(done.summary.iter().collect::<Result<BTreeMap<_, _>>>().unwrap(), summaries);

    let highest = in_order.iter().filter(|it| in_order.iter().all(|other| other.key <= it.key));
    let per_key =
        summaries.iter().map(|(key, it)| (*key, (it.2.len() as u64, *it.2.iter().max().unwrap())));
    let extremes = (highest.cloned().collect(), per_key.collect());
    assert_eq!(done.extremes.get(()).unwrap().unwrap_or_default(), extremes);
    let ever = a.iter().map(|left| c.iter().filter(|right| right.key == left.key).count() as u64);
    assert_eq!(done.ever_count.get(()).unwrap().unwrap_or(0), ever.sum::<u64>());

    let (right, full): (Vec<_>, Vec<_>) = rows.take().into_iter().unzip();
    let window = |event: &Event| event.time.as_secs().div_euclid(10);
    let mut expected = outer_join(&case.streams, |left, right| window(left) == window(right));
    assert_eq!(sorted(full.concat()), expected);
    expected.retain(|(_, right)| right.is_some());
    assert_eq!(sorted(right.concat()), expected);
}

#[test]
fn each_gives_what_its_definition_says() {
    for seed in seeds(60) {
        println!("seed {seed}");
        let (semantics, troubles) = match seed % 4 {
            0 => (Semantics::AtMostOnce, 0),
            1 => (Semantics::AtLeastOnce, 0),
            _ => (Semantics::ExactlyOnce, 2),
        };
        let case = Case::new(seed);
        let mut test = Library::test_under(semantics, case.clone());
        test.seed(seed).faults(troubles).crashes(troubles);
        check(test, &case);
    }
}

#[test]
fn a_late_tuple_gets_no_row_from_its_future_and_a_late_change_undoes_none() {
    let event = |(second, id)| Event { time: Time::from_secs(second), key: 0, id };
    let streams = [vec![(10, 1), (50, 2), (20, 3)], vec![(60, 4), (30, 5), (70, 6)], vec![]];
    let case = Case {
        streams: streams.map(|it| it.into_iter().map(event).collect()),
        before: 0,
        after: 1,
    };
    let mut test = Library::test(case);
    let looked_up = test.collect::<LookedUp<Event, Event>>("looked_up");
    let _ = (
        test.collect::<Paired<Event, Event>>("pairs"),
        test.collect::<Followed<Event, Event>>("followed"),
    );
    let _ = (test.collect::<Event>("firsts"), test.collect::<(Rows, Rows)>("rows"));
    test.run().unwrap();
    let found = |tuple| LookedUp::Found((event(tuple), event((50, 2))));
    assert_eq!(looked_up.take(), [LookedUp::Late(event((30, 5))), found((60, 4)), found((70, 6))]);
}
