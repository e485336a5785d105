//! Keyed logic in the order of event time. `tests/reference` tries the same rules at random.

use serde::{Deserialize, Serialize};
use stormglass::{prelude::*, store::Memory};
use stormglass_tests::{Log, Shards, seeds};

use crate::{
    assert_says, refusal, seconds,
    windows::{Event, Events},
};

/// Over three keys, with its second as its id.
pub fn event(second: u64) -> Event {
    Event { time: Time::from_secs(second.cast_signed()), key: (second % 3) as u8, id: second }
}

#[derive(Serialize, Deserialize)]
enum Input {
    Reading(Event),
    Flight(Event),
}

#[derive(Default)]
struct Latest;

impl Keyed for Latest {
    type In = Input;
    type Value = u64;
    type Out = (u64, Option<u64>);

    fn update(
        &mut self,
        input: Input,
        slot: &mut Slot<u64>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        match input {
            Input::Reading(reading) => slot.set(reading.id),
            Input::Flight(flight) => out.emit((flight.id, slot.get().copied())),
        }
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once)]
    topology AsOf {
        #[event_time(time)]
        spout readings: Events = Shards::new([(10..300).step_by(10).map(event).collect()]);
        #[event_time(time, lag = "7s")]
        spout flights: Events = Shards::new([(0..296).map(|it| event(it ^ 7)).collect()]);
        state latest: Opaque<u8, Latest>;
        sink out: JsonLinesSink<(u64, Option<u64>)>;
        readings -> latest.Reading by fields(key);
        flights -> latest.Flight by fields(key);
        latest -> out;
    }
}

#[test]
fn each_event_gets_the_latest_reading_at_its_time() {
    let latest = |second: u64| (10..=second).rfind(|it| it % 10 == 0 && it % 3 == second % 3);
    let expected = Vec::from_iter((0..296).map(|second| (second, latest(second))));
    for seed in seeds(20) {
        let mut test = AsOf::test();
        let out = test.collect::<(u64, Option<u64>)>("out");
        test.seed(seed).faults(2).crashes(2).run().unwrap();
        assert_eq!(out.take(), expected, "seed {seed}");
    }
}

/// Emits each id a minute after its time. Its one timer is for the earliest.
#[derive(Default)]
struct Delay;

impl Keyed for Delay {
    type In = Event;
    type Value = SlotList<Event>;
    type Out = u64;

    fn update(
        &mut self,
        event: Event,
        slot: &mut Slot<Self::Value>,
        _: &mut impl Emit<u64>,
    ) -> Result<()> {
        slot.or_default().push_back(event);
        if slot.timer().is_none() {
            slot.set_timer_in(seconds(60));
        }
        Ok(())
    }

    fn on_timer(&mut self, slot: &mut Slot<Self::Value>, out: &mut impl Emit<u64>) -> Result<()> {
        slot.or_default().pop_front().into_iter().for_each(|event| out.emit(event.id));
        match slot.or_default().front().map(|next| next.time) {
            Some(next) => slot.set_timer(next + seconds(60)),
            None => drop(slot.remove()),
        }
        Ok(())
    }
}

/// Sets its timer again this much later, for ever.
struct Beat(u64);

impl Keyed for Beat {
    type In = Event;
    type Value = ();
    type Out = u64;

    fn update(&mut self, _: Event, slot: &mut Slot<()>, _: &mut impl Emit<u64>) -> Result<()> {
        slot.set(());
        slot.set_timer_in(seconds(10));
        Ok(())
    }

