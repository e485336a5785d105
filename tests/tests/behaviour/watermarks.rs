//! How far event time goes: past ended, idle and unknown inputs, stray times, and the end of a run.

use std::{collections::BTreeMap, ops::Range};

use stormglass::{prelude::*, store::Memory};
use stormglass_tests::{Shards, seeds, sorted};

use crate::{
    assert_says, refusal, seconds,
    windows::{Closed, Event, Events, Ids},
};

const DAY: u64 = 86_400;

fn event(second: u64) -> Event {
    Event { time: Time::from_secs(second as i64), key: 0, id: second }
}

/// Each event arrives in its own second, counted from the first.
fn live(times: Range<u64>) -> impl Iterator<Item = (std::time::Duration, Event)> {
    times.clone().map(move |second| (seconds(second - times.start), event(second)))
}

/// Follows a source that has no partition yet, or cannot list them.
struct Absent(Result<Vec<String>>);

impl PartitionedSpout for Absent {
    type Out = Event;
    type Kind = OpaqueSpout;
    type Position = u8;

    fn partitions(&mut self) -> Result<Vec<String>> {
        self.0.clone()
    }

    fn is_endless(&self) -> bool {
        true
    }

    fn cut(&mut self, _: &str, _: &u8) -> Result<Cut<u8>> {
        unreachable!("it has no partition")
    }

