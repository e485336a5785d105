//! Counts and sums the rows of a CSV file by key, in windows of event time.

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
    #[arg(long, value_parser = humantime::parse_duration)]
    window: Duration,
    /// The time from one window's start to the next [default: the length]
    #[arg(long, value_parser = humantime::parse_duration)]
    every: Option<Duration>,
    /// How far a row may be behind the newest before it
    #[arg(long, value_parser = humantime::parse_duration, default_value = "0s")]
    lag: Duration,
    /// Append the windows to this file
    #[arg(long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

#[derive(Deserialize)]
struct Reading {
    time: Time,
    key: CompactString,
    value: f64,
}

impl Measure for Reading {
    type Number = f64;

    fn measure(&self) -> f64 {
        self.value
    }
}

#[derive(Serialize)]
struct Stats {
    start: Time,
    key: String,
    count: u64,
    sum: f64,
}

topology! {
    #[semantics(exactly_once)]
    topology WindowStats(args: Args) {
        #[event_time(time, lag = args.lag)]
        spout rows: Csv<Reading, Placed<Reading>> = Csv::new(&args.files)?;
        #[window(args.window, every = args.every.unwrap_or(args.window))]
        state windows: Opaque<String, (Count, Sum<Placed<Reading>>)>;
        bolt stats: Map<Window<String, (u64, f64)>, Stats> =
            Map::new(|Window { start, key, value: (count, sum), .. }| Stats { start, key, count, sum });
        sink output: CsvSink<Stats> = CsvSink::file(&args.output)?.header(["start", "key", "count", "sum"]);

        bolt late: Map<Placed<Reading>, String> = Map::new(|row: Placed<Reading>| {
            format!("{}: line {}: late: {} is behind the watermark", row.file(), row.line(), row.time)
        });
        sink late_rows: LineSink<String> = LineSink::stderr();
        sink bad_rows: LineSink<BadRow> = LineSink::stderr();

        rows.Good -> windows by fields(key);
        windows -> stats;
        stats -> output;
        windows.Late -> late;
        late -> late_rows;
        rows.Bad -> bad_rows;
    }
}

fn main() -> ExitCode {
    WindowStats::main(|_| Ok(()))
}
