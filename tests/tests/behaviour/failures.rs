//! Retries, their limit, and dead letters, for a plain spout and for a partitioned one.

use stormglass::{Cause, prelude::*};
use stormglass_tests::{Log, Numbers, Script, seeds, sorted};

use crate::{assert_says, refusal};

#[derive(Clone, Copy)]
enum Trouble {
    Fails,
    Panics,
    Permanent,
    DropsItsHandle,
    /// For this many tries.
    Unavailable(usize),
}

/// Has trouble with the number 4.
#[derive(Clone)]
struct Picky {
    trouble: Trouble,
    tries: Log<(u64, Time)>,
    builds: Log<()>,
}

impl Picky {
    fn new(trouble: Trouble) -> Self {
        Self { trouble, tries: Log::default(), builds: Log::default() }
    }

    fn build(&self) -> Self {
        self.builds.push(());
        self.clone()
    }

    fn tries_of(&self, number: u64) -> Vec<Time> {
        self.tries
            .sorted()
            .into_iter()
            .filter(|tried| tried.0 == number)
            .map(|tried| tried.1)
            .collect()
    }
}

impl Bolt for Picky {
    type In = u64;
    type Out = u64;

    fn execute(&mut self, number: u64, out: &mut impl Emit<u64>) -> Result<()> {
        self.tries.push((number, out.now()));
        match self.trouble {
            _ if number != 4 => out.emit(number),
            Trouble::Fails => return Err(Error::new("no fours")),
            Trouble::Panics => panic!("no fours"),
            Trouble::Permanent => return Err(Error::permanent("no fours")),
            Trouble::DropsItsHandle => drop(out.hold()),
            Trouble::Unavailable(tries) if self.tries_of(4).len() <= tries => {
                return Err(Error::unavailable("down"));
            }
            Trouble::Unavailable(_) => out.emit(number),
        }
        Ok(())
    }
}

macro_rules! suite {
    ($($module:ident: $spout:ty = $numbers:expr;)*) => {$(mod $module {
        use super::*;

        topology! {
            #[semantics(at_least_once, retries = 2)]
            topology WithLetters(picky: Picky) {
                spout numbers: $spout = $numbers;
                bolt picky: Picky = picky.build();
                sink passed: LineSink<u64>;
                sink letters: JsonLinesSink<DeadLetter<u64>>;
                numbers -> picky by shuffle;
                picky -> passed;
                #[dead_letters]
                numbers -> letters;
            }

            #[semantics(at_least_once, retries = 2)]
            topology WithoutLetters(picky: Picky) {
                spout numbers: $spout = $numbers;
                bolt picky: Picky = picky.build();
                numbers -> picky;
                picky -> _;
            }
        }

        fn letters(picky: &Picky, seed: u64) -> (Vec<u64>, Vec<DeadLetter<u64>>) {
            let mut test = WithLetters::test(picky.clone());
            let (passed, letters) = (test.collect("passed"), test.collect("letters"));
            test.seed(seed).run().unwrap();
            (sorted(passed.take()), letters.take())
        }

        #[test]
        fn only_the_bad_tuple_is_retried_and_given_up() {
            let cases = [
                (Trouble::Fails, 3, Cause::Error),
                (Trouble::Panics, 3, Cause::Panic),
                (Trouble::DropsItsHandle, 3, Cause::Dropped),
                (Trouble::Permanent, 1, Cause::Error),
            ];
            for (seed, (trouble, tries, cause)) in seeds(24).zip(cases.into_iter().cycle()) {
                let picky = Picky::new(trouble);
                let (passed, letters) = letters(&picky, seed);
                assert_eq!(passed, Vec::from_iter((0..30).filter(|n| *n != 4)), "seed {seed}");
                let [DeadLetter { tuple: 4, failure, .. }] = &letters[..] else { panic!("{letters:?}") };
                assert_eq!((failure.node(), failure.cause()), ("picky", cause));
                assert_eq!(picky.tries_of(4).len(), tries);
            }
        }

        #[test]
        fn an_outage_spends_no_retries_and_backs_off() {
            let picky = Picky::new(Trouble::Unavailable(12));
            let (passed, letters) = letters(&picky, 1);
            assert_eq!((passed, letters.len()), ((0..30).collect(), 0));
            let tries = picky.tries_of(4);
            let waits: Vec<_> = tries.windows(2).map(|pair| pair[1].since(pair[0]).as_millis()).collect();
            assert!(waits[0] >= 50 && waits[3] >= 400 && (5000..7500).contains(&waits[11]), "{waits:?}");
        }

        #[test]
        fn without_dead_letters_the_run_stops_with_the_cause() {
            let picky = Picky::new(Trouble::Panics);
            let message = refusal(WithoutLetters::test(picky.clone()).run());
            assert_eq!(message, "`picky` panicked: no fours (tried 3 times)");
            assert_eq!(picky.builds.take().len(), 4, "each panic rebuilds the task");
        }
    })*};
}

suite! {
    plain: Script = Script::of(0..30);
    partitioned: Numbers = Numbers::below(30);
}

topology! {
    #[semantics(exactly_once, retries = 2)]
    topology Batches(picky: Picky) {
        spout numbers: Numbers = Numbers::below(30);
        bolt picky: Picky = picky.build();
        state total: Transactional<(), Sum<u64>>;
        numbers -> picky;
        picky -> total by global;
    }

    #[semantics(at_most_once)]
    topology Overflows {
        spout numbers: Script = Script::of([u64::MAX, 1]);
        state total: NonTransactional<(), Sum<u64>>;
        numbers -> total by global;
    }

    #[semantics(at_most_once)]
    topology Unbuildable(tasks: usize) {
        spout numbers: Script;
        #[parallelism(*tasks)]
        bolt config: Map<u64, ()> = Err(Error::new("no such file"))?;
        numbers -> config;
    }
}

#[test]
fn exactly_once_retries_the_batch_and_then_stops() {
    let message = refusal(Batches::test(Picky::new(Trouble::Fails)).run());
    assert_eq!(message, "`picky` failed: no fours (tried 3 times)");
    let done = Batches::test(Picky::new(Trouble::Unavailable(12))).run().unwrap();
    assert_eq!(done.total.get(()).unwrap(), Some((0..30).sum()));
}

#[test]
fn a_sum_that_overflows_stops_the_run() {
    assert_says(&refusal(Overflows::test().run()), &["does not fit `u64`"]);
}

#[test]
fn start_up_errors_name_their_node() {
    assert_eq!(refusal(Unbuildable::run(1, Options::new())), "`config` failed: no such file");
    let message = refusal(Unbuildable::run(0, Options::new()));
    assert_eq!(message, "`config`: `parallelism` is 0; the least is 1");
    assert_says(&refusal(Unbuildable::run(1, Options::new().workers(0))), &["`workers` is 0"]);
}
