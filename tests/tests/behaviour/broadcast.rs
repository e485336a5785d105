//! Values that all keys see, and spouts that are read first, against loops over all the input.

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use stormglass::{prelude::*, store::Memory};
use stormglass_tests::{Shards, seeds, sorted};

use crate::{
    assert_says, refusal, seconds,
    windows::{Event, Events},
};

#[derive(Serialize, Deserialize)]
enum Change {
    Add(Event),
    Clear(Event),
}

/// Emits the ids of the changes so far: with each tuple, and 5 s after it.
#[derive(Default)]
struct Witness;

type Seen = (i64, u8, Vec<u64>);

impl Broadcast for Witness {
    type In = Event;
    type Value = u8;
    type Out = Seen;
    type Change = Change;
    type Shared = Vec<u64>;

    fn change(ids: &mut Vec<u64>, change: Change) {
        match change {
            Change::Add(Event { id: u64::MAX, .. }) => panic!("no such rule"),
            Change::Add(event) => ids.push(event.id),
            Change::Clear(_) => ids.clear(),
        }
    }

    fn update(
        &mut self,
        event: Event,
        ids: &Vec<u64>,
        key: &mut Slot<u8>,
        out: &mut impl Emit<Seen>,
    ) -> Result<()> {
        key.set(event.key);
        key.add_timer(key.time() + seconds(5));
        out.emit((event.time.as_secs(), event.key, ids.clone()));
        Ok(())
    }

    fn on_timer(
        &mut self,
        ids: &Vec<u64>,
        key: &mut Slot<u8>,
        out: &mut impl Emit<Seen>,
    ) -> Result<()> {
        out.emit((key.time().as_secs(), 100 + *key.or_default(), ids.clone()));
        Ok(())
    }
}

type Streams = [Vec<Event>; 3];

/// Each is up to 3 s out of order, and the ids grow.
fn streams(seed: u64) -> Streams {
    let (mut rng, mut ids) = (Rng::with_seed(seed), 0..);
    [30, 20, 4].map(|most| {
        let mut second = 0;
        Vec::from_iter(ids.by_ref().take(rng.usize(1..most)).map(|id| {
            second += rng.i64(0..100 / most as i64);
            Event { time: Time::from_secs(second - rng.i64(0..=3)), key: rng.u8(..5), id }
        }))
    })
}

fn semantics_and_troubles(seed: u64) -> (Semantics, u32) {
    [
        (Semantics::ExactlyOnce, 3),
        (Semantics::ExactlyOnce, 5),
        (Semantics::AtLeastOnce, 0),
        (Semantics::AtMostOnce, 0),
    ][seed as usize % 4]
}

topology! {
    #[semantics(exactly_once | at_least_once | at_most_once)]
    #[distributed]
    topology Timed(streams: Streams) {
        #[event_time(time, lag = "3s")]
        spout events: Events = Shards::new([streams[0].clone()]);
        #[event_time(time, lag = "3s")]
        spout adds: Events = Shards::new([streams[1].clone()]);
        #[event_time(time, lag = "3s")]
        spout clears: Events = Shards::new([streams[2].clone()]);
        state witness: Opaque<u8, Witness>;
        sink seen: JsonLinesSink<Seen>;

        events -> witness by fields(key) -> seen;
        adds -> witness.Add by all;
        clears -> witness.Clear by all;
    }
}

