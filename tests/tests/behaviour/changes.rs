//! `Changed`, `Early` and queries of open windows, against loops over all the input.

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use stormglass::{Test, prelude::*, store::Memory};
use stormglass_tests::{Shards, seeds, sorted};

use crate::{
    seconds,
    windows::{Event, Events, Ids},
};

type Told = (u8, Vec<u64>);
type Open = Window<u8, Vec<u64>>;

topology! {
    #[semantics(exactly_once | at_least_once | at_most_once)]
    #[distributed]
    topology Telling {
        #[event_time(time, lag = "3s")]
        spout events: Events = Shards::new([]);

        state ids: Opaque<u8, Ids>;
        sink changed: JsonLinesSink<Told>;
        events -> ids by fields(key);
        ids.Changed -> changed;

        // It takes them in the order of event time.
        state copy: Opaque<u8, TableJoin<(), Told>>;
        ids.Changed -> copy.Update by fields(0) -> _;

        #[window("20s", every = "10s", early = "2s")]
        state recent: Opaque<u8, Ids>;
        sink early: JsonLinesSink<Open>;
        sink closed: JsonLinesSink<Open>;
        events -> recent by fields(key) -> closed;
        recent.Early -> early;
        recent.Late -> _;
    }
}

/// Each is up to 3 s out of order.
fn events(seed: u64) -> Vec<Event> {
    let (mut rng, mut second) = (Rng::with_seed(seed), 0);
    Vec::from_iter((0..rng.u64(1..60)).map(|id| {
        second += rng.i64(0..3);
        Event { time: Time::from_secs(second - rng.i64(0..=3)), key: rng.u8(..5), id }
    }))
}

fn feed<S>(test: &mut Test<S>, events: &[Event], lasts: Duration) {
    let arrival = |event: &Event| Duration::from_millis(100 * event.id);
    test.feed_over_time("events", events.iter().map(|it| (arrival(it), it.clone())), lasts);
}

fn totals(events: &[Event]) -> BTreeMap<u8, Vec<u64>> {
    let mut totals = BTreeMap::<_, Vec<_>>::new();
    events.iter().for_each(|event| totals.entry(event.key).or_default().push(event.id));
    totals
}

/// By key and start.
fn windows(events: &[Event]) -> BTreeMap<(u8, i64), Vec<u64>> {
    let mut windows = BTreeMap::<_, Vec<_>>::new();
    for event in events {
        let last = event.time.as_secs().div_euclid(10) * 10;
        for start in [last - 10, last] {
            windows.entry((event.key, start)).or_default().push(event.id);
        }
    }
    windows
}

fn by_start(windows: impl IntoIterator<Item = Open>) -> Vec<((u8, i64), Vec<u64>)> {
    windows.into_iter().map(|it| ((it.key, it.start.as_secs()), it.value)).collect()
}

/// Each value of a key is longer than the one before, and starts its last.
#[track_caller]
fn assert_grows<K: Ord + std::fmt::Debug>(told: Vec<(K, Vec<u64>)>, whole: &BTreeMap<K, Vec<u64>>) {
    let mut lengths = BTreeMap::new();
    for (key, ids) in &told {
        assert!(whole[key].starts_with(ids), "{key:?} was told as {ids:?}");
        assert!(
            lengths.insert(key, ids.len()) < Some(ids.len()),
            "{key:?} had not changed: {told:?}"
        );
    }
}

#[test]
fn exactly_once_each_change_is_told_once_and_the_last_is_the_value() {
    for seed in seeds(30) {
        let (events, mut test) = (events(seed), Telling::test());
        feed(&mut test, &events, seconds(0));
        let changed = test.collect::<Told>("changed");
        let (early, closed) = (test.collect::<Open>("early"), test.collect::<Open>("closed"));
        let done = test.seed(seed).faults(3).crashes(3).run().unwrap();

        let (changed, totals) = (changed.take(), totals(&events));
        assert_eq!(BTreeMap::from_iter(changed.clone()), totals, "seed {seed}");
        assert_grows(changed, &totals);
        let copy = done.copy.iter().map(|it| it.unwrap().1.1.unwrap());
        assert_eq!(BTreeMap::from_iter(copy), totals, "seed {seed}");
        assert_grows(by_start(early.take()), &windows(&events));
        assert_eq!(sorted(by_start(closed.take())), Vec::from_iter(windows(&events)));
    }
}

