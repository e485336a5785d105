//! Five light bolts, with a shuffle before each.

use std::{ops::Range, process::ExitCode};

use stormglass::prelude::*;
use stormglass_bench::chain;

use crate::Args;

const RANGE: u64 = 16_384;

/// The numbers below `end`.
struct Numbers {
    end: u64,
}

impl PartitionedSpout for Numbers {
    type Out = u64;
    type Kind = TransactionalSpout;
    type Position = u64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["numbers".into()])
    }

    fn cut(&mut self, _: &str, &from: &u64) -> Result<Cut<u64>> {
        Ok(if from < self.end { Cut::Until(self.end.min(from + RANGE)) } else { Cut::Exhausted })
    }

    fn read(&mut self, _: &str, range: Range<u64>, out: &mut Vec<u64>) -> Result<()> {
        out.extend(range);
        Ok(())
    }
}

#[derive(Default)]
struct Step;

impl Bolt for Step {
    type In = u64;
    type Out = u64;

    fn execute(&mut self, number: u64, out: &mut impl Emit<u64>) -> Result<()> {
        out.emit(chain::step(number));
        Ok(())
    }
}

topology! {
    #[semantics(at_least_once | at_most_once | exactly_once)]
    topology Chain(args: Args) {
        spout numbers: Numbers = Numbers { end: chain::length(&args.input)? };
        bolt first: Step;
        bolt second: Step;
        bolt third: Step;
        bolt fourth: Step;
        bolt fifth: Step;
        state checksum: Transactional<(), (Count, Sum<u64>)>;

        numbers -> first by shuffle -> second by shuffle -> third by shuffle;
        third -> fourth by shuffle -> fifth by shuffle -> checksum by global;
    }
}

pub fn main() -> ExitCode {
    Chain::main(|done| {
        chain::print(done.checksum.get(())?.unwrap_or_default());
        Ok(())
    })
}
