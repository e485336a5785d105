//! Keyed logic, windows, joins and migrations.

use serde::{Deserialize, Serialize};
use stormglass::{prelude::*, store::Memory};

use super::{Numbers, Out, published};

enum Change {
    Add(u32),
    Double(u32),
}

enum Report {
    Added(u32),
    Doubled(u32),
}

#[derive(Default)]
struct Tally;

impl Keyed for Tally {
    type In = Change;
    type Value = u32;
    type Out = Report;

    fn update(
        &mut self,
        change: Change,
        slot: &mut Slot<'_, u32>,
        out: &mut impl Emit<Report>,
    ) -> Result<()> {
        let (amount, report) = match change {
            Change::Add(number) => (number, Report::Added(number)),
            Change::Double(number) => (number * 2, Report::Doubled(number)),
        };
        *slot.or_default() += amount;
        out.emit(report);
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Tallies {
        spout numbers: Numbers = Numbers::below(3);
        /// Three times each number.
        state tally: Opaque<u32, Tally> = Opaque::new(Tally);
        sink out: Out<u32>;

        numbers -> tally.Add by fields(self);
        numbers -> tally.Double by fields(self);
        tally.Added -> out;
        tally.Doubled -> _;
    }
}

#[test]
fn keyed_logic_has_named_inputs_and_streams() -> Result<()> {
    assert_eq!(Tallies::test().run()?.tally.get(2)?, Some(6));
    assert_eq!(published::<u32>(Tallies::test(), "out"), [0, 1, 2]);
    Ok(())
}

/// Sums its tuples, each times a factor.
#[derive(Default)]
struct Scaled(u32);

impl Aggregate for Scaled {
    type In = u32;
    type Value = u32;

    fn init(&self, number: &u32) -> u32 {
        number * self.0
    }

    fn combine(&self, sum: &mut u32, other: u32) {
        *sum += other;
    }
}

fn tenfold() -> Opaque<(), Scaled> {
    Opaque::new(Scaled(10))
}

topology! {
    #[semantics(exactly_once)]
    topology Scales(factor: u32) {
        spout numbers: Numbers = Numbers::below(3);
        state logic: Transactional<(), Scaled> = Scaled(*factor);
        state fallible: Opaque<(), Scaled> = Scaled("3".parse()?);
        state several: Opaque<(), (Count, Scaled)> = (Count, Scaled(4));
        state whole: Opaque<(), Scaled> = tenfold();
        state inferred: Opaque<(), Scaled> = <_>::default();

        numbers -> logic by global;
        numbers -> fallible by global;
        numbers -> several by global;
        numbers -> whole by global;
        numbers -> inferred by global;
    }
}

#[test]
fn a_states_expression_gives_the_state_or_its_logic() -> Result<()> {
    let run = Scales::test(2).run()?;
    let sums = [&run.fallible, &run.whole, &run.inferred].map(|state| state.get(()).unwrap());
    assert_eq!(sums, [Some(9), Some(30), Some(0)]);
    assert_eq!((run.logic.get(())?, run.several.get(())?), (Some(6), Some((3, 12))));
    Ok(())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Event {
    time: Time,
    user: u32,
}

fn event(number: u32) -> Event {
    Event { time: Time::from_secs(number.into()), user: number % 2 }
}

/// The counts in the windows of six events, a second apart.
macro_rules! counts {
    ($window:meta $(, $($late:tt)*)?) => {{
        topology! {
            #[semantics(exactly_once)]
            topology Windows {
                spout numbers: Numbers;
                #[event_time(time, lag = "1m", idle = "1h")]
                bolt events: Map<u32, Event> = Map::new(event);
                #[$window]
                state windows: Opaque<(), Count>;
                bolt counts: Map<Window<(), u64>, u64> = Map::new(|window: Window<(), u64>| window.value);
                sink out: Out<u64>;

                numbers -> events;
                events -> windows by global;
                windows -> counts;
                counts -> out;
                $($($late)*)?
            }
        }
        published::<u64>(Windows::test(), "out")
    }};
}

#[test]
fn each_kind_of_window() {
    assert_eq!(counts!(window("4s"), windows.Late -> _;), [2, 4]);
    assert_eq!(counts!(window("4s", every = "2s"), windows.Late -> _;), [2, 2, 4, 4]);
    assert_eq!(counts!(window(gap = "2s"), windows.Late -> _;), [6]);
    assert_eq!(counts!(window(tuples = 3)), [3, 3]);
}

type Pairs = Window<u32, Joined<Event, Event>>;

topology! {
    #[semantics(exactly_once)]
    topology Joins {
        spout numbers: Numbers;
        #[event_time(time, lag = "1m")]
        bolt events: Map<u32, Event> = Map::new(event);
        #[window("1m")]
        state join: Opaque<u32, Join<Event, Event>>;
        bolt pairs: Map<Pairs, usize> = Map::new(|window: Pairs| window.value.inner().count());
        sink out: Out<usize>;
        sink late: Out<Side<Event, Event>>;
        state forever: Opaque<u32, Join<Event, Event>>;

        numbers -> events;
        events -> join.Left by fields(user);
        events -> join.Right by fields(user);
        events -> forever.Left by fields(user);
        join.Closed -> pairs;
        join.Late -> late;
        pairs -> out;
    }
}

#[test]
fn an_aggregate_has_named_inputs_with_or_without_a_window() -> Result<()> {
    assert_eq!(published::<usize>(Joins::test(), "out"), [9, 9]);
    assert_eq!(Joins::test().run()?.forever.get(1)?.map(|joined| joined.left.len()), Some(3));
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Seen {
    times: u64,
}

impl From<u64> for Seen {
    fn from(times: u64) -> Self {
        Self { times }
    }
}

#[derive(Default)]
struct Sightings;

impl Aggregate for Sightings {
    type In = u32;
    type Value = Seen;

    fn init(&self, _: &u32) -> Seen {
        Seen { times: 1 }
    }

    fn combine(&self, seen: &mut Seen, other: Seen) {
        seen.times += other.times;
    }
}

#[test]
fn a_state_is_renamed_and_migrated() -> Result<()> {
    let store = Memory::default();
    {
        topology! {
            #[semantics(exactly_once)]
            topology Job {
                spout numbers: Numbers;
                state count: Opaque<(), Count>;
                numbers -> count by global;
            }
        }
        assert_eq!(Job::test().store(store.clone()).run()?.count.get(())?, Some(6));
    }
    {
        topology! {
            #[semantics(exactly_once)]
            topology Job {
                spout numbers: Numbers = Numbers::below(8);
                #[stored("count", version = 2, from = u64)]
                state seen: Opaque<(), Sightings>;
                #[window(tuples = 2)]
                #[stored("pairs", version = 2, from = u64)]
                state windows: Opaque<(), Sightings>;

                numbers -> seen by global;
                numbers -> windows by global;
                windows -> _;
            }
        }
        assert_eq!(Job::test().store(store).run()?.seen.get(())?, Some(Seen { times: 8 }));
    }
    Ok(())
}
