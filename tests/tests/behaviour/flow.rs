//! No deadlock, and no tuple left behind by the drain. Seeds draw credits and batches down to one.

use stormglass::prelude::*;
use stormglass_tests::{Log, Numbers, Script, seeds};

use crate::seconds;

enum Step {
    Again(u64),
    Reached(u64),
}

/// Counts a number down, going round the cycle once for each step, in two branches near the end.
fn count_down(number: u64) -> Vec<Step> {
    match number {
        0 => vec![Step::Reached(1)],
        1..=3 => vec![Step::Again(number - 1), Step::Again(number - 1)],
        _ => vec![Step::Again(number - 1)],
    }
}

/// Adds up its input, and emits the sum only when it is flushed.
#[derive(Default)]
struct Subtotal(u64, Vec<Held>);

impl Bolt for Subtotal {
    type In = u64;
    type Out = u64;

    fn execute(&mut self, number: u64, out: &mut impl Emit<u64>) -> Result<()> {
        self.0 += number;
        self.1.push(out.hold());
        Ok(())
    }

    fn flush(&mut self, out: &mut impl Emit<u64>) -> Result<()> {
        if !self.1.is_empty() {
            out.emit_anchored(&self.1, std::mem::take(&mut self.0));
            self.1.drain(..).for_each(Held::ack);
        }
        Ok(())
    }
}

struct Ticker(Log<Time>);

impl Bolt for Ticker {
    type In = u64;
    type Out = ();

    fn execute(&mut self, _: u64, _: &mut impl Emit<()>) -> Result<()> {
        Ok(())
    }

    fn tick(&mut self, out: &mut impl Emit<()>) -> Result<()> {
        self.0.push(out.now());
        Ok(())
    }
}

/// Runs in the simulator, and on more threads than the machine has cores.
macro_rules! assert_total {
    ($topology:ident, $seeds:expr, $total:expr) => {
        for seed in seeds($seeds) {
            let done = $topology::test().seed(seed).run();
            assert_eq!(done.and_then(|done| done.total.get(())), Ok(Some($total)), "seed {seed}");
        }
        let workers = 4 * std::thread::available_parallelism().unwrap().get().min(8);
        let done = $topology::run(Options::new().workers(workers)).unwrap();
        assert_eq!(done.total.get(()).unwrap(), Some($total));
    };
}

macro_rules! acyclic {
    ($($semantics:ident),*) => {$(mod $semantics {
        use super::*;

        topology! {
            #[semantics($semantics)]
            #[distributed]
            topology Diamond {
                spout numbers: Numbers = Numbers::below(60);
                #[blocking]
                bolt few: Filter<u64> = Filter::new(|n| n % 10 == 0);
                bolt many: FlatMap<u64, u64> = FlatMap::new(|n| [n; 3]);
                bolt first: Subtotal;
                bolt second: Subtotal;
                state total: Opaque<(), Sum<u64>>;
                numbers -> few by shuffle;
                numbers -> many by shuffle;
                few -> first by shuffle;
                many -> first by fields(self);
                first -> second by shuffle;
                second -> total by global;
            }

            #[semantics($semantics)]
            topology FanOut {
                spout numbers: Numbers = Numbers::below(3);
                bolt thousand: FlatMap<u64, u64> = FlatMap::new(|_| 0..1000);
                bolt pass: Map<u64, u64> = Map::new(|n| n);
                state total: Opaque<(), Count>;
                numbers -> thousand;
                thousand -> pass by shuffle;
                pass -> total by global;
            }

            #[semantics($semantics)]
            topology Ticking(ticks: Log<Time>) {
                spout numbers: Script = Script::endless();
                #[tick("2s")]
                bolt ticker: Ticker = Ticker(Log::clone(&ticks));
                numbers -> ticker;
            }
        }

        #[test]
        fn a_diamond_with_buffering_bolts_drains() {
            assert_total!(Diamond, 20, 150 + 3 * (0..60).sum::<u64>());
        }

        #[test]
        fn a_thousandfold_fan_out_drains() {
            assert_total!(FanOut, 8, 3000);
        }

        #[test]
        fn ticks_come_without_input_and_end_with_the_run() {
            let ticks = Log::default();
            let mut run = Ticking::test(ticks.clone()).start().unwrap();
            run.advance(seconds(21)).unwrap();
            assert!(run.stop().unwrap().was_interrupted());
            assert_eq!(ticks.take().len(), 10);
        }
    })*};
}

acyclic!(at_most_once, at_least_once, exactly_once);

macro_rules! cyclic {
    ($($module:ident: $semantics:ident),*) => {$(mod $module {
        use super::*;

        topology! {
            #[semantics($semantics)]
            #[distributed]
            topology Cycle {
                spout numbers: Script = Script::of(3..13);
                bolt down: FlatMap<u64, Step> = FlatMap::new(count_down);
                bolt pass: Map<u64, u64> = Map::new(|n| n);
                state total: NonTransactional<(), Sum<u64>>;
                numbers -> down by shuffle;
                down.Again -> pass by shuffle;
                #[feedback]
                pass -> down by shuffle;
                down.Reached -> total by global;
            }
        }

        #[test]
        fn a_cycle_drains() {
            assert_total!(Cycle, 30, 80);
        }
    })*};
}

cyclic!(untracked_cycle: at_most_once, tracked_cycle: at_least_once);
