//! A bolt that its reader calls does what it would do with batches.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    io,
    ops::Range,
};

use stormglass::{metrics::Metrics, prelude::*};
use stormglass_tests::{Log, seeds, sorted};

use crate::refusal;

const TUPLES: u64 = 400;
const RANGE: u64 = 10;

thread_local! {
    static LAST_STAMPED: Cell<u64> = const { Cell::new(0) };
    /// The number that has no time.
    static TIMELESS: Cell<Option<u64>> = const { Cell::new(None) };
    static LOGGED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// A number, which notes when the spout emits it.
#[derive(Clone, Copy, Debug)]
struct Number(u64);

impl From<Number> for Time {
    fn from(Number(number): Number) -> Self {
        assert!(TIMELESS.get() != Some(number), "no time");
        LAST_STAMPED.set(number);
        Self::from_secs(number as i64)
    }
}

#[derive(Default)]
struct Ranges;

impl PartitionedSpout for Ranges {
    type Out = Number;
    type Kind = TransactionalSpout;
    type Position = u64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["0".into(), "1".into()])
    }

    fn cut(&mut self, _: &str, &from: &u64) -> Result<Cut<u64>> {
        Ok(if from < TUPLES / 2 { Cut::Until(from + RANGE) } else { Cut::Exhausted })
    }

    fn read(&mut self, half: &str, range: Range<u64>, out: &mut Vec<Number>) -> Result<()> {
        let first = half.parse::<u64>()? * TUPLES / 2;
        out.extend(range.map(|nth| Number(first + nth)));
        Ok(())
    }
}

#[derive(Clone, Default)]
struct Setup {
    /// Those that it errs on, and those that it panics on.
    errs: Vec<u64>,
    panics: Vec<u64>,
    /// Each number, with whether the spout had emitted none after it.
    taken: Log<(u64, bool)>,
    built: Log<()>,
}

/// Emits as many copies of a number as its rest by 4.
struct Copies(Setup);

impl Copies {
    fn new(setup: &Setup) -> Self {
        setup.built.push(());
        Self(setup.clone())
    }
}

impl Bolt for Copies {
    type In = Number;
    type Out = (u64, u64);

    fn execute(&mut self, Number(number): Number, out: &mut impl Emit<(u64, u64)>) -> Result<()> {
        self.0.taken.push((number, LAST_STAMPED.get() == number && number % RANGE < RANGE - 1));
        assert!(!self.0.panics.contains(&number), "not {number}");
        if self.0.errs.contains(&number) {
            return Err(Error::new(format_args!("never {number}")));
        }
        (0..number % 4).for_each(|_| out.emit((number % 3, number)));
        Ok(())
    }
}

/// The numbers of a key, in the order of their turns.
#[derive(Default)]
struct Gather;

impl Keyed for Gather {
    type In = (u64, u64);
    type Value = Vec<u64>;
    type Out = ();

    fn update(
        &mut self,
        (_, number): (u64, u64),
        all: &mut Slot<Vec<u64>>,
        _: &mut impl Emit<()>,
    ) -> Result<()> {
        all.or_default().push(number);
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once, retries = 1)]
    topology Exact(setup: Setup) {
        #[event_time(self)]
        spout numbers: Ranges;
        bolt copies: Copies = Copies::new(&setup);
        state gathered: Opaque<u64, Gather>;
        numbers -> copies -> gathered by fields(0);
    }

    #[semantics(at_least_once, retries = 1)]
    topology Tracked(setup: Setup) {
        #[event_time(self)]
        spout numbers: Ranges;
        bolt copies: Copies = Copies::new(&setup);
        sink output: JsonLinesSink<(u64, u64)>;
        bolt letter(letter: DeadLetter<Number>) -> String {
            emit!(letter.failure.to_string());
        }
        sink letters: LineSink<String>;
        numbers -> copies -> output;
        #[dead_letters]
        numbers -> letter;
        letter -> letters;
    }
}

fn expected(keeps: impl Fn(u64) -> bool) -> Vec<(u64, u64)> {
    let copies = |number| vec![(number % 3, number); (number % 4) as usize];
    (0..TUPLES).filter(|&it| keeps(it)).flat_map(copies).collect()
}

/// What the bolt has executed, emitted, erred on and panicked on, and what its edge has carried.
fn figures(metrics: &Metrics) -> [u64; 5] {
    let counters = metrics.node("copies").unwrap().total.counters;
    [counters.executed, counters.emitted, counters.errors, counters.panics, metrics.edges[0].sent]
}