    fn on_timer(&mut self, slot: &mut Slot<()>, out: &mut impl Emit<u64>) -> Result<()> {
        if self.0 > 0 {
            out.emit(slot.time().as_secs().cast_unsigned());
        }
        slot.set_timer_in(seconds(self.0));
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Queued {
        #[event_time(time)]
        spout events: Events = Shards::new([(0..200).map(event).collect()]);
        state queues: Opaque<u8, Delay>;
        sink out: LineSink<u64>;
        events -> queues by fields(key);
        queues -> out;
    }

    #[semantics(exactly_once)]
    topology Beating(period: u64) {
        #[event_time(time)]
        spout events: Events = Shards::new([]);
        state beats: Opaque<u8, Beat> = Beat(*period);
        sink out: LineSink<u64>;
        events -> beats by fields(key);
        beats -> out;
    }
}

#[test]
fn a_queue_that_its_timer_drains_is_empty_at_the_end() {
    for seed in seeds(20) {
        let mut test = Queued::test();
        let out = test.collect::<u64>("out");
        test.seed(seed).faults(2).crashes(2).run().unwrap();
        assert_eq!(out.take(), Vec::from_iter(0..200), "seed {seed}");
    }
}

#[test]
fn a_heartbeat_ends_and_is_counted_even_beside_a_stray() {
    const STRAY: u64 = 3_000_000_002;
    let mut test = Beating::test(20);
    let out = test.feed("events", [0, 1, STRAY, 40].map(event)).collect::<u64>("out");
    let done = test.run().unwrap();
    assert_eq!(out.take(), [10, 11, 30, 31, 50, 50, 70, 70, STRAY + 10]);
    assert_eq!(done.counters("beats").unwrap().timers_left, 3);
}

#[test]
fn neither_a_stray_last_tuple_nor_a_very_late_one_makes_a_heart_beat_for_years() {
    const NOW: u64 = 1_800_000_000;
    const STRAY: u64 = 3_000_000_002;
    let mut test = Beating::test(20);
    let out = test.feed("events", [NOW, NOW + 3, 1, STRAY].map(event)).collect::<u64>("out");
    test.run().unwrap();
    assert_eq!(out.take(), [NOW + 13, NOW + 13, NOW + 33, NOW + 33, STRAY + 10]);
}

#[test]
fn a_stray_that_asks_for_a_long_delay_starts_no_beat_in_any_run() {
    /// A beat whose period is the tuple's id.
    #[derive(Default)]
    struct OwnBeat;

    impl Keyed for OwnBeat {
        type In = Event;
        type Value = u64;
        type Out = u64;

        fn update(
            &mut self,
            event: Event,
            slot: &mut Slot<u64>,
            _: &mut impl Emit<u64>,
        ) -> Result<()> {
            slot.set(event.id);
            slot.set_timer_in(seconds(event.id));
            Ok(())
        }

        fn on_timer(&mut self, slot: &mut Slot<u64>, out: &mut impl Emit<u64>) -> Result<()> {
            out.emit(slot.time().as_secs().cast_unsigned());
            let period = *slot.or_default();
            slot.set_timer_in(seconds(period));
            Ok(())
        }
    }

    topology! {
        #[semantics(exactly_once)]
        topology Beats {
            #[event_time(time)]
            spout events: Events = Shards::new([]);
            state beats: Opaque<u8, OwnBeat>;
            sink out: LineSink<u64>;
            events -> beats by fields(key) -> out;
        }
    }
    let events = [(0, 0, 10), (1, 0, 10), (5000, 1, 9000), (5000, 2, 2000), (2, 0, 10)];
    let events = events.map(|(second, key, id)| Event { key, id, ..event(second) });
    for seed in seeds(20) {
        let mut test = Beats::test();
        let out = test.feed("events", events.clone()).collect::<u64>("out");
        test.seed(seed).crashes(2).run().unwrap();
        assert_eq!(out.take(), [12, 22, 7000, 14_000], "seed {seed}");
    }
}

#[test]
fn a_stop_without_a_store_gives_each_tuple_its_turn() {
    macro_rules! stopped {
        ($($semantics:ident),*) => {$({
            topology! {
                #[semantics($semantics)]
                topology Stopped(log: Log<bool>) {
                    #[event_time(time, lag = "1h")]
                    spout events: Events = Shards::new([]);
                    state took: Opaque<u8, Took> = Took(Log::clone(&log));
                    #[window("1s")]
                    state counts: Opaque<u8, Count>;
                    bolt counted(window: Window<u8, u64>) -> Event {
                        emit!(event(window.value));
                    }
                    events -> took by fields(key);
                    events -> counts by fields(key) -> counted -> took by fields(key);
                    counts.Late -> _;
                }
            }
            let log = Log::default();
            let mut test = Stopped::test(log.clone());
            let events = [0, 1, 3_000_000_000, 2, 3].map(|second| (seconds(0), event(second)));
            let mut run = test.feed_over_time("events", events, seconds(60)).start().unwrap();
            run.advance(seconds(10)).unwrap();
            assert_eq!(log.take().len(), 0);
            run.stop().unwrap();
            assert_eq!(log.take().len(), 5);
        })*};
    }
    stopped!(at_most_once, at_least_once, exactly_once);
}

#[test]
fn a_partition_does_not_wait_for_itself() {
    topology! {
        #[semantics(exactly_once)]
        topology Forked {
            spout events: Events = Shards::new([(0..500).map(event).collect()]);
            #[event_time(time)]
            bolt prompt: Filter<Event> = Filter::new(|_: &Event| true);
            #[event_time(time, lag = "24h")]
            bolt patient: Filter<Event> = Filter::new(|_: &Event| true);
            state latest: Opaque<u8, Latest>;
            events -> prompt;
            events -> patient;
            prompt -> latest.Reading by fields(key);
            patient -> latest.Flight by fields(key);
            latest -> _;
        }
    }
    assert_eq!(Forked::test().run().unwrap().latest.get(1).unwrap(), Some(499));
}

#[test]
fn at_least_once_a_turn_that_fails_is_tried_again_after_a_wait() {
    /// Fails for a tenth of a second.
    struct Flaky(Log<Time>);

    impl Keyed for Flaky {
        type In = Event;
        type Value = u64;
        type Out = ();

        fn update(
            &mut self,
            event: Event,
            slot: &mut Slot<u64>,
            out: &mut impl Emit<()>,
        ) -> Result<()> {
            self.0.push(out.now());
            if out.now().since(self.0.sorted()[0]).as_millis() < 100 {
                return Err(Error::new("not yet"));
            }
            *slot.or_default() = 10 * *slot.or_default() + event.id;
            Ok(())
        }
    }

    topology! {
        #[semantics(at_least_once)]
        topology Retrying(log: Log<Time>) {
            #[event_time(time, lag = "1h")]
            spout events: Events = Shards::new([[6, 3, 9].map(event).into()]);
            state flaky: Opaque<u8, Flaky> = Flaky(Log::clone(&log));
            events -> flaky by fields(key);
        }
    }
    assert_eq!(Retrying::test(Log::default()).run().unwrap().flaky.get(0).unwrap(), Some(369));
}

#[test]
#[ignore = "it fires four million timers"]
fn a_timer_that_stands_still_stops_the_run() {
    let mut test = Beating::test(0);
    test.feed("events", [event(0)]);
    assert_says(&refusal(test.run()), &["`beats`", "the key 0", "for a time that has passed"]);
}

#[test]
fn tuples_that_wait_in_the_store_are_counted_and_never_dropped_unasked() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Slim {
        time: Time,
        key: u8,
    }

