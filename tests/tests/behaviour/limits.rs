//! Each limit of the manual, at its value and just past it.

use std::time::Duration;

use serde_json::{Value, json};
use stormglass::{prelude::*, store::Memory};
use stormglass_tests::{Numbers, Script};

use crate::{assert_says, refusal, seconds};

const MILLISECOND: Duration = Duration::from_millis(1);
const CENTURY: Duration = Duration::from_secs(36_525 * 86_400);
const MOST_EMITS: u64 = 1 << 24;

/// The one option that differs from its usual value.
struct Given<T>(&'static str, T);

impl<T: Copy> Given<T> {
    fn or(&self, name: &str, usual: T) -> T {
        if self.0 == name { self.1 } else { usual }
    }
}

#[derive(Default)]
struct Pass;

impl AsyncBolt for Pass {
    type In = u64;
    type Out = u64;

    async fn execute(&self, number: u64) -> Result<Vec<u64>> {
        Ok(vec![number])
    }
}

/// Emits this many tuples in each call, as a spout or as a bolt.
struct Burst(u64);

impl Spout for Burst {
    type Out = ();
    type Id = ();

    fn next(&mut self, out: &mut SpoutOutput<(), ()>) -> Result<Next> {
        (0..self.0).for_each(|_| out.emit((), ()));
        Ok(Next::Exhausted)
    }
}

impl Bolt for Burst {
    type In = ();
    type Out = ();

    fn execute(&mut self, (): (), out: &mut impl Emit<()>) -> Result<()> {
        (0..self.0).for_each(|_| out.emit(()));
        Ok(())
    }
}

/// Counts and gauges under a new name for each tuple.
#[derive(Default)]
struct Naming;

impl Bolt for Naming {
    type In = u64;
    type Out = ();

    fn execute(&mut self, number: u64, out: &mut impl Emit<()>) -> Result<()> {
        let name = format!("{number:02}").leak();
        out.count(name, 1);
        out.gauge(name, 1.0);
        Ok(())
    }
}

/// Puts its value in as many more lists as the tuple says.
#[derive(Default)]
struct Nest;

impl Keyed for Nest {
    type In = u64;
    type Value = Value;
    type Out = ();

    fn update(&mut self, lists: u64, slot: &mut Slot<Value>, _: &mut impl Emit<()>) -> Result<()> {
        let inner = slot.get().cloned().unwrap_or_default();
        slot.set((0..lists).fold(inner, |inner, _| json!([inner])));
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once, retries = given.or("retries", 5), max_pending = given.or("max_pending", 3))]
    topology Counted(given: Given<i64>) {
        spout numbers: Numbers = Numbers::below(3);
        #[parallelism(given.or("parallelism", 1))]
        #[concurrency(given.or("concurrency", 1))]
        bolt pass: Pass;
        #[window(tuples = given.or("tuples", 2), every = given.or("every", 1))]
        state windows: Opaque<(), Count>;
        #[stored("total", version = given.or("version", 1))]
        state total: Opaque<(), Count>;
        numbers -> pass by shuffle;
        pass -> windows by global;
        pass -> total by global;
        windows -> _;
    }

    #[semantics(at_least_once, timeout = given.or("timeout", seconds(30)), batch = given.or("batch", seconds(1)))]
    topology Timed(given: Given<Duration>) {
        spout numbers: Numbers = Numbers::below(3);
        #[tick(given.or("tick", seconds(1)))]
        #[event_time(0, lag = given.or("lag", seconds(1)), idle = given.or("idle", seconds(1)))]
        bolt stamp: Map<u64, (Time,)> = Map::new(|_| (Time::UNIX_EPOCH,));
        #[window(gap = given.or("gap", seconds(1)))]
        state sessions: Opaque<(), Count>;
        #[window(given.or("window", seconds(1)))]
        state windows: Opaque<(), Count>;
        state total: Opaque<(), Count>;
        numbers -> stamp;
        stamp -> sessions by global;
        stamp -> windows by global;
        stamp -> total by global;
        sessions -> _;
        sessions.Late -> _;
        windows -> _;
        windows.Late -> _;
    }

    #[semantics(at_most_once)]
    topology Wide(tasks: (u32, u32)) {
        spout numbers: Script;
        #[parallelism(tasks.0)]
        bolt left: Map<u64, u64> = Map::new(|n| n);
        #[parallelism(tasks.1)]
        bolt right: Map<u64, ()> = Map::new(drop);
        numbers -> left by shuffle;
        left -> right by shuffle;
    }

    #[semantics(at_most_once)]
    topology Flood(emits: Given<u64>) {
        spout source: Burst = Burst(emits.or("source", 1));
        bolt by_hand: Burst = Burst(emits.or("by_hand", 1));
        bolt closure: FlatMap<(), ()> = FlatMap::new(move |()| (0..emits.or("closure", 1)).map(drop));
        bolt drain: Map<(), ()> = Map::new(drop);
        source -> by_hand;
        by_hand -> closure;
        closure -> drain;
    }

    #[semantics(at_most_once)]
    topology Growing {
        spout numbers: Script = Script::of([0]);
        bolt first: Map<u64, ()> = Map::new(drop);
        bolt grow: FlatMap<(), ()> = FlatMap::new(|()| [(); 1024]);
        numbers -> first;
        first -> grow;
        #[feedback]
        grow -> grow;
    }

    #[semantics(at_most_once)]
    topology Named {
        spout numbers: Script = Script::of(0..65);
        bolt naming: Naming;
        numbers -> naming;
    }

    #[semantics(at_least_once)]
    topology Nested(lists: u64) {
        spout numbers: Script = Script::of([*lists]);
        state nest: NonTransactional<(), Nest>;
        numbers -> nest by global;
    }

    #[semantics(exactly_once)]
    topology Fed(input: Channel<u64>) {
        spout numbers: Channel<u64> = Channel::clone(&input);
        state total: Opaque<(), Count>;
        numbers -> total by global;
    }
}