#[test]
fn at_least_once_the_last_value_that_is_told_is_the_value() {
    for seed in seeds(30) {
        let (events, mut test) = (events(seed), Telling::test_under(Semantics::AtLeastOnce));
        feed(&mut test, &events, seconds(0));
        let changed = test.collect::<Told>("changed");
        let _ = (test.collect::<Open>("early"), test.collect::<Open>("closed"));
        let done = test.seed(seed).faults(4).crashes(2).run().unwrap();
        let values = BTreeMap::from_iter(done.ids.iter().map(Result::unwrap));
        assert_eq!(BTreeMap::from_iter(changed.take()), values, "seed {seed}");
        let copy = done.copy.iter().map(|it| it.unwrap().1.1.unwrap());
        assert_eq!(BTreeMap::from_iter(copy), values, "seed {seed}");
        for (key, ids) in totals(&events) {
            assert!(ids.iter().all(|id| values[&key].contains(id)), "seed {seed}");
        }
    }
}

#[test]
fn open_windows_are_told_and_can_be_queried_while_event_time_stands_still() {
    let semantics = [Semantics::ExactlyOnce, Semantics::AtLeastOnce, Semantics::AtMostOnce];
    for (seed, semantics) in seeds(12).zip(semantics.into_iter().cycle()) {
        let (events, mut test) = (events(seed), Telling::test_under(semantics));
        feed(&mut test, &events, seconds(600));
        let _ = test.collect::<Told>("changed");
        let (early, closed) = (test.collect::<Open>("early"), test.collect::<Open>("closed"));
        let troubles = if semantics == Semantics::ExactlyOnce { 3 } else { 0 };
        let mut run = test.seed(seed).faults(troubles).crashes(troubles).start().unwrap();
        run.advance(seconds(20)).unwrap();

        let (mut open, closed) = (windows(&events), BTreeMap::from_iter(by_start(closed.take())));
        open.retain(|window, _| !closed.contains_key(window));
        let mut early = BTreeMap::from_iter(by_start(early.take()));
        early.retain(|window, _| !closed.contains_key(window));
        assert_eq!(early, open, "seed {seed}");
        let recent = run.states().recent;
        let of_keys = (0..5).flat_map(|key| recent.get(key).unwrap());
        assert_eq!(by_start(of_keys), Vec::from_iter(open.clone()), "seed {seed}");
        assert_eq!(sorted(by_start(recent.iter().map(Result::unwrap))), Vec::from_iter(open));
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Kinds {
        #[event_time(time)]
        spout events: Events = Shards::new([]);
        #[window(gap = "5s", early = "10s")]
        state sessions: Opaque<u8, Ids>;
        #[window(tuples = 3, early = "10s")]
        state triples: Opaque<u8, Ids>;
        sink early: JsonLinesSink<Open>;

        events -> sessions by fields(key) -> _;
        events -> triples by fields(key) -> _;
        sessions.Early -> early;
        sessions.Late -> _;
    }
}

#[test]
fn early_waits_its_time_and_what_is_untold_outlasts_a_crash() {
    let event = |id: u64| Event { time: Time::from_secs(id as i64), key: 1, id };
    let start = |store: &Memory| {
        let mut test = Kinds::test();
        test.feed_over_time("events", (0..5).map(|id| (seconds(id * 2), event(id))), seconds(600));
        (test.collect::<Open>("early"), test.store(store.clone()).start().unwrap())
    };
    let values = |windows: Vec<Open>| Vec::from_iter(windows.into_iter().map(|it| it.value));
    for store in [Memory::new(), Memory::non_atomic()] {
        let (early, mut run) = start(&store);
        run.advance(seconds(10)).unwrap();
        assert_eq!(values(early.take()), [[0]]);
        let session = run.states().sessions.get(1).unwrap().remove(0);
        assert_eq!((session.start, session.end), (event(0).time, event(9).time));

        drop(run);

        let (early, mut run) = start(&store);
        run.advance(seconds(60)).unwrap();
        assert_eq!(values(early.take()), [[0, 1, 2, 3, 4]]);
        // The last one waits for its turn.
        assert_eq!(values(run.states().triples.get(1).unwrap()), [[3]]);
    }
}

#[test]
fn the_kit_does_not_hold_the_times_of_commits_against_a_topology() {
    let mut test = Telling::test();
    feed(&mut test, &events(1), seconds(0));
    let _ = (
        test.collect::<Told>("changed"),
        test.collect::<Open>("early"),
        test.collect::<Open>("closed"),
    );
    test.check(0..4).unwrap();
}
