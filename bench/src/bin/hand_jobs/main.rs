//! The workloads as threaded loops: each thread reduces its share, and the results are merged.

mod events;
mod word_count;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread;

use anyhow::Result;
use clap::Parser;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Job {
    WordCount,
    Yahoo,
    Q3,
    Q5,
    Q8,
}

/// Runs one workload.
#[derive(Parser)]
struct Options {
    job: Job,
    /// What `generate` wrote for the workload.
    input: PathBuf,
    /// Threads of word count. The other jobs have one for each partition.
    #[arg(long, default_value = "2")]
    workers: NonZeroUsize,
}

/// Calls `work` with each index below `workers`, on a thread of its own.
fn on_threads<T: Send>(workers: usize, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let work = &work;
        let threads = Vec::from_iter((0..workers).map(|index| scope.spawn(move || work(index))));
        threads.into_iter().map(|thread| thread.join().expect("a thread panicked")).collect()
    })
}

fn main() -> Result<()> {
    let Options { job, input, workers } = Options::parse();
    match job {
        Job::WordCount => word_count::run(&input, workers.get()),
        Job::Yahoo => events::yahoo(&input),
        Job::Q3 => events::q3(&input),
        Job::Q5 => events::q5(&input),
        Job::Q8 => events::q8(&input),
    }
}
