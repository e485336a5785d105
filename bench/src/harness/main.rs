//! Runs Stormglass beside its peers as whole processes, and prints Markdown tables.
//!
//! On Linux a child's peak memory starts from its parent's. So this process stays small: other
//! processes generate the data and sort the outputs.

mod cases;
mod chart;
mod cluster;
mod jvm;
mod measure;
mod process;
mod programs;
mod scraper;
mod servers;
mod setup;

use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;

use cases::{COMPARISON, OTHERS};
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
    /// Words where there are many keys.
    #[arg(long, default_value_t = 10_000_000)]
    keys: u64,
    /// Numbers that pass through the chain.
    #[arg(long, default_value_t = 100_000_000)]
    numbers: u64,
    /// Events in Yahoo's job.
    #[arg(long, default_value_t = 4_000_000)]
    ad_events: u64,
    /// Events in Nexmark.
    #[arg(long, default_value_t = 6_000_000)]
    auction_events: u64,
    /// Draws the ratios in this SVG file.
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Takes this package's programs from this folder instead of building them.
    #[arg(long, value_name = "DIR")]
    bench_dir: Option<PathBuf>,
    /// Takes the examples from this folder instead of building them.
    #[arg(long, value_name = "DIR")]
    examples_dir: Option<PathBuf>,
    /// The cases to run [default: those up to `latency`]
    #[arg(value_name = "CASE", value_parser = PossibleValuesParser::new(COMPARISON.iter().chain(OTHERS).map(|case| case.name)))]
    cases: Vec<String>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let mut cases = Vec::from_iter(COMPARISON);
    if !options.cases.is_empty() {
        cases.extend(OTHERS);
        cases.retain(|case| options.cases.iter().any(|name| name == case.name));
    }
    let setup = Setup::prepare(&options, &cases)?;

    let mut header = "";
    let (mut failed, mut bars) = (Vec::new(), Vec::new());
    for case in cases {
        match measure::rows(&setup, &case.kind) {
            Ok(rows) => {
                if header != measure::header(&case.kind) {
                    header = measure::header(&case.kind);
                    let columns = header.split('|').count();
                    println!("\n| Case | {header} |\n|---|{}", "---|".repeat(columns));
                }
                for row in rows {
                    println!("| {} | {} |", case.name, row.cells);
                    bars.extend(row.bar);
                }
            }
            Err(error) => {
                eprintln!("{}: {error:#}", case.name);
                failed.push(case.name);
            }
        }
    }
    if let Some(path) = &options.chart {
        let written = fs::write(path, chart::svg(&bars));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    ensure!(failed.is_empty(), "failed cases: {}", failed.join(", "));
    Ok(())
}
