//! The workloads on Stormglass, written as the manual suggests and with default settings.

mod chain;
mod latency;

use std::{path::PathBuf, process::ExitCode};

use stormglass::prelude::*;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Job {
    Chain,
    Latency,
}

/// Runs one workload
#[derive(clap::Args)]
struct Args {
    job: Job,
    /// What `generate` wrote for the workload
    input: PathBuf,
    /// The guarantee when something fails
    #[arg(long, default_value = "at-least-once")]
    semantics: Semantics,
}

fn main() -> ExitCode {
    use Semantics::{AtLeastOnce, AtMostOnce, ExactlyOnce};

    // Without valid arguments, any topology's `main` prints the usage.
    let choice = stormglass::args::<Args>().map(|args| (args.job, args.semantics));
    match choice.unwrap_or((Job::Latency, AtLeastOnce)) {
        (Job::Chain, AtMostOnce) => chain::at_most_once(),
        (Job::Chain, AtLeastOnce) => chain::at_least_once(),
        (Job::Chain, ExactlyOnce) => chain::exactly_once(),
        (Job::Latency, AtLeastOnce) => latency::at_least_once(),
        _ => {
            eprintln!("error: this job is not built for that --semantics");
            ExitCode::from(2)
        }
    }
}
