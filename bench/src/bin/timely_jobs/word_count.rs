//! Each worker splits its share of the file, and every word travels to the worker that its hash
//! names.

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

fn count(counts: &mut Counts, words: &[CompactString]) {
    for word in words {
        match counts.get_mut(word) {
            Some(count) => *count += 1,
            None => _ = counts.insert(word.clone(), 1),
        }
    }
}

pub fn run(worker: &mut Worker, file: &Path) -> Result<Counts> {
    let counts = Rc::new(RefCell::new(Counts::default()));
    let mut feeder = Feeder::new();
    worker.dataflow(|scope| {
        let counts = Rc::clone(&counts);
        let by_word = exchange(|word: &CompactString| hash(word));
        let words = feeder.input.to_stream(scope);
        let counted = words.unary::<Batches<()>, _, _, _>(by_word, "count", |_, _| {
            move |input, _| input.for_each(|_, words| count(&mut counts.borrow_mut(), words))
        });
        counted.probe_with(&feeder.probe);
    });

    let mut words = Vec::new();
    for_each_block(file, (worker.index(), worker.peers()), BLOCK_BYTES, |block| {
        words.extend(block.split_ascii_whitespace().map(CompactString::from));
        feeder.send_epoch(worker, &mut words);
    })?;
    feeder.finish(worker);
    Ok(counts.take())
}
