//! Counts and sums the rows of CSV files by key, in windows of event time.

#[path = "window_stats/version_1.rs"]
mod version_1;

use std::{path::PathBuf, process::ExitCode, time::Duration};
use stormglass::prelude::*;

/// Reads the columns time,key,value and prints start,key,count,sum for each window
#[derive(clap::Args)]
struct Args {
    /// CSV files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The length of a window, such as 60s, or day, week or month
    #[arg(long, value_name = "PERIOD")]
    window: Period,
    /// The time zone of a day, a week or a month, such as Europe/Berlin
    #[arg(long, default_value = "UTC")]
    zone: String,
    /// The time from one window's start to the next [default: the length]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    every: Option<Duration>,
    /// How far a row may be behind the newest before it
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    lag: humantime::Duration,
    /// Keep reading as the files grow, until Ctrl-C
    #[arg(long)]
    follow: bool,
    /// Append the windows to this file
    #[arg(long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Reading {
    time: Time,
    key: CompactString,
    value: Decimal,
}

topology! {
    #[semantics(exactly_once | at_least_once | at_most_once)]
    #[distributed]
    topology WindowStats(args: Args) {
        #[event_time(time, lag = *args.lag)]
        spout rows: Csv<Reading> = Csv::new(&args.files)?.follow(args.follow);
        #[window(args.window, every = args.every, zone = &args.zone)]
        #[stored("windows", version = 2, from = version_1::FloatTotals)]
        state windows: Opaque<String, (Count, Sum<Reading, value: Decimal>)>;
        bolt stats(window: Window<String, (u64, Decimal)>) -> (Time, String, u64, Decimal) {
            emit!((window.start, window.key, window.value.0, window.value.1.normalize()));
        }
        sink output: CsvSink<(Time, String, u64, Decimal)> =
            CsvSink::file(&args.output)?.header(["start", "key", "count", "sum"]);
        sink report: LineSink<BadRow> = LineSink::stderr();

        rows.Good -> windows by fields(key) -> stats -> output;
        windows.Late -> report;
        rows.Bad -> report;
    }
}

fn main() -> ExitCode {
    WindowStats::main(|_| Ok(()))
}
