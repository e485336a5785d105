//! A panic in the middle of something that has gathered tuples loses none of them.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    time::Duration,
};

use stormglass::prelude::*;
use stormglass_tests::{Log, Script};

use crate::{assert_says, refusal};

/// Panics the first time that any of its clones meets the number 3.
#[derive(Clone, Default)]
struct Trap(Arc<AtomicBool>);

impl Trap {
    fn pass(&self, number: u64) -> u64 {
        assert!(number != 3 || self.0.swap(true, Relaxed), "the trap has sprung");
        number
    }
}

/// Gathers numbers, and springs the trap as it reads one or as it merges it.
struct Gather<const ON_MERGE: bool, T>(Trap, fn(&T) -> u64);

impl<const ON_MERGE: bool, T: 'static> Aggregate for Gather<ON_MERGE, T> {
    type In = T;
    type Value = Vec<u64>;

    fn init(&self, tuple: &T) -> Vec<u64> {
        vec![if ON_MERGE { self.1(tuple) } else { self.0.pass(self.1(tuple)) }]
    }

    fn combine(&self, all: &mut Vec<u64>, other: Vec<u64>) {
        all.extend(other.into_iter().map(|number| self.0.pass(number)));
    }
}

struct Listing(Trap, Vec<u64>, Log<u64>);

impl Sink for Listing {
    type In = u64;
    type Prepared = Vec<u64>;

    fn write(&mut self, number: u64) -> Result<()> {
        self.1.push(self.0.pass(number));
        Ok(())
    }

    fn prepare(&mut self, _: u64) -> Result<Option<Vec<u64>>> {
        Ok(Some(std::mem::take(&mut self.1)).filter(|batch| !batch.is_empty()))
    }

    fn publish(&mut self, batch: Vec<u64>) -> Result<()> {
        batch.into_iter().for_each(|number| self.2.push(number));
        Ok(())
    }
}

/// Emits each tuple when the next one comes.
#[derive(Default)]
struct Delay(Option<(u64, Held)>);

impl Bolt for Delay {
    type In = u64;
    type Out = u64;

    fn execute(&mut self, number: u64, out: &mut impl Emit<u64>) -> Result<()> {
        self.flush(out)?;
        self.0 = Some((number, out.hold()));
        Ok(())
    }

    fn flush(&mut self, out: &mut impl Emit<u64>) -> Result<()> {
        if let Some((number, held)) = self.0.take() {
            out.emit_anchored([&held], number);
            held.ack();
        }
        Ok(())
    }
}

struct Echo;

impl AsyncBolt for Echo {
    type In = u64;
    type Out = u64;

    async fn execute(&self, number: u64) -> Result<Vec<u64>> {
        Ok(vec![number])
    }
}

type Reading = NonTransactional<(), Gather<false, u64>>;

topology! {
    #[semantics(at_least_once)]
    topology InSink(args: (Trap, Log<u64>)) {
        spout numbers: Stretch = Stretch;
        sink listing: Listing = Listing(args.0.clone(), Vec::new(), args.1.clone());
        numbers -> listing;
    }

    #[semantics(at_least_once)]
    topology InSpout(trap: Trap) {
        spout numbers: Script = Script::of(0..6);
        state all: Reading = Gather(Trap::clone(&trap), |number| *number);
        numbers -> all by global;
    }

    #[semantics(at_least_once)]
    topology InAsyncBolt(trap: Trap) {
        spout numbers: Script = Script::of(0..6);
        #[concurrency(2)]
        bolt echo: Echo = Echo;
        state all: Reading = Gather(Trap::clone(&trap), |number| *number);
        numbers -> echo;
        echo -> all by global;
    }

    #[semantics(at_least_once)]
    topology InAnchoredEmit(trap: Trap) {
        spout numbers: Script = Script::of(0..6);
        bolt delay: Delay;
        state all: Reading = Gather(Trap::clone(&trap), |number| *number);
        numbers -> delay;
        delay -> all by global;
    }

    #[semantics(at_least_once)]
    topology InSession(trap: Trap) {
        #[event_time(self, lag = "1h")]
        spout times: Channel<Time> = channel(1).1;
        #[window(gap = "1m")]
        state sessions: NonTransactional<(), Gather<true, Time>> =
            Gather(Trap::clone(&trap), |time: &Time| time.as_secs().cast_unsigned());
        sink out: JsonLinesSink<Window<(), Vec<u64>>>;
        times -> sessions by global;
        sessions -> out;
        sessions.Late -> _;
    }

    #[semantics(exactly_once, timeout = "50ms", retries = 0, batch = "10ms")]
    topology Stuck(never: Arc<Mutex<mpsc::Receiver<()>>>) {
        spout numbers: Stretch = Stretch;
        #[blocking]
        bolt waits: Map<u64, ()> = Map::new(move |_| _ = never.lock().unwrap().recv());
        numbers -> waits;
    }
}

/// The numbers below 6, as one range.
struct Stretch;

impl PartitionedSpout for Stretch {
    type Out = u64;
    type Kind = TransactionalSpout;
    type Position = u64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["all".into()])
    }

    fn cut(&mut self, _: &str, from: &u64) -> Result<Cut<u64>> {
        Ok(if *from == 0 { Cut::Until(6) } else { Cut::Exhausted })
    }

    fn read(&mut self, _: &str, range: std::ops::Range<u64>, out: &mut Vec<u64>) -> Result<()> {
        out.extend(range);
        Ok(())
    }
}

#[track_caller]
fn assert_all_came(trap: &Trap, mut numbers: Vec<u64>) {
    numbers.sort_unstable();
    numbers.dedup();
    assert_eq!((trap.0.load(Relaxed), numbers), (true, Vec::from_iter(0..6)));
}

#[test]
fn a_sink_that_panics_has_its_whole_batch_replayed() {
    let (trap, published) = (Trap::default(), Log::default());
    InSink::test((trap.clone(), published.clone())).run().unwrap();
    assert_all_came(&trap, published.take());
}

#[test]
fn an_aggregate_that_panics_in_any_sender_fails_the_tuple_and_no_more() {
    let traps: [Trap; 3] = Default::default();
    let found = [
        InSpout::test(traps[0].clone()).run().unwrap().all.get(()),
        InAsyncBolt::test(traps[1].clone()).run().unwrap().all.get(()),
        InAnchoredEmit::test(traps[2].clone()).run().unwrap().all.get(()),
    ];
    for (trap, numbers) in traps.iter().zip(found) {
        assert_all_came(trap, numbers.unwrap().unwrap());
    }
}

#[test]
fn a_session_outlives_a_panic_in_its_merge() {
    let trap = Trap::default();
    let mut test = InSession::test(trap.clone());
    let out = test.collect::<Window<(), Vec<u64>>>("out");
    let times = (0..6).map(|n| (Duration::from_secs(5 * n), Time::from_secs(n.cast_signed())));
    test.feed_over_time("times", times, Duration::ZERO).run().unwrap();
    assert_all_came(&trap, out.take().into_iter().flat_map(|session| session.value).collect());
}

#[test]
fn a_failed_run_ends_although_a_bolt_never_returns() {
    let (_release, never) = mpsc::channel();
    let message = refusal(Stuck::run(Arc::new(never.into()), Options::new().workers(1)));
    assert_says(&message, &["`waits`", "within 50ms"]);
}