#[test]
fn results_and_figures_are_the_same_whichever_way_the_tuples_go() {
    let mut model = BTreeMap::<_, Vec<_>>::new();
    expected(|_| true)
        .into_iter()
        .for_each(|(key, number)| model.entry(key).or_default().push(number));
    let (setup, mut called) = (Setup::default(), 0);
    for seed in seeds(30) {
        let faults = seed as u32 % 2 * 3;
        let done =
            Exact::test(setup.clone()).seed(seed).faults(faults).crashes(faults / 2).run().unwrap();
        assert_eq!(
            BTreeMap::from_iter(done.gathered.iter().map(Result::unwrap)),
            model,
            "seed {seed}"
        );
        let taken = setup.taken.take();
        if faults == 0 {
            assert_eq!(
                figures(&done.metrics()),
                [TUPLES, TUPLES / 4 * 6, 0, 0, TUPLES],
                "seed {seed}"
            );
            called += taken.iter().filter(|it| it.1).count() as u64;
        }
    }
    let all = seeds(30).count() as u64 / 2 * TUPLES;
    assert!((all / 10..all * 9 / 10).contains(&called), "{called} of {all} were called");
}

#[test]
fn a_failure_is_of_its_own_tuple_and_names_the_bolt() {
    let (errs, panics) = (vec![13, 14, 251], vec![42, 47, 300]);
    let (setup, mut called) =
        (Setup { errs: errs.clone(), panics: panics.clone(), ..Setup::default() }, 0);
    let is_sound = |number| !errs.contains(&number) && !panics.contains(&number);
    for seed in seeds(30) {
        let mut test = Tracked::test(setup.clone());
        let (output, letters) =
            (test.collect::<(u64, u64)>("output"), test.collect::<String>("letters"));
        let metrics = test.seed(seed).run().unwrap().metrics();
        assert_eq!(sorted(output.take()), sorted(expected(is_sound)), "seed {seed}");
        let letters = letters.take();
        assert_eq!(letters.len(), 6, "seed {seed}");
        for cause in ["never 13", "never 14", "never 251", "not 42", "not 47", "not 300"] {
            assert!(
                letters.iter().any(|it| it.contains(cause) && it.contains("`copies`")),
                "seed {seed}: {letters:?}"
            );
        }
        let emitted = expected(is_sound).len() as u64;
        assert_eq!(figures(&metrics), [TUPLES + 6, emitted, 6, 6, TUPLES + 6], "seed {seed}");
        assert_eq!(
            setup.built.take().len(),
            metrics.node("copies").unwrap().tasks.len() + 6,
            "seed {seed}"
        );
        called += setup
            .taken
            .take()
            .into_iter()
            .filter(|&(number, is_called)| is_called && !is_sound(number))
            .count();
    }
    assert!(called > 20, "{called}");
}

#[test]
fn the_error_that_ends_a_run_is_the_same() {
    for setup in [
        Setup { errs: vec![123], ..Setup::default() },
        Setup { panics: vec![123], ..Setup::default() },
    ] {
        let errors = Vec::from_iter(
            seeds(20).map(|seed| refusal(Exact::test(setup.clone()).seed(seed).run())),
        );
        assert!(errors[0].contains("`copies`") && errors[0].contains(" 123"), "{}", errors[0]);
        assert!(errors.iter().all(|error| *error == errors[0]), "{errors:?}");
        let taken = setup.taken.take();
        assert!(taken.contains(&(123, true)) && taken.contains(&(123, false)));
    }
}

/// Keeps the log of each thread apart, and so that of each simulation.
struct ThreadLog;

impl io::Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOGGED.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_warning_is_logged_under_its_own_node() {
    topology! {
        #[semantics(at_most_once)]
        topology Lossy(setup: Setup) {
            #[event_time(self)]
            spout numbers: Ranges;
            bolt copies: Copies = Copies::new(&setup);
            state gathered: Opaque<u64, Gather>;
            numbers -> copies -> gathered by fields(0);
        }
    }
    tracing_subscriber::fmt().with_writer(|| ThreadLog).init();
    TIMELESS.set(Some(123));
    let setup = Setup { errs: vec![124], ..Setup::default() };
    for seed in seeds(20) {
        Lossy::test(setup.clone()).seed(seed).run().unwrap();
        let log = String::from_utf8(LOGGED.take()).unwrap();
        for (cause, node) in [("no time", "numbers"), ("never 124", "copies")] {
            let line = log.lines().find(|line| line.contains(cause)).expect(&log);
            assert!(line.contains(&format!("node={node}")), "seed {seed}: {line}");
        }
    }
    assert!(setup.taken.take().contains(&(124, true)));
}
