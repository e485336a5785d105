//! Five light operators, each behind an exchange that deals tuples to the workers in turn.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use stormglass_bench::chain;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{Operator, Probe};
use timely::worker::Worker;

use crate::exchange::{Batches, Feeder, exchange};

const EPOCH: u64 = 16_384;

/// Gives the count and the sum of the numbers that ended on this worker.
pub fn run(worker: &mut Worker, input: &Path) -> Result<(u64, u64)> {
    let checksum = Rc::new(Cell::new((0, 0)));
    let mut feeder = Feeder::<u64>::new();
    worker.dataflow(|scope| {
        let mut numbers = feeder.input.to_stream(scope);
        for _ in 0..5 {
            let mut turn = 0;
            let in_turn = exchange(move |_: &u64| {
                turn += 1;
                turn
            });
            numbers = numbers.unary::<Batches<u64>, _, _, _>(in_turn, "step", |_, _| {
                |input, output| {
                    input.for_each(|time, numbers| {
                        numbers.iter_mut().for_each(|number| *number = chain::step(*number));
                        output.session(&time).give_container(numbers);
                    });
                }
            });
        }
        let checksum = Rc::clone(&checksum);
        let summed = numbers.unary::<Batches<()>, _, _, _>(Pipeline, "sum", |_, _| {
            move |input, _| {
                input.for_each(|_, numbers| {
                    let (count, sum) = checksum.get();
                    checksum.set((count + numbers.len() as u64, sum + numbers.iter().sum::<u64>()));
                });
            }
        });
        summed.probe_with(&feeder.probe);
    });

    let (end, mut numbers) = (chain::length(input)?, Vec::new());
    for start in (worker.index() as u64 * EPOCH..end).step_by(worker.peers() * EPOCH as usize) {
        numbers.extend(start..end.min(start + EPOCH));
        feeder.send_epoch(worker, &mut numbers);
    }
    feeder.finish(worker);
    Ok(checksum.get())
}
