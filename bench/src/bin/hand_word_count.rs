//! Word count by hand: each thread counts its share of the file, and the counts are merged.

use std::thread;

use anyhow::Result;
use clap::Parser;
use stormglass_bench::blocks::for_each_block;
use stormglass_bench::words::{self, Args, Counts};

const BLOCK_BYTES: usize = 64 << 10;

fn count_share(args: &Args, index: usize) -> Result<Counts> {
    let mut counts = Counts::default();
    for_each_block(&args.file, (index, args.workers.get()), BLOCK_BYTES, |block| {
        for word in block.split_ascii_whitespace() {
            match counts.get_mut(word) {
                Some(count) => *count += 1,
                None => _ = counts.insert(word.into(), 1),
            }
        }
    })?;
    Ok(counts)
}

fn main() -> Result<()> {
    let args = &Args::parse();
    let totals = thread::scope(|scope| -> Result<Counts> {
        let others: Vec<_> = (1..args.workers.get())
            .map(|index| scope.spawn(move || count_share(args, index)))
            .collect();
        let mut totals = count_share(args, 0)?;
        for other in others {
            for (word, count) in other.join().expect("a counting thread panicked")? {
                *totals.entry(word).or_default() += count;
            }
        }
        Ok(totals)
    })?;
    Ok(words::print(totals)?)
}
