//! The workloads on Stormglass, written as the manual suggests and with default settings.

mod chain;
mod latency;
mod nexmark;
mod yahoo;

use std::{path::PathBuf, process::ExitCode};

use stormglass::prelude::clap;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Job {
    Chain,
    Latency,
    Yahoo,
    Q3,
    Q5,
    Q8,
}

/// Runs one workload
#[derive(clap::Args)]
struct Args {
    job: Job,
    /// What `generate` wrote for the workload
    input: PathBuf,
}

fn main() -> ExitCode {
    // Without valid arguments, any topology's `main` prints the usage.
    match stormglass::args::<Args>().map_or(Job::Latency, |args| args.job) {
        Job::Chain => chain::main(),
        Job::Latency => latency::main(),
        Job::Yahoo => yahoo::Yahoo::main(|_| Ok(())),
        Job::Q3 => nexmark::Q3::main(|_| Ok(())),
        Job::Q5 => nexmark::Q5::main(|_| Ok(())),
        Job::Q8 => nexmark::Q8::main(|_| Ok(())),
    }
}
