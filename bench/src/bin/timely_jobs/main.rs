//! The workloads on timely dataflow.

mod chain;
mod events;
mod exchange;
mod word_count;

use std::io::ErrorKind;
use std::net::{TcpListener, TcpStream};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Error, Result};
use clap::Parser;
use stormglass_bench::words;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks};
use timely::worker::Worker;

const REDIAL: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, clap::ValueEnum)]
enum Job {
    WordCount,
    Chain,
    Yahoo,
    Q3,
    Q5,
    Q8,
}

/// Runs one workload. Each process of a cluster prints its own results.
#[derive(Parser)]
struct Options {
    job: Job,
    /// What `generate` wrote for the workload.
    input: PathBuf,
    /// Threads in this process.
    #[arg(long, default_value = "2")]
    workers: NonZeroUsize,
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

/// Runs `job` on each worker of this process, and gives their results.
fn execute<T: Send + 'static>(
    options: Options,
    job: fn(&mut Worker, &Path) -> Result<T>,
) -> Result<Vec<T>> {
    let Options { workers, input, hosts, process, .. } = options;
    let job = move |worker: &mut Worker| job(worker, &input);
    let guards = match hosts.first().zip(process) {
        None => timely::execute(timely::Config::process(workers.get()), job),
        Some((first_host, process)) => {
            let (sockets, hooks) = (connect(first_host, process)?, Hooks::default());
            let local = ProcessBuilder::new_typed_vector(workers.get(), hooks.refill.clone(), None);
            let (builders, network) =
                initialize_networking_from_sockets(local, sockets, process, workers.get(), hooks)?;
            let builders = builders.into_iter().map(AllocatorBuilder::Tcp).collect();
            timely::execute::execute_from(builders, Box::new(network), Default::default(), job)
        }
    };
    let results = guards.map_err(Error::msg)?.join();
    results.into_iter().map(|result| result.map_err(Error::msg)?).collect()
}

fn main() -> Result<()> {
    let options = Options::parse();
    let print = |lines: Vec<Vec<String>>| stormglass_bench::events::print(lines.iter().flatten());
    match options.job {
        Job::WordCount => words::print(execute(options, word_count::run)?.into_iter().flatten())?,
        Job::Chain => {
            let parts = execute(options, chain::run)?.into_iter();
            stormglass_bench::chain::print(parts.fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1)));
        }
        Job::Yahoo => print(execute(options, events::yahoo)?)?,
        Job::Q3 => print(execute(options, events::q3)?)?,
        Job::Q5 => print(execute(options, events::q5)?)?,
        Job::Q8 => print(execute(options, events::q8)?)?,
    }
    Ok(())
}
