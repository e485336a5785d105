//! Word count on timely dataflow: each worker splits its share of the file, and every word
//! travels to the worker that its hash names.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::io::ErrorKind;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::rc::Rc;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Error, Result};
use clap::Parser;
use compact_str::CompactString;
use foldhash::fast::FixedState;
use stormglass_bench::blocks::for_each_block;
use stormglass_bench::words::{self, Args, Counts};
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks};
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
const REDIAL: Duration = Duration::from_millis(5);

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

/// Counts the words of a file. Each process of a cluster prints its own words.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    args: Args,
    /// The addresses of two processes.
    #[arg(long, value_delimiter = ',', requires = "process")]
    hosts: Vec<String>,
    /// Which of the two this is.
    #[arg(long)]
    process: Option<usize>,
}

/// Timely's own way to connect sleeps for whole seconds, which would count against it.
fn connect(first_host: &str, process: usize) -> Result<Vec<Option<TcpStream>>> {
    let socket = match process {
        0 => TcpListener::bind(first_host)?.accept()?.0,
        _ => loop {
            match TcpStream::connect(first_host) {
                Err(error) if error.kind() == ErrorKind::ConnectionRefused => sleep(REDIAL),
                connected => break connected?,
            }
        },
    };
    socket.set_nodelay(true)?;
    Ok(if process == 0 { vec![None, Some(socket)] } else { vec![Some(socket), None] })
}

fn main() -> Result<()> {
    let Options { args: Args { workers, file }, hosts, process } = Options::parse();
    let count = move |worker: &mut Worker| count_share(worker, &file);
    let guards = match hosts.first().zip(process) {
        None => timely::execute(timely::Config::process(workers.get()), count),
        Some((first_host, process)) => {
            let (sockets, hooks) = (connect(first_host, process)?, Hooks::default());
            let local = ProcessBuilder::new_typed_vector(workers.get(), hooks.refill.clone(), None);
            let (builders, network) =
                initialize_networking_from_sockets(local, sockets, process, workers.get(), hooks)?;
            let builders = builders.into_iter().map(AllocatorBuilder::Tcp).collect();
            timely::execute::execute_from(builders, Box::new(network), Default::default(), count)
        }
    };
    let mut totals = Vec::new();
    for counts in guards.map_err(Error::msg)?.join() {
        totals.extend(counts.map_err(Error::msg)??);
    }
    Ok(words::print(totals)?)
}
