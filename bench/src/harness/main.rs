//! Runs Stormglass beside its peers as whole processes, and prints Markdown tables.
//!
//! On Linux a child's peak memory starts from its parent's. So this process stays small: other
//! processes generate the data and sort the outputs.

mod cases;
mod cluster;
mod measure;
mod process;
mod scraper;
mod servers;
mod setup;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;

use cases::{CASES, Case};
use setup::Setup;

/// Measures Stormglass beside its peers. Data is kept in $STORMGLASS_BENCH_DATA, or else in
/// bench/target/data.
#[derive(Parser)]
struct Options {
    /// Alternating pairs of runs per comparison.
    #[arg(long, default_value = "7")]
    pairs: NonZeroUsize,
    /// Runs per single measurement.
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// Words in the text.
    #[arg(long, default_value_t = 100_000_000)]
    words: u64,
    /// Rows in the CSV file.
    #[arg(long, default_value_t = 10_000_000)]
    rows: u64,
    /// Takes the examples from this folder instead of building them.
    #[arg(long, value_name = "DIR")]
    examples_dir: Option<PathBuf>,
    /// The cases to run [default: all that need no server]
    #[arg(value_name = "CASE", value_parser = PossibleValuesParser::new(CASES.iter().map(|case| case.name)))]
    cases: Vec<String>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let chosen = |case: &&Case| match options.cases.is_empty() {
        true => !case.kind.needs_servers(),
        false => options.cases.iter().any(|name| name == case.name),
    };
    let cases: Vec<_> = CASES.iter().filter(chosen).collect();
    let setup = Setup::prepare(&options, &cases)?;

    let mut header = "";
    let mut failed = Vec::new();
    for case in cases {
        match measure::rows(&setup, &case.kind) {
            Ok(rows) => {
                if header != measure::header(&case.kind) {
                    header = measure::header(&case.kind);
                    let columns = header.split('|').count();
                    println!("\n| Case | {header} |\n|---|{}", "---|".repeat(columns));
                }
                for row in rows {
                    println!("| {} | {row} |", case.name);
                }
            }
            Err(error) => {
                eprintln!("{}: {error:#}", case.name);
                failed.push(case.name);
            }
        }
    }
    ensure!(failed.is_empty(), "failed cases: {}", failed.join(", "));
    Ok(())
}