    fn read(&mut self, _: &str, _: Range<u8>, _: &mut Vec<Event>) -> Result<()> {
        unreachable!("it has no partition")
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Pair(listing: Result<Vec<String>>) {
        #[event_time(time, idle = "30s")]
        spout quiet: Absent = Absent(Result::clone(&listing));
        #[event_time(time, idle = "30s")]
        spout busy: Events = Shards::new([]);
        #[window("10s")]
        state windows: Opaque<u8, Ids>;
        sink closed: JsonLinesSink<Closed>;
        quiet -> windows by fields(key);
        busy -> windows by fields(key);
        windows -> closed;
        windows.Late -> _;
    }

    #[semantics(exactly_once, retries = 2)]
    topology Poisoned {
        #[event_time(time)]
        spout events: Events = Shards::new([]);
        #[window("10s")]
        state windows: Opaque<u8, Ids>;
        bolt choke: Map<Closed, ()> = Map::new(|_| panic!("a bad window"));
        events -> windows by fields(key);
        windows -> choke;
        windows.Late -> _;
    }
}

/// How many windows have closed after 20 s, and after 65 s.
fn closings(mut test: stormglass::Test<PairStates>) -> [usize; 2] {
    let closed = test
        .feed_over_time("busy", live(20 * DAY..20 * DAY + 100), seconds(0))
        .collect::<Closed>("closed");
    let mut run = test.start().unwrap();
    [20, 45].map(|time| run.advance(seconds(time)).map(|()| closed.take().len()).unwrap())
}

#[test]
fn time_follows_the_current_spout_once_the_other_is_idle() {
    let mut test = Pair::test(Ok(vec![]));
    test.feed_over_time("quiet", live(0..2), seconds(1000));
    assert_eq!(closings(test), [0, 7]);
}

#[test]
fn a_spout_without_partitions_is_waited_for() {
    assert_eq!(closings(Pair::test(Ok(vec![]))), [0, 6]);
    assert_eq!(closings(Pair::test(Err(Error::unavailable("down")))), [0, 0]);
}

#[test]
fn a_window_that_always_fails_stops_the_run_while_input_keeps_coming() {
    let mut test = Poisoned::test();
    let steady =
        (0..3000).map(|nth| (std::time::Duration::from_millis(nth * 100), event(nth / 10)));
    let mut run = test.feed_over_time("events", steady, seconds(0)).start().unwrap();
    assert_says(&refusal(run.advance(seconds(60))), &["`choke`", "a bad window"]);
}

/// Rising times with gaps of days, and with times far ahead that are never two in a row.
fn times(rng: &mut fastrand::Rng, count: usize) -> Vec<u64> {
    let (mut now, mut times) = (0, Vec::new());
    for _ in 0..count {
        now += if rng.u8(..10) == 0 { rng.u64(..3 * DAY) } else { rng.u64(..8) };
        times.extend((rng.u8(..10) == 0).then(|| 10_000 * DAY + rng.u64(..100)));
        times.push(now);
    }
    times
}

macro_rules! suite {
    ($($semantics:ident: $troubles:literal;)*) => {$(mod $semantics {
        use super::*;

        topology! {
            #[semantics($semantics)]
            topology Chain(input: [Vec<u64>; 3]) {
                #[event_time(time)]
                spout short: Events = Shards::new([input[0].iter().copied().map(event).collect()]);
                #[event_time(time)]
                spout long: Events = Shards::new(input[1..].iter().map(|it| it.iter().copied().map(event).collect()));
                #[window("10s")]
                state first: Opaque<u8, Ids>;
                bolt spread: FlatMap<Closed, Event> =
                    FlatMap::new(|window: Closed| Vec::from_iter(window.value.into_iter().map(event)));
                #[window("30s")]
                state second: Opaque<u8, Ids>;
                sink closed: JsonLinesSink<Closed>;
                sink late: JsonLinesSink<Event>;
                short -> first by fields(key);
                first -> spread;
                spread -> second by fields(key);
                long -> second by fields(key);
                second -> closed;
                first.Late -> late;
                second.Late -> late;
            }
        }

        /// The input grows by a part of each partition from run to run, and the last run finishes.
        #[test]
        fn runs_on_pieces_give_the_windows_of_the_whole_input() {
            for seed in seeds(60) {
                let rng = &mut fastrand::Rng::with_seed(seed);
                let whole = [5, 25, 25].map(|count| times(rng, count));
                let (store, pieces) = (if rng.bool() { Memory::new() } else { Memory::non_atomic() }, rng.usize(1..5));
                let (mut lengths, mut found) = ([0; 3], Vec::new());
                for piece in 1..=pieces {
                    let input = [0, 1, 2].map(|nth| {
                        let all = whole[nth].len();
                        lengths[nth] = if piece == pieces { all } else { rng.usize(lengths[nth]..=all) };
                        whole[nth][..lengths[nth]].to_vec()
                    });
                    let mut test = Chain::test(input);
                    let (closed, late) = (test.collect::<Closed>("closed"), test.collect::<Event>("late"));
                    test.seed(rng.u64(..)).faults($troubles).crashes($troubles).store(store.clone());
                    test.finish(piece == pieces).run().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
                    assert_eq!(late.take(), [], "seed {seed}");
                    found.extend(closed.take().into_iter().map(|it| (it.start.as_secs() as u64, it.value)));
                }
                let mut expected = BTreeMap::<_, Vec<_>>::new();
                sorted(whole.concat()).into_iter().for_each(|it| expected.entry(it / 30 * 30).or_default().push(it));
                assert_eq!(sorted(found), Vec::from_iter(expected), "seed {seed}");
            }
        }
    })*};
}

suite! {
    at_most_once: 0;
    at_least_once: 0;
    exactly_once: 3;
}

#[test]
fn in_a_pause_a_partition_holds_time_back_until_it_has_been_idle() {
    let store = Memory::new();
    let run = |busy: u64, lasts| {
        let mut test = Pair::test(Ok(vec![]));
        test.feed("quiet", (0..2).map(event)).store(store.clone());
        test.feed_over_time("busy", (0..busy).map(|it| (seconds(lasts), event(it))), seconds(0));
        let closed = test.collect::<Closed>("closed");
        test.run().map(|_| closed.take().len()).unwrap()
    };
    assert_eq!([run(25, 0), run(35, 10), run(45, 40)], [0, 0, 4]);
}

#[test]
fn a_bolt_with_tasks_on_threads_of_their_own_sees_a_partition_in_order() {
    topology! {
        #[semantics(exactly_once)]
        topology Spread {
            spout events: Events = Shards::new([(0..200).map(|nth| event(nth + 50 * (nth % 2))).collect()]);
            #[blocking]
            #[parallelism(3)]
            #[event_time(time)]
            bolt stamp: Map<Event, Event> = Map::new(|event| event);
            #[window("10s")]
            state windows: Opaque<u8, Ids>;
            sink late: JsonLinesSink<Event>;
            events -> stamp;
            stamp -> windows by fields(key);
            windows -> _;
            windows.Late -> late;
        }
    }
    for seed in seeds(20) {
        let mut test = Spread::test();
        let late = test.collect::<Event>("late");
        test.seed(seed).run().unwrap();
        let expected = Vec::from_iter((2..200).step_by(2));
        assert_eq!(sorted(late.take().iter().map(|it| it.id)), expected, "seed {seed}");
    }
}
