//! Windows and joins, with the cases from Storm's own tests.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stormglass::{Collected, Test, prelude::*};
use stormglass_tests::{Shards, sorted};

use crate::seconds;

#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Event {
    pub time: Time,
    pub key: u8,
    pub id: u64,
}

/// The ids in a window, in order.
#[derive(Default)]
pub struct Ids;

impl Aggregate for Ids {
    type In = Event;
    type Value = Vec<u64>;

    fn init(&self, event: &Event) -> Vec<u64> {
        vec![event.id]
    }

    fn combine(&self, ids: &mut Vec<u64>, other: Vec<u64>) {
        ids.extend(other);
        ids.sort_unstable();
    }
}

impl Measure for Event {
    type Number = u64;

    fn measure(&self) -> u64 {
        self.id
    }
}

pub type Events = Shards<Event, OpaqueSpout>;
pub type Closed = Window<u8, Vec<u64>>;

/// Events whose id is their time in seconds.
fn at(times: &[u64]) -> Vec<Event> {
    times.iter().map(|&id| Event { time: Time::from_secs(id as i64), key: 0, id }).collect()
}

fn nothing() -> Events {
    Shards::new([])
}

topology! {
    #[semantics(exactly_once)]
    topology ByTime(args: (u64, u64, u64)) {
        #[event_time(time, lag = seconds(args.2))]
        spout events: Events = nothing();
        #[event_time(time, lag = seconds(args.2))]
        spout more: Events = nothing();
        #[window(seconds(args.0), every = seconds(args.1))]
        state windows: Opaque<u8, Ids>;
        sink closed: JsonLinesSink<Closed>;
        sink late: JsonLinesSink<Event>;
        events -> windows by fields(key);
        more -> windows by fields(key);
        windows -> closed;
        windows.Late -> late;
    }

    #[semantics(exactly_once)]
    topology Idling {
        #[event_time(time, idle = "30s")]
        spout events: Events = nothing();
        #[window("60s")]
        state windows: Opaque<u8, Ids>;
        sink closed: JsonLinesSink<Closed>;
        events -> windows by fields(key);
        windows -> closed;
        windows.Late -> _;
    }

    #[semantics(at_least_once)]
    topology ByCount {
        #[parallelism(1)]
        spout events: Events = nothing();
        #[window(tuples = 5, every = 2)]
        state windows: Opaque<u8, Ids>;
        sink closed: JsonLinesSink<Closed>;
        events -> windows by fields(key);
        windows -> closed;
    }

    #[semantics(at_most_once)]
    topology ByArrival {
        spout events: Events = nothing();
        #[window("10s", clock)]
        state windows: Opaque<u8, Ids>;
        sink closed: JsonLinesSink<Closed>;
        events -> windows by fields(key);
        windows -> closed;
    }

    #[semantics(exactly_once)]
    topology Joining {
        #[event_time(time)]
        spout users: Events = nothing();
        #[event_time(time)]
        spout orders: Events = nothing();
        #[window("1m")]
        state join: Opaque<u8, Join<Event, Event>>;
        bolt rows: Map<Window<u8, Joined<Event, Event>>, (usize, usize)> =
            Map::new(|w: Window<u8, Joined<_, _>>| (w.value.inner().count(), w.value.left_outer().count()));
        sink counts: JsonLinesSink<(usize, usize)>;
        users -> join.Left by fields(key);
        orders -> join.Right by fields(key);
        join -> rows;
        join.Late -> _;
        rows -> counts;
    }

    #[semantics(at_most_once)]
    topology Several {
        spout numbers: Shards<u64, OpaqueSpout> = Shards::below(10);
        state stats: Opaque<(), (Count, Sum<u64>, Min<u64>, Max<u64>, Mean<u64>, TopK<u64, 3>)>;
        numbers -> stats by global;
    }
}

/// Feeds a spout that then stays open for an hour.
fn open_feed<S>(test: &mut Test<S>, spout: &str, groups: &[(u64, &[u64])]) {
    let events = groups
        .iter()
        .flat_map(|&(after, times)| at(times).into_iter().map(move |e| (seconds(after), e)));
    test.feed_over_time(spout, events, seconds(3600));
}

fn ends_and_ids(closed: &Collected<Closed>) -> Vec<(i64, Vec<u64>)> {
    sorted(closed.take().into_iter().map(|window| (window.end.as_secs(), window.value)))
}

fn by_time(
    args: (u64, u64, u64),
    groups: &[(u64, &[u64])],
) -> (Test<ByTimeStates>, Collected<Closed>, Collected<Event>) {
    let mut test = ByTime::test(args);
    open_feed(&mut test, "events", groups);
    let (closed, late) = (test.collect("closed"), test.collect("late"));
    (test, closed, late)
}

#[test]
fn sliding_windows_close_with_the_watermark() {
    let (test, closed, _) = by_time((20, 10, 5), &[(0, &[603, 605, 607, 618, 626, 636])]);
    let mut run = test.start().unwrap();
    run.advance(seconds(5)).unwrap();
    let expected =
        [(610, vec![603, 605, 607]), (620, vec![603, 605, 607, 618]), (630, vec![618, 626])];
    assert_eq!(ends_and_ids(&closed), expected);
    run.finish().unwrap();
    assert_eq!(ends_and_ids(&closed), [(640, vec![626, 636]), (650, vec![636])]);
}

