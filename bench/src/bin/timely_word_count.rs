//! Word count on timely dataflow: each worker splits its share of the file, and every word
//! travels to the worker that its hash names.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Error, Result};
use clap::Parser;
use compact_str::CompactString;
use foldhash::fast::FixedState;
use stormglass_bench::blocks::for_each_block;
use stormglass_bench::words::{self, Args, Counts};
use timely::container::{
    CapacityContainerBuilder, ContainerBuilder, LengthPreservingContainerBuilder, PushInto,
};
use timely::dataflow::channels::pact::ExchangeCore;
use timely::dataflow::operators::{Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::Worker;

const BLOCK_BYTES: usize = 64 << 10;
const MESSAGE_WORDS: usize = 1024;
/// Timely's channels are unbounded, so this lead over the slowest worker is what bounds memory.
const BLOCKS_AHEAD: u64 = 8;

type Words = Vec<CompactString>;

/// Builds the exchange's messages. It is faster than timely's own builder, whose messages are a
/// third of this size and which checks more per word.
#[derive(Default)]
struct Messages {
    filling: Words,
    ready: Words,
}

impl PushInto<CompactString> for Messages {
    #[inline]
    fn push_into(&mut self, word: CompactString) {
        self.filling.push(word);
    }
}

impl ContainerBuilder for Messages {
    type Container = Words;

    #[inline]
    fn extract(&mut self) -> Option<&mut Words> {
        if self.filling.len() < MESSAGE_WORDS { None } else { self.finish() }
    }

    fn finish(&mut self) -> Option<&mut Words> {
        if self.filling.is_empty() {
            return None;
        }
        std::mem::swap(&mut self.filling, &mut self.ready);
        self.filling.clear();
        self.filling.reserve(MESSAGE_WORDS);
        Some(&mut self.ready)
    }
}

impl LengthPreservingContainerBuilder for Messages {}

fn count(counts: &mut Counts, words: &Words) {
    for word in words {
        match counts.get_mut(word) {
            Some(count) => *count += 1,
            None => _ = counts.insert(word.clone(), 1),
        }
    }
}

fn count_share(worker: &mut Worker, file: &Path) -> Result<Counts> {
    let counts = Rc::new(RefCell::new(Counts::default()));
    let mut input = InputHandle::<u64, CapacityContainerBuilder<Words>>::new();
    let probe = ProbeHandle::new();
    worker.dataflow(|scope| {
        let counts = Rc::clone(&counts);
        let by_word = ExchangeCore::<Messages, _>::new_core(|word: &CompactString| {
            FixedState::default().hash_one(word)
        });
        input
            .to_stream(scope)
            .unary::<CapacityContainerBuilder<Vec<()>>, _, _, _>(by_word, "count", |_, _| {
                move |input, _| input.for_each(|_, words| count(&mut counts.borrow_mut(), words))
            })
            .probe_with(&probe);
    });

    let mut words = Words::new();
    for_each_block(file, (worker.index(), worker.peers()), BLOCK_BYTES, |block| {
        words.clear();
        words.extend(block.split_ascii_whitespace().map(CompactString::from));
        input.send_batch(&mut words);
        let blocks_sent = input.time() + 1;
        input.advance_to(blocks_sent);
        worker.step();
        while probe.less_than(&blocks_sent.saturating_sub(BLOCKS_AHEAD)) {
            worker.step_or_park(None);
        }
    })?;
    input.close();
    while !probe.done() {
        worker.step_or_park(None);
    }
    Ok(counts.take())
}

fn main() -> Result<()> {
    let Args { workers, file } = Args::parse();
    let config = timely::Config::process(workers.get());
    let guards =
        timely::execute(config, move |worker| count_share(worker, &file)).map_err(Error::msg)?;
    let mut totals = Vec::new();
    for counts in guards.join() {
        totals.extend(counts.map_err(Error::msg)??);
    }
    Ok(words::print(totals)?)
}
