//! Many timers that are due together fire in short steps, and in order.

use std::marker::PhantomData;

use stormglass::{prelude::*, store::Memory};
use stormglass_tests::{Log, Shards, seeds};

use crate::{
    order::event,
    seconds,
    windows::{Event, Events},
};

/// Logs how many tuples each batch has.
struct Batches<T>(Log<usize>, usize, PhantomData<T>);

impl<T> Batches<T> {
    fn to(log: &Log<usize>) -> Self {
        Self(log.clone(), 0, PhantomData)
    }
}

impl<T: 'static> Sink for Batches<T> {
    type In = T;
    type Prepared = ();

    fn write(&mut self, _: Self::In) -> Result<()> {
        self.1 += 1;
        Ok(())
    }

    fn prepare(&mut self, _: u64) -> Result<Option<()>> {
        self.0.push(std::mem::take(&mut self.1));
        Ok(None)
    }

    fn publish(&mut self, (): ()) -> Result<()> {
        Ok(())
    }
}

#[test]
fn the_end_of_the_input_closes_windows_in_steps() {
    topology! {
        #[semantics(exactly_once)]
        topology Closing(args: (Log<usize>, u64)) {
            #[event_time(time, lag = "24h")]
            spout events: Events = Shards::new([(0..10_000).map(event).collect()]);
            #[window(seconds(args.1))]
            state counts: Opaque<u64, Count>;
            #[parallelism(1)]
            sink out: Batches<Window<u64, u64>> = Batches::to(&args.0);
            events -> counts by fields(id);
            counts -> out;
            counts.Late -> _;
        }
    }
    // They end one after the other, and all at once.
    for length in [1, 86_400] {
        let log = Log::default();
        Closing::run(
            (log.clone(), length),
            Options::new().workers(1).store(Memory::new()).finish(true).cache(2048),
        )
        .unwrap();
        let batches = log.sorted();
        assert_eq!(batches.iter().sum::<usize>(), 10_000);
        assert!(batches.last() <= Some(&1024), "{:?}", batches.last());
    }
}

/// Its timer emits, except for the first one of all, which fails.
struct Flaky(Log<()>);

impl Keyed for Flaky {
    type In = Event;
    type Value = ();
    type Out = ();

    fn update(&mut self, _: Event, slot: &mut Slot<()>, _: &mut impl Emit<()>) -> Result<()> {
        slot.set(());
        slot.set_timer(Time::from_secs(86_400));
        Ok(())
    }

    fn on_timer(&mut self, slot: &mut Slot<()>, out: &mut impl Emit<()>) -> Result<()> {
        if self.0.sorted().is_empty() {
            self.0.push(());
            return Err(Error::new("not yet"));
        }
        slot.remove();
        out.emit(());
        Ok(())
    }
}

#[test]
fn a_timer_that_fails_leaves_the_steps_as_short() {
    topology! {
        #[semantics(at_least_once)]
        topology Failing(args: (Log<usize>, Log<()>)) {
            #[event_time(time, lag = "24h")]
            spout events: Events = Shards::new([(0..10_000).map(event).collect()]);
            state timers: Opaque<u64, Flaky> = Flaky(args.1.clone());
            #[parallelism(1)]
            sink out: Batches<()> = Batches::to(&args.0);
            events -> timers by fields(id) -> out;
        }
    }
    let (log, failures) = (Log::default(), Log::default());
    let options = Options::new().workers(1).store(Memory::new()).finish(true).cache(2048);
    Failing::run((log.clone(), failures.clone()), options).unwrap();
    let batches = log.sorted();
    assert_eq!((batches.iter().sum::<usize>(), failures.take().len()), (10_000, 1));
    assert!(batches.last() <= Some(&1024), "{:?}", batches.last());
}

#[test]
fn more_windows_than_the_cache_holds_close_at_one_time_in_the_order_of_their_keys() {
    topology! {
        #[semantics(exactly_once)]
        topology Closing(keys: u64) {
            #[event_time(time, lag = "24h")]
            spout events: Events = Shards::new([(0..*keys).rev().map(event).collect()]);
            #[window("48h", every = "24h")]
            state counts: Opaque<u64, Count>;
            bolt rows(window: Window<u64, u64>) -> (Time, u64, u64) {
                emit!((window.end, window.key, window.value));
            }
            sink out: JsonLinesSink<(Time, u64, u64)>;
            events -> counts by fields(id) -> rows -> out;
            counts.Late -> _;
        }
    }
    // As text, which is a store's order, 100 comes before 99.
    let rows = |day: i64| (0..300).map(move |key| (Time::from_secs(day * 86_400), key, 1));
    for seed in seeds(12) {
        let mut test = Closing::test(300);
        let out = test.collect::<(Time, u64, u64)>("out");
        test.seed(seed).store(Memory::new()).finish(true).crashes(seed as u32 % 3).run().unwrap();
        assert_eq!(out.take(), Vec::from_iter(rows(1).chain(rows(2))), "seed {seed}");
    }
}