#[test]
fn a_change_counts_from_its_own_time_on() {
    for seed in seeds(40) {
        let (streams, (semantics, troubles)) = (streams(seed), semantics_and_troubles(seed));
        let mut test = Timed::test_under(semantics, streams.clone());
        let seen = test.collect::<Seen>("seen");
        let done = test.seed(seed).faults(troubles).crashes(troubles).run().unwrap();

        let [events, adds, clears] = &streams;
        let turn = |event: &Event| (event.time.as_secs(), event.id);
        let ids_at = |second: i64| {
            let cleared = clears.iter().map(turn).filter(|it| it.0 <= second).max();
            let added = adds.iter().map(turn).filter(|it| it.0 <= second && Some(*it) > cleared);
            Vec::from_iter(sorted(added).into_iter().map(|it| it.1))
        };
        let mut timers = sorted(events.iter().map(|it| (it.time.as_secs() + 5, 100 + it.key)));
        timers.dedup();
        let turns = events.iter().map(|it| (it.time.as_secs(), it.key)).chain(timers);
        let expected = turns.map(|(second, key)| (second, key, ids_at(second)));
        assert_eq!(sorted(seen.take()), sorted(expected), "seed {seed}");
        assert_eq!(done.witness.shared().unwrap(), ids_at(i64::MAX), "seed {seed}");
    }
}

#[test]
fn a_change_that_panics_stops_the_run() {
    for semantics in [Semantics::ExactlyOnce, Semantics::AtLeastOnce, Semantics::AtMostOnce] {
        let mut streams = streams(0);
        streams[1][0].id = u64::MAX;
        let mut test = Timed::test_under(semantics, streams);
        let _ = test.collect::<Seen>("seen");
        assert_says(&refusal(test.run()), &["witness", "what its keys share", "no such rule"]);
    }
}

topology! {
    #[semantics(exactly_once | at_least_once | at_most_once)]
    #[distributed]
    topology Loaded(streams: Streams) {
        #[event_time(time, lag = "3s")]
        spout events: Events = Shards::new([streams[0].clone()]);
        spout untimed: Events = Shards::new([streams[0].clone()]);
        #[first]
        spout rows: Events = Shards::new(streams[1].iter().map(|row| vec![row.clone()]));
        #[event_time(time, lag = "3s")]
        spout updates: Events = Shards::new([streams[2].clone()]);

        state table: Opaque<u8, TableJoin<Event, Event>>;
        sink looked_up: JsonLinesSink<LookedUp<Event, Event>>;
        bolt unique(row: Event) -> Event {
            emit!(Event { key: row.id as u8 % 32, ..row });
        }
        rows -> unique -> table.Update by fields(key);
        updates -> table.Update by fields(key);
        events -> table.Tuple by fields(key) -> looked_up;

        state witness: Opaque<u8, Witness>;
        sink seen: JsonLinesSink<Seen>;
        rows -> witness.Add by all;
        untimed -> witness by fields(key) -> seen;
    }
}

#[test]
fn no_tuple_comes_before_the_spouts_that_are_first() {
    for seed in seeds(40) {
        let (streams, (semantics, troubles)) = (streams(seed), semantics_and_troubles(seed));
        let mut test = Loaded::test_under(semantics, streams.clone());
        let (looked_up, seen) =
            (test.collect::<LookedUp<Event, Event>>("looked_up"), test.collect::<Seen>("seen"));
        let done = test.seed(seed).faults(troubles).crashes(troubles).run().unwrap();

        let [events, rows, updates] = &streams;
        let row = |tuple: &Event| {
            let updates = updates.iter().filter(|it| it.key == tuple.key && it.time < tuple.time);
            let loaded = rows.iter().find(|row| row.id as u8 % 32 == tuple.key);
            (tuple.id, updates.max_by_key(|it| (it.time, it.id)).or(loaded).map(|it| it.id))
        };
        let looked_up = looked_up.take().into_iter().map(|it| match it {
            LookedUp::Found((tuple, row)) => (tuple.id, Some(row.id)),
            LookedUp::Missing(tuple) => (tuple.id, None),
            LookedUp::Late(tuple) => panic!("{tuple:?} is not late"),
        });
        assert_eq!(sorted(looked_up), sorted(events.iter().map(row)), "seed {seed}");

        // Without event time their order is open, but it is the same in all tasks.
        let (shared, seen) = (done.witness.shared().unwrap(), seen.take());
        assert_eq!(sorted(shared.clone()), sorted(rows.iter().map(|it| it.id)), "seed {seed}");
        assert_eq!(seen.iter().filter(|it| it.1 < 100).count(), events.len());
        assert!(seen.iter().all(|it| it.2 == shared), "seed {seed}");
    }
}

