//! Each worker counts its share of the file, and sends those counts to the workers that their words'
//! hashes name.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use compact_str::CompactString;
use stormglass_bench::blocks::{BLOCK_BYTES, for_each_block};
use stormglass_bench::words::Counts;
use timely::dataflow::operators::{Operator, Probe};
use timely::worker::Worker;

use crate::exchange::{Batches, Feeder, exchange, hash};

/// Counts are sent on once there are this many, so that their table stays in the cache.
const COMBINED_WORDS: usize = 1 << 17;

pub fn run(worker: &mut Worker, file: &Path) -> Result<Counts> {
    let counts = Rc::new(RefCell::new(Counts::default()));
    let mut feeder = Feeder::new();
    worker.dataflow(|scope| {
        let counts = Rc::clone(&counts);
        let by_word = exchange(|(word, _): &(CompactString, u64)| hash(word));
        let parts = feeder.input.to_stream(scope);
        let counted = parts.unary::<Batches<()>, _, _, _>(by_word, "count", |_, _| {
            move |input, _| {
                let mut counts = counts.borrow_mut();
                input.for_each(|_, parts| {
                    parts
                        .drain(..)
                        .for_each(|(word, count)| *counts.entry(word).or_default() += count);
                });
            }
        });
        counted.probe_with(&feeder.probe);
    });

    let (mut combined, mut parts) = (Counts::default(), Vec::new());
    for_each_block(file, (worker.index(), worker.peers()), BLOCK_BYTES, |block| {
        for word in block.split_ascii_whitespace() {
            match combined.get_mut(word) {
                Some(count) => *count += 1,
                None => _ = combined.insert(word.into(), 1),
            }
        }
        if combined.len() >= COMBINED_WORDS {
            parts.extend(combined.drain());
            feeder.send_epoch(worker, &mut parts);
        }
    })?;
    parts.extend(combined);
    feeder.send_epoch(worker, &mut parts);
    feeder.finish(worker);
    Ok(counts.take())
}