    #[derive(Default)]
    struct Ignore<T>(Option<T>);

    impl<T: 'static> Keyed for Ignore<T> {
        type In = T;
        type Value = ();
        type Out = ();

        fn update(&mut self, _: T, _: &mut Slot<()>, _: &mut impl Emit<()>) -> Result<()> {
            Ok(())
        }
    }

    macro_rules! run {
        ($store:expr, $tuple:ty, $tuples:expr $(, #[$unordered:ident])?) => {{
            topology! {
                #[semantics(exactly_once)]
                topology Waiting {
                    #[event_time(time, lag = "5s")]
                    spout events: Shards<$tuple, OpaqueSpout> = Shards::new([$tuples]);
                    $(#[$unordered])?
                    state seen: Opaque<u8, Ignore<$tuple>> = Ignore(None);
                    events -> seen by fields(key);
                }
            }
            Waiting::test().store($store.clone()).run().map(|done| done.counters("seen").unwrap().waiting)
        }};
    }
    let store = Memory::new();
    assert_eq!(run!(store, Event, (0..20).map(event).collect()).unwrap(), 6);
    assert_says(
        &refusal(run!(store, Slim, vec![Slim { time: Time::from_secs(0), key: 0 }; 20])),
        &["`seen`", "lose the field `id`", "--finish"],
    );
    assert_says(
        &refusal(run!(store, Event, (0..20).map(event).collect(), #[unordered])),
        &["`seen`", "no longer takes its tuples in order"],
    );
    assert_eq!(run!(store, Event, (0..30).map(event).collect()).unwrap(), 6);
}

/// Tells a log of each tuple that it takes.
struct Took(Log<bool>);

impl Keyed for Took {
    type In = Event;
    type Value = ();
    type Out = ();

    fn update(&mut self, _: Event, _: &mut Slot<()>, _: &mut impl Emit<()>) -> Result<()> {
        self.0.push(false);
        Ok(())
    }
}

#[test]
fn a_partition_far_ahead_waits_so_that_few_tuples_do() {
    const TUPLES: u64 = 20_000;
    topology! {
        #[semantics(exactly_once)]
        topology Uneven(log: Log<bool>) {
            #[event_time(time)]
            spout events: Events = Shards::new([0..TUPLES, TUPLES..2 * TUPLES].map(|all| all.map(event).collect()));
            bolt read: Filter<Event> = Filter::new(move |_: &Event| { log.push(true); true });
            state took: Opaque<u8, Took> = Took(Log::clone(&log));
            events -> read;
            read -> took by fields(key);
        }
    }
    let log = Log::default();
    Uneven::test(log.clone()).workers(2).run().unwrap();
    let waiting = log.take().into_iter().scan(0, |waiting, is_read| {
        *waiting += if is_read { 1 } else { -1 };
        Some(*waiting)
    });
    let waiting = Vec::from_iter(waiting);
    assert_eq!((waiting.len() as u64, waiting.last()), (4 * TUPLES, Some(&0)));
    let most = waiting.iter().max().unwrap();
    assert!(*most < 4000, "{most} waited at once");
}