#[test]
fn a_spout_without_end_is_first_until_it_has_no_more_and_a_stop_waits_for_that() {
    for semantics in [Semantics::ExactlyOnce, Semantics::AtLeastOnce, Semantics::AtMostOnce] {
        let streams = streams(3);
        let rule = |id| (seconds(id / 50), Event { time: Time::from_secs(0), key: 0, id });
        let mut test = Loaded::test_under(semantics, streams.clone());
        let (_, seen) =
            (test.collect::<LookedUp<Event, Event>>("looked_up"), test.collect::<Seen>("seen"));
        test.feed_over_time("rows", (0..1500).map(rule), seconds(600)).store(Memory::new());
        let mut run = test.start().unwrap();
        run.advance(seconds(10)).unwrap();
        let seen = seen.take();
        assert_eq!(seen.iter().filter(|it| it.1 < 100).count(), streams[0].len());
        assert!(seen.iter().all(|it| it.2.len() >= 50));
        drop(run);

        let stopped = test.store(Memory::new()).start().unwrap().stop().unwrap();
        assert!(stopped.witness.shared().unwrap().len() >= 50);
    }
}

/// Counts to 40, with an error on the way.
#[derive(Default)]
struct Shaky(u64);

impl Spout for Shaky {
    type Out = u64;
    type Id = ();

    fn next(&mut self, out: &mut SpoutOutput<(), u64>) -> Result<Next> {
        self.0 += 1;
        match self.0 {
            10..14 => return Err(Error::unavailable("the table's server is down")),
            41.. => return Ok(Next::Idle),
            number => out.emit((), number),
        }
        Ok(Next::More)
    }
}

/// Keeps all until it is flushed.
#[derive(Default)]
struct Hoard(Vec<u64>);

impl Bolt for Hoard {
    type In = u64;
    type Out = Event;

    fn execute(&mut self, id: u64, _: &mut impl Emit<Event>) -> Result<()> {
        self.0.push(id);
        Ok(())
    }

    fn flush(&mut self, out: &mut impl Emit<Event>) -> Result<()> {
        self.0.drain(..).for_each(|id| out.emit(Event { time: Time::UNIX_EPOCH, key: 0, id }));
        Ok(())
    }
}

topology! {
    #[semantics(at_most_once)]
    topology Troubled(events: Vec<Event>) {
        #[first]
        spout rules: Shaky;
        spout payments: Events = Shards::new([events.to_vec()]);
        bolt hoard: Hoard;
        state witness: Opaque<u8, Witness>;
        sink seen: JsonLinesSink<Seen>;

        rules -> hoard -> witness.Add by all;
        payments -> witness by fields(key) -> seen;
    }

    #[semantics(exactly_once)]
    topology FirstInTime(events: Vec<Event>) {
        #[first]
        #[event_time(time)]
        spout rules: Events = Shards::new([events.to_vec()]);
        #[event_time(time)]
        spout payments: Events = Shards::new([events[299..].to_vec()]);
        state witness: Opaque<u8, Witness>;

        rules -> witness.Add by all;
        payments -> witness by fields(key) -> _;
    }
}

#[test]
fn a_first_spout_may_fail_or_have_event_time_and_its_bolts_may_keep_tuples() {
    let events =
        Vec::from_iter((0..300).map(|id| Event { time: Time::from_secs(id as i64), key: 0, id }));
    for seed in seeds(6) {
        let mut test = Troubled::test(events[..3].to_vec());
        let seen = test.collect::<Seen>("seen");
        test.seed(seed).start().unwrap().advance(seconds(20)).unwrap();
        let seen = seen.take();
        assert!(seen.len() >= 3 && seen.iter().all(|it| it.2.len() == 36), "seed {seed}: {seen:?}");

        let done = FirstInTime::test(events.clone()).seed(seed).run().unwrap();
        assert_eq!(done.witness.shared().unwrap(), Vec::from_iter(0..300));
    }
}