#[test]
fn the_watermark_is_the_slowest_input_less_the_lag() {
    let (mut test, closed, _) = by_time((1, 1, 5), &[(0, &[92, 93, 110])]);
    open_feed(&mut test, "more", &[(0, &[97, 98])]);
    test.start().unwrap().advance(seconds(5)).unwrap();
    assert_eq!(ends_and_ids(&closed), [(93, vec![92])]);
}

#[test]
fn a_tuple_on_the_watermark_is_in_a_window() {
    let (test, closed, late) = by_time((10, 10, 0), &[(0, &[5, 10]), (5, &[10])]);
    test.run().unwrap();
    assert_eq!(
        (ends_and_ids(&closed), late.take()),
        (vec![(10, vec![5]), (20, vec![10, 10])], vec![])
    );
}

#[test]
fn a_tuple_behind_the_watermark_is_late_and_never_dropped() {
    let (test, closed, late) = by_time((10, 10, 0), &[(0, &[5, 25, 7])]);
    test.run().unwrap();
    assert_eq!(
        (ends_and_ids(&closed), late.take()),
        (vec![(10, vec![5]), (30, vec![25])], at(&[7]))
    );
}

#[test]
fn an_interrupt_closes_no_window_and_the_next_run_goes_on() {
    let store = stormglass::store::Memory::new();
    let (mut test, closed, _) = by_time((10, 10, 0), &[(0, &[5]), (100, &[6])]);
    let mut run = test.store(store).start().unwrap();
    run.advance(seconds(5)).unwrap();
    run.stop().unwrap();
    assert_eq!(ends_and_ids(&closed), []);
    test.finish(true).run().unwrap();
    assert_eq!(ends_and_ids(&closed), [(10, vec![5, 6])]);
}

#[test]
fn idle_input_lets_the_clock_close_a_window() {
    let mut test = Idling::test();
    open_feed(&mut test, "events", &[(0, &[10])]);
    let closed = test.collect("closed");
    let mut run = test.start().unwrap();
    run.advance(seconds(49)).unwrap();
    assert_eq!(ends_and_ids(&closed), []);
    run.advance(seconds(5)).unwrap();
    assert_eq!(ends_and_ids(&closed), [(60, vec![10])]);
}

/// Has a tuple of second 10 at once, and one of second 20 after an outage of some minutes.
struct Interrupted(u64);

impl Spout for Interrupted {
    type Out = Event;
    type Id = ();

    fn next(&mut self, out: &mut SpoutOutput<(), Event>) -> Result<Next> {
        self.0 += 1;
        match self.0 {
            1 | 50 => out.emit((), at(&[if self.0 == 1 { 10 } else { 20 }]).remove(0)),
            2..50 => return Err(Error::unavailable("down")),
            _ => return Ok(Next::Exhausted),
        }
        Ok(Next::More)
    }
}

#[test]
fn an_outage_is_not_idleness() {
    topology! {
        #[semantics(at_most_once)]
        topology Patient {
            #[event_time(time, idle = "30s")]
            spout events: Interrupted = Interrupted(0);
            #[window("60s")]
            state windows: Opaque<u8, Ids>;
            sink closed: JsonLinesSink<Closed>;
            events -> windows by fields(key);
            windows -> closed;
            windows.Late -> _;
        }
    }
    let mut test = Patient::test();
    let closed = test.collect("closed");
    test.run().unwrap();
    assert_eq!(ends_and_ids(&closed), [(60, vec![10, 20])]);
}

#[test]
fn count_windows_slide() {
    let mut test = ByCount::test();
    let closed = test.feed("events", at(&[1, 2, 3, 4, 5, 6, 7, 8])).collect::<Closed>("closed");
    test.run().unwrap();
    let windows = Vec::from_iter(closed.take().into_iter().map(|window| window.value));
    assert_eq!(windows, [1..=2, 1..=4, 2..=6, 4..=8].map(Vec::from_iter));
}

#[test]
fn without_event_time_a_tuple_is_in_the_window_of_its_arrival() {
    let mut test = ByArrival::test();
    open_feed(&mut test, "events", &[(1, &[900]), (8, &[3]), (12, &[1])]);
    let closed = test.collect("closed");
    let mut run = test.start().unwrap();
    let start = run.now().as_secs();
    run.advance(Duration::from_millis(21_500)).unwrap();
    assert_eq!(ends_and_ids(&closed), [(start + 10, vec![3, 900]), (start + 20, vec![1])]);
}

#[test]
fn joins_are_inner_or_left() {
    let event = |key| Event { time: Time::from_secs(30), key, id: 0 };
    let mut test = Joining::test();
    test.feed("users", (1..=10).map(event)).feed("orders", [2, 2, 3, 4, 5, 6, 6, 7, 8].map(event));
    let counts = test.collect::<(usize, usize)>("counts");
    test.run().unwrap();
    assert_eq!(
        counts.take().iter().fold((0, 0), |sum, rows| (sum.0 + rows.0, sum.1 + rows.1)),
        (9, 12)
    );
    test.check(stormglass_tests::seeds(20)).unwrap();
}

#[test]
fn several_aggregates_at_once() {
    let done = Several::test().workers(3).run().unwrap();
    let (count, sum, min, max, average, top) = done.stats.get(()).unwrap().unwrap();
    assert_eq!((count, sum, min, max, average.mean(), top), (10, 45, 0, 9, 4.5, vec![9, 8, 7]));
}
