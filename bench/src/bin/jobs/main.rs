//! The workloads on Stormglass, written as the manual suggests and with default settings.

mod chain;
mod latency;
mod nexmark;
mod yahoo;

use std::{path::PathBuf, process::ExitCode};

use stormglass::prelude::*;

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
        (Job::Yahoo, AtMostOnce) => yahoo::AtMostOnce::main(|_| Ok(())),
        (Job::Yahoo, ExactlyOnce) => yahoo::ExactlyOnce::main(|_| Ok(())),
        (Job::Q3, AtMostOnce) => nexmark::at_most_once::Q3::main(|_| Ok(())),
        (Job::Q3, ExactlyOnce) => nexmark::exactly_once::Q3::main(|_| Ok(())),
        (Job::Q5, AtMostOnce) => nexmark::at_most_once::Q5::main(|_| Ok(())),
        (Job::Q5, ExactlyOnce) => nexmark::exactly_once::Q5::main(|_| Ok(())),
        (Job::Q8, AtMostOnce) => nexmark::at_most_once::Q8::main(|_| Ok(())),
        (Job::Q8, ExactlyOnce) => nexmark::exactly_once::Q8::main(|_| Ok(())),
        _ => {
            eprintln!("error: this job is not built for that --semantics");
            ExitCode::from(2)
        }
    }
}
