//! Counts and sums the rows of CSV files by key, in windows of event time.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use serde::{Deserialize, Serialize};
use stormglass::prelude::*;

/// Reads the columns time,key,value and prints start,key,count,sum for each window
#[derive(clap::Args)]
struct Args {
    /// CSV files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The length of a window, such as 60s
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    window: Duration,
    /// The time from one window's start to the next [default: the length]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    every: Option<Duration>,
    /// How far a row may be behind the newest before it
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[arg(default_value = "0s")]
    lag: Duration,
    /// Read 12,5 as twelve and a half
    #[arg(long)]
    decimal_comma: bool,
    /// Keep reading as the files grow, until Ctrl-C
    #[arg(long)]
    follow: bool,
    /// The guarantee when something fails
    #[arg(long, default_value = "exactly-once")]
    semantics: Semantics,
    /// Append the windows to this file
    #[arg(long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Reading {
    time: Time,
    key: CompactString,
    value: f64,
}

/// A sum with its rounding error. The last digits of a plain `Sum` of floats would depend on the
/// order of the rows, and so on the workers.
#[derive(Default)]
struct CompensatedSum;

impl Aggregate for CompensatedSum {
    type In = Placed<Reading>;
    type Value = (f64, f64);

    fn init(&self, row: &Placed<Reading>) -> (f64, f64) {
        (row.value, 0.0)
    }

    fn combine(&self, (sum, error): &mut (f64, f64), (other, other_error): (f64, f64)) {
        let (large, small) = if sum.abs() >= other.abs() { (*sum, other) } else { (other, *sum) };
        *sum = large + small;
        *error += other_error + (large - *sum + small);
    }
}

type Stats = (Time, String, u64, String);

/// Sorts the windows of a batch. Exactly once, that sorts the whole output.
#[derive(Default)]
struct InOrder(Vec<(Stats, Held)>);

impl Bolt for InOrder {
    type In = Window<String, (u64, (f64, f64))>;
    type Out = Stats;

    fn execute(&mut self, window: Self::In, out: &mut impl Emit<Stats>) -> Result<()> {
        let Window { start, key, value: (count, (sum, error)), .. } = window;
        let mut sum = if sum.is_finite() { sum + error } else { sum };
        if sum.fract() != 0.0 {
            // 15 digits, as in a spreadsheet, so that 0.1 and 0.2 make 0.3.
            sum = format!("{sum:.14e}").parse()?;
        }
        self.0.push(((start, key, count, sum.to_string()), out.hold()));
        Ok(())
    }

    fn flush(&mut self, out: &mut impl Emit<Stats>) -> Result<()> {
        self.0.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        for (stats, window) in self.0.drain(..) {
            out.emit_anchored([&window], stats);
            window.ack();
        }
        Ok(())
    }

    fn tick(&mut self, out: &mut impl Emit<Stats>) -> Result<()> {
        self.flush(out)
    }
}

fn late(row: Placed<Reading>) -> BadRow {
    let text = format!("{},{},{}", row.time, row.key, row.value);
    BadRow::new(row.file(), row.line(), "late: its window has closed (see --lag)", &text)
}

macro_rules! window_stats {
    ($($semantics:ident),*) => {$(mod $semantics {
        use super::*;

        topology! {
            #[semantics($semantics)]
            #[distributed]
            pub topology WindowStats(args: Args) {
                #[event_time(time, lag = args.lag)]
                spout rows: Csv<Reading, Placed<Reading>> =
                    Csv::new(&args.files)?.decimal_comma(args.decimal_comma).follow(args.follow);
                #[window(args.window, every = args.every.unwrap_or(args.window))]
                state windows: Opaque<String, (Count, CompensatedSum)>;
                #[tick("1s")]
                bolt stats: InOrder;
                sink output: CsvSink<Stats> =
                    CsvSink::file(&args.output)?.header(["start", "key", "count", "sum"]);
                bolt late: Map<Placed<Reading>, BadRow> = Map::new(late);
                sink report: LineSink<BadRow> = LineSink::stderr();

                rows.Good -> windows by fields(key);
                windows -> stats by global;
                stats -> output;
                windows.Late -> late;
                late -> report;
                rows.Bad -> report;
            }
        }
    })*};
}

window_stats!(at_most_once, at_least_once, exactly_once);

fn main() -> ExitCode {
    match stormglass::args::<Args>().map(|args| args.semantics) {
        Some(Semantics::AtMostOnce) => at_most_once::WindowStats::main(|_| Ok(())),
        Some(Semantics::AtLeastOnce) => at_least_once::WindowStats::main(|_| Ok(())),
        _ => exactly_once::WindowStats::main(|_| Ok(())),
    }
}
