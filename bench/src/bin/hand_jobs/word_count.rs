//! Each thread counts its share of the file, and the counts are merged.

use std::path::Path;

use anyhow::Result;
use stormglass_bench::blocks::{BLOCK_BYTES, for_each_block};
use stormglass_bench::words::{self, Counts};

use crate::on_threads;

fn count_share(file: &Path, share: (usize, usize)) -> Result<Counts> {
    let mut counts = Counts::default();
    for_each_block(file, share, BLOCK_BYTES, |block| {
        for word in block.split_ascii_whitespace() {
            match counts.get_mut(word) {
                Some(count) => *count += 1,
                None => _ = counts.insert(word.into(), 1),
            }
        }
    })?;
    Ok(counts)
}

pub fn run(file: &Path, workers: usize) -> Result<()> {
    let mut shares = on_threads(workers, |index| count_share(file, (index, workers)))?;
    let mut totals = shares.pop().unwrap_or_default();
    for (word, count) in shares.into_iter().flatten() {
        *totals.entry(word).or_default() += count;
    }
    Ok(words::print(totals)?)
}
