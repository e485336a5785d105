//! Keyed logic in the order of event time. `tests/reference` tries the same rules at random.

use serde::{Deserialize, Serialize};
use stormglass::{prelude::*, store::Memory};
use stormglass_tests::{Log, Shards, seeds};

use crate::{
    assert_says, refusal, seconds,
    windows::{Event, Events},
};

/// Over three keys, with its second as its id.
fn event(second: u64) -> Event {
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
#[ignore = "it fires four million timers"]
fn a_timer_that_stands_still_stops_the_run() {
    let mut test = Beating::test(0);
    test.feed("events", [event(0)]);
    assert_says(&refusal(test.run()), &["`beats`", "the key 0", "for no later time"]);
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
