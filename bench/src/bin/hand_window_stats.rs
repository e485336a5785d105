//! Count and sum per key and tumbling window, as one sequential loop over a CSV file.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};

/// Prints count and sum per key and window.
#[derive(Parser)]
struct Args {
    /// The length of a window.
    #[arg(long, default_value = "60s")]
    window: SignedDuration,
    /// How far the watermark stays behind the latest time.
    #[arg(long, default_value = "5s")]
    lag: SignedDuration,
    /// CSV with the columns time, key and value.
    file: PathBuf,
}

#[derive(serde::Deserialize)]
struct Row<'a> {
    time: Timestamp,
    key: &'a str,
    value: f64,
}

/// Count and sum by key.
type Window = foldhash::HashMap<CompactString, (u64, f64)>;

fn print(out: &mut csv::Writer<impl Write>, start_ms: i64, window: Window) -> Result<()> {
    let start = Timestamp::from_millisecond(start_ms)?.to_string();
    for (key, (count, sum)) in window {
        out.serialize((&start, key, count, sum.to_string()))?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let args = Args::parse();
    let length = i64::try_from(args.window.as_millis())?;
    let lag = i64::try_from(args.lag.as_millis())?;
    ensure!(length > 0, "--window must be 1ms or more");

    let mut reader = csv::Reader::from_path(&args.file)
        .with_context(|| format!("cannot read {}", args.file.display()))?;
    let headers = reader.headers()?.clone();
    let mut out = csv::Writer::from_writer(io::stdout().lock());
    out.write_record(["start", "key", "count", "sum"])?;

    let mut open = BTreeMap::<i64, Window>::new();
    let mut watermark = i64::MIN;
    let mut record = csv::StringRecord::new();
    while reader.read_record(&mut record)? {
        let row: Row = record.deserialize(Some(&headers))?;
        let time = row.time.as_millisecond();
        let start = time - time.rem_euclid(length);
        if start + length <= watermark {
            eprintln!("late row on line {}", record.position().map_or(0, csv::Position::line));
            continue;
        }
        let window = open.entry(start).or_default();
        match window.get_mut(row.key) {
            Some((count, sum)) => (*count, *sum) = (*count + 1, *sum + row.value),
            None => _ = window.insert(row.key.into(), (1, row.value)),
        }
        watermark = watermark.max(time - lag);
        while let Some(oldest) = open.first_entry().filter(|w| w.key() + length <= watermark) {
            print(&mut out, *oldest.key(), oldest.remove())?;
        }
    }
    for (start, window) in open {
        print(&mut out, start, window)?;
    }
    Ok(out.flush()?)
}
