//! `#[expire]`, against loops over all the input.

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use stormglass::{prelude::*, store::Memory};
use stormglass_tests::{Shards, seeds, sorted};

use crate::{
    seconds,
    windows::{Event, Events, Ids},
};

const ALARM: i64 = 6;

/// Keeps its key's ids, and emits them a while after the last, in place of earlier alarms.
#[derive(Default)]
struct Alarm;

impl Keyed for Alarm {
    type In = Event;
    type Value = Vec<u64>;
    type Out = Vec<u64>;

    fn update(
        &mut self,
        event: Event,
        ids: &mut Slot<Vec<u64>>,
        _: &mut impl Emit<Vec<u64>>,
    ) -> Result<()> {
        ids.or_default().push(event.id);
        ids.set_timer_in(seconds(ALARM as u64));
        Ok(())
    }

    fn on_timer(&mut self, ids: &mut Slot<Vec<u64>>, out: &mut impl Emit<Vec<u64>>) -> Result<()> {
        out.emit(ids.or_default().clone());
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once | at_least_once | at_most_once)]
    #[distributed]
    topology Expiring(case: (Vec<Event>, Duration)) {
        #[event_time(time, lag = "3s")]
        spout events: Events = Shards::new([case.0.clone()]);
        #[expire(case.1)]
        state ids: Opaque<u8, Ids>;
        #[expire(case.1)]
        state alarm: Opaque<u8, Alarm>;
        sink changed: JsonLinesSink<(u8, Vec<u64>)>;
        sink alarms: JsonLinesSink<Vec<u64>>;

        events -> ids by fields(key);
        ids.Changed -> changed;
        events -> alarm by fields(key) -> alarms;
    }
}

#[test]
fn a_key_starts_anew_after_that_long_without_a_tuple() {
    let semantics = [
        Semantics::ExactlyOnce,
        Semantics::ExactlyOnce,
        Semantics::AtLeastOnce,
        Semantics::AtMostOnce,
    ];
    for (seed, semantics) in seeds(40).zip(semantics.into_iter().cycle()) {
        let (mut rng, mut second) = (Rng::with_seed(seed), 0);
        let mut events = Vec::from_iter((0..rng.u64(1..50)).map(|id| {
            second += rng.i64(0..4);
            Event { time: Time::from_secs(second - rng.i64(0..=3)), key: rng.u8(..4), id }
        }));
        let expire = rng.i64(3..10);
        let mut test = Expiring::test_under(semantics, (events.clone(), seconds(expire as u64)));
        let (changed, alarms) =
            (test.collect::<(u8, Vec<u64>)>("changed"), test.collect::<Vec<u64>>("alarms"));
        let troubles = if semantics == Semantics::ExactlyOnce { 3 } else { 0 };
        let done = test.seed(seed).faults(troubles).crashes(troubles).run().unwrap();

        events.sort_by_key(|it| (it.time, it.id));
        let newest = events[events.len() - 1].time.as_secs();
        let (mut ended, mut rung, mut left) = (Vec::new(), Vec::new(), BTreeMap::new());
        for key in 0..4 {
            let (own, mut ids) =
                (Vec::from_iter(events.iter().filter(|it| it.key == key)), Vec::new());
            for (nth, event) in own.iter().enumerate() {
                ids.push(event.id);
                let next = own.get(nth + 1).map(|next| next.time.as_secs());
                let gap = |end| next.unwrap_or(end) - event.time.as_secs();
                rung.extend((gap(i64::MAX / 2).min(expire) >= ALARM).then(|| ids.clone()));
                if gap(newest) >= expire {
                    ended.push((key, sorted(ids.drain(..))));
                }
            }
            left.extend((!ids.is_empty()).then(|| (key, sorted(ids))));
        }
        assert_eq!(BTreeMap::from_iter(done.ids.iter().map(Result::unwrap)), left, "seed {seed}");
        assert_eq!(sorted(alarms.take()), sorted(rung), "seed {seed}");
        let changed = changed.take();
        assert!(ended.into_iter().chain(left).all(|last| changed.contains(&last)), "seed {seed}");
    }
}

