//! The test kit finds the bolts that break exactly once.

use stormglass::prelude::*;
use stormglass_tests::{Numbers, Shards};

use crate::{
    assert_says, refusal, seconds,
    windows::{Event, Events},
};

#[derive(Clone, Copy)]
enum Habit {
    Pure,
    Random,
    KeepsATotal,
}

struct Step(Habit, u64);

impl Bolt for Step {
    type In = u64;
    type Out = u64;

    fn execute(&mut self, number: u64, out: &mut impl Emit<u64>) -> Result<()> {
        self.1 += number;
        let emitted = match self.0 {
            Habit::Pure => number,
            Habit::Random => out.random() % 100,
            Habit::KeepsATotal => self.1,
        };
        out.emit(emitted);
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Highest(habit: Habit) {
        spout numbers: Numbers = Shards::new([]);
        bolt step: Step = Step(*habit, 0);
        state highest: Transactional<(), Max<u64>>;
        numbers -> step by global;
        step -> highest by global;
    }
}

fn test(habit: Habit) -> stormglass::Test<HighestStates> {
    let mut test = Highest::test(habit);
    test.feed("numbers", 0..20u64);
    test
}

#[test]
fn a_pure_bolt_passes() {
    test(Habit::Pure).check(0..100).unwrap();
    test(Habit::Pure).check_by(0..20, |done| done.highest.get(())).unwrap();
}

#[test]
fn a_bad_habit_is_exposed_with_a_seed_that_replays_it() {
    for habit in [Habit::Random, Habit::KeepsATotal] {
        let message = refusal(test(habit).check(0..100));
        assert_says(&message, &["`highest` has", "without faults"]);
        let seed: u64 = message
            .strip_prefix("seed ")
            .and_then(|rest| rest.split(':').next()?.parse().ok())
            .unwrap();
        assert_eq!(refusal(test(habit).check(seed..seed + 1)), message);
        assert_says(
            &refusal(test(habit).check_by(0..100, |done| done.highest.get(()))),
            &["seed", "the result is"],
        );
    }
}

#[test]
#[should_panic(expected = "the spout `numbers` emits `u64`, but the test feeds it `i32`")]
fn a_list_of_the_wrong_type_is_named() {
    Highest::test(Habit::Pure).feed("numbers", [1]);
}

/// Passes each id on. With `counts`, it keeps a count in its own field, and stores that.
struct Last {
    counts: bool,
    count: u64,
}

impl Keyed for Last {
    type In = Event;
    type Value = u64;
    type Out = Event;

    fn update(
        &mut self,
        event: Event,
        slot: &mut Slot<u64>,
        out: &mut impl Emit<Event>,
    ) -> Result<()> {
        self.count += u64::from(self.counts);
        out.emit(Event { id: slot.get().copied().unwrap_or(0), ..event });
        slot.set(event.id + self.count);
        slot.set_timer_in(seconds(100));
        Ok(())
    }
}

struct Jitter(bool);

impl Bolt for Jitter {
    type In = Event;
    type Out = Event;

    fn execute(&mut self, event: Event, out: &mut impl Emit<Event>) -> Result<()> {
        let id = event.id + u64::from(self.0) * (out.random() % 2);
        out.emit(Event { id, ..event });
        Ok(())
    }
}

macro_rules! pipeline {
    ($name:ident $(, #[$unordered:ident])?) => {
        topology! {
            #[semantics(exactly_once)]
            topology $name(flaw: &'static str) {
                #[event_time(time, lag = "5s")]
                spout events: Events = Shards::new([]);
                bolt before: Jitter = Jitter(*flaw == "before");
                $(#[$unordered])?
                state last: Opaque<u8, Last> = Last { counts: *flaw == "last", count: 0 };
                bolt between: Jitter = Jitter(*flaw == "between");
                #[window("10s")]
                state sums: Opaque<u8, Sum<Event>>;
                bolt after: Map<Window<u8, u64>, u64> = Map::new(|window: Window<u8, u64>| window.value);
                sink out: LineSink<u64>;
                events -> before by shuffle;
                before -> last by fields(key);
                last -> between by shuffle;
                between -> sums by fields(key);
                sums -> after by shuffle;
                sums.Late -> _;
                after -> out;
            }
        }
    };
}

pipeline!(Ordered);
pipeline!(Unordered, #[unordered]);

fn checked<S>(mut test: stormglass::Test<S>) -> Result<()> {
    let event = |id: u64| Event {
        time: Time::from_secs(id.cast_signed() ^ 3),
        key: (id % 3) as u8,
        id: id * id,
    };
    test.feed("events", (0..60).map(event)).collect::<u64>("out");
    test.check(0..20)
}

#[test]
fn what_a_bolt_emits_in_its_own_order_may_come_in_any() {
    #[derive(Default)]
    struct Gather(Vec<u64>);

    impl Bolt for Gather {
        type In = Window<u8, u64>;
        type Out = u64;

        fn execute(&mut self, window: Self::In, _: &mut impl Emit<u64>) -> Result<()> {
            self.0.push(window.value);
            Ok(())
        }

        fn flush(&mut self, out: &mut impl Emit<u64>) -> Result<()> {
            self.0.drain(..).rev().for_each(|sum| out.emit(sum));
            Ok(())
        }
    }

    topology! {
        #[semantics(exactly_once)]
        topology Gathering {
            #[event_time(time, lag = "5s")]
            spout events: Events = Shards::new([]);
            #[window("10s")]
            state sums: Opaque<u8, Sum<Event>>;
            bolt gather: Gather;
            sink out: LineSink<u64>;
            events -> sums by fields(key);
            sums -> gather;
            sums.Late -> _;
            gather -> out;
        }
    }
    checked(Gathering::test()).unwrap();
}

#[test]
fn the_node_where_two_runs_part_is_named() {
    checked(Ordered::test("")).unwrap();
    for (flaw, words) in [
        ("before", ["part at `last`", "it takes {", "comes from `before`, `events`;"]),
        ("last", ["part at `last`", "it holds ", "its logic depends on more"]),
        ("between", ["part at `sums`", "it emits [", "comes from `between`, `last`;"]),
    ] {
        let message = refusal(checked(Ordered::test(flaw)));
        assert_says(&message, &words);
        assert_says(&message, &["`out` published"]);
    }
    let message = refusal(checked(Unordered::test("")));
    assert_says(&message, &["`last` sees its tuples as they arrive, since it is `#[unordered]`"]);
}