#[test]
fn a_number_is_taken_at_its_ends_and_refused_past_them() {
    let any = i64::from(u32::MAX);
    for (name, least, most) in [
        ("retries", 0, any),
        ("max_pending", 1, any),
        ("parallelism", 1, 4096),
        ("concurrency", 1, 65_536),
        ("tuples", 1, any),
        ("every", 1, 2),
        ("version", 1, any),
    ] {
        let run = |value| Counted::run(Given(name, value), Options::new().workers(1));
        for value in [least, most] {
            assert_eq!(run(value).and_then(|done| done.total.get(())), Ok(Some(3)), "{name}");
        }
        for value in [i64::MIN, least - 1, most + 1, i64::MAX] {
            assert_says(&refusal(run(value)), &[&format!("`{name}` is {value}")]);
        }
    }
}

#[test]
fn a_duration_is_taken_at_its_ends_and_refused_past_them() {
    let tiny = Duration::from_nanos(1);
    for name in ["timeout", "batch", "tick", "lag", "idle", "gap", "window"] {
        let run = |value| Timed::test(Given(name, value)).run();
        for value in [MILLISECOND, CENTURY] {
            assert_eq!(run(value).and_then(|done| done.total.get(())), Ok(Some(3)), "{name}");
        }
        for value in [MILLISECOND - tiny, CENTURY + tiny, Duration::MAX] {
            assert_says(&refusal(run(value)), &[&format!("`{name}` is"), "1ms to 100 years"]);
        }
    }
}

#[test]
fn workers_are_limited_in_a_run_and_in_a_test() {
    for (workers, cause) in [(0, "least is 1"), (1025, "most is 1024"), (usize::MAX, "1024")] {
        assert_says(&refusal(Named::run(Options::new().workers(workers))), &["`workers`", cause]);
        assert_says(&refusal(Named::test().workers(workers).run()), &["`workers`", cause]);
    }
}

#[test]
fn an_edge_links_a_limited_number_of_tasks() {
    for (from, to) in [(1024, 1025), (4096, 4096)] {
        let cause = format!("`left -> right` links {from} tasks to {to}; the most is 1048576");
        assert_says(&refusal(Wide::run((from, to), Options::new())), &[&cause]);
    }
}

#[test]
fn a_call_that_emits_without_end_stops_the_run() {
    let cause = format!("one call emitted more than {MOST_EMITS} tuples");
    for node in ["source", "by_hand", "closure"] {
        assert_says(&refusal(Flood::test(Given(node, u64::MAX)).run()), &[node, &cause]);
    }
}

#[test]
fn a_cycle_that_grows_without_end_stops_the_run() {
    let cause = format!("feedback edge has more than {MOST_EMITS} tuples");
    assert_says(&refusal(Growing::test().run()), &["`grow`", &cause]);
}

#[test]
fn a_task_keeps_the_first_64_names_of_its_own_metrics() {
    let metrics = Named::test().run().unwrap().metrics();
    let (task, first) = (&metrics.nodes[1].tasks[0], (0..64).map(|n| format!("{n:02}")));
    assert!(task.counts.keys().cloned().eq(first), "{:?}", task.counts);
    assert!(task.gauges.keys().eq(task.counts.keys()));
}

#[test]
fn a_value_too_deep_to_read_back_is_not_stored() {
    let store = Memory::new();
    let nest = |lists| Nested::test(lists).store(store.clone()).run();
    let deepest = nest(127).unwrap().nest.get(()).unwrap().unwrap();
    assert_says(&refusal(nest(1)), &["`nest`", "more than 127 levels"]);
    assert_eq!(nest(0).unwrap().nest.get(()), Ok(Some(deepest)));
}

#[test]
fn a_channel_of_any_capacity_delivers() {
    for capacity in [0, 1, usize::MAX] {
        let (feeder, input) = channel(capacity);
        let running = Fed::start(input, Options::new().workers(1)).unwrap();
        (0..3).try_for_each(|number| feeder.send(number)).unwrap();
        assert_eq!(running.stop().unwrap().total.get(()), Ok(Some(3)));
    }
}

#[test]
fn a_test_gives_up_on_a_run_that_does_not_end() {
    let (_feeder, input) = channel(1);
    assert_says(&refusal(Fed::test(input).run()), &["has not ended an hour after its last input"]);
}