topology! {
    #[semantics(exactly_once)]
    #[stored("Visits")]
    topology Lasting {
        spout keys: Channel<u8> = channel(1).1;
        state visits: Opaque<u8, Count>;
        keys -> visits by fields(self);
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Visits(expire: Duration) {
        spout keys: Channel<u8> = channel(1).1;
        #[expire(*expire)]
        state visits: Opaque<u8, Count>;
        keys -> visits by fields(self);
    }
}

#[test]
fn on_the_clock_it_follows_each_change_of_the_attribute() {
    let (store, hour) = (Memory::new(), seconds(3600));
    let input = [(0, 1u8), (0, 2), (20, 3), (50, 2)].map(|(second, key)| (seconds(second), key));
    let keys =
        |view: stormglass::StateView<Opaque<u8, Count>>| sorted(view.iter().map(Result::unwrap));
    let lasting = |input: &[(Duration, u8)]| {
        let mut test = Lasting::test();
        let mut run =
            test.feed_over_time("keys", input.to_vec(), hour).store(store.clone()).start().unwrap();
        run.advance(seconds(200)).unwrap();
        keys(run.states().visits)
    };
    // The clock of each run starts at the same time.
    let expiring = |expire, after| {
        let mut test = Visits::test(seconds(expire));
        let mut run =
            test.feed_over_time("keys", input, hour).store(store.clone()).start().unwrap();
        run.advance(seconds(after)).unwrap();
        keys(run.states().visits)
    };
    assert_eq!(lasting(&input[..2]), [(1, 1), (2, 1)]);
    assert_eq!(expiring(100, 90), [(1, 1), (2, 2), (3, 1)]);
    assert_eq!(expiring(100, 110), [(2, 2), (3, 1)]);
    assert_eq!(expiring(1000, 200), [(2, 2), (3, 1)]);
    assert_eq!(expiring(10, 40), [(2, 2)]);
    assert_eq!(lasting(&input), [(2, 2)]);
}

#[test]
fn a_stray_time_expires_nothing() {
    let times = [0, 1, 400_000_000, 2, 3].map(Time::from_secs);
    let events = (0..).zip(times).map(|(id, time)| Event { time, key: id as u8, id });
    let mut test = Expiring::test((events.collect(), seconds(60)));
    let _ = (test.collect::<(u8, Vec<u64>)>("changed"), test.collect::<Vec<u64>>("alarms"));
    let store = Memory::new();
    assert_eq!(test.store(store.clone()).finish(true).run().unwrap().ids.iter().count(), 5);

    // Their expiries stand for the next run.
    let later =
        [100, 101, 102].map(|second| Event { time: Time::from_secs(second), key: 9, id: 9 });
    let events = times.iter().map(|_| later[0].clone()).chain(later.clone());
    let mut test = Expiring::test((events.collect(), seconds(60)));
    let _ = (test.collect::<(u8, Vec<u64>)>("changed"), test.collect::<Vec<u64>>("alarms"));
    let done = test.store(store).finish(true).run().unwrap();
    assert_eq!(sorted(done.ids.iter().map(|it| it.unwrap().0)), [2, 9]);
}

#[test]
fn at_least_once_no_older_value_follows_that_of_a_key_that_has_expired() {
    for seed in seeds(30) {
        // Each key has three tuples, and then expires.
        let events =
            (0..60).map(|id| Event { time: Time::from_secs(id as i64), key: id as u8 / 3, id });
        let mut test = Expiring::test_under(Semantics::AtLeastOnce, (Vec::new(), seconds(5)));
        test.feed_over_time(
            "events",
            events.map(|it| (Duration::from_millis(it.id * 100), it)),
            seconds(0),
        );
        let (changed, _) =
            (test.collect::<(u8, Vec<u64>)>("changed"), test.collect::<Vec<u64>>("alarms"));
        test.seed(seed).faults(8).crashes(1).run().unwrap();
        let last = BTreeMap::from_iter(changed.take());
        assert!((0..60).all(|id| last[&(id as u8 / 3)].contains(&id)), "seed {seed}: {last:?}");
    }
}
