//! Count and sum per key and tumbling window, as one sequential loop over a CSV file.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Parser;
use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};
use stormglass::{Csv, Cut, Opening, PartitionedSpout, Row, Semantics, Time};

/// Prints count and sum per key and window.
#[derive(Parser)]
struct Args {
    /// The length of a window.
    #[arg(long, default_value = "60s")]
    window: SignedDuration,
    /// How far the watermark stays behind the latest time.
    #[arg(long, default_value = "5s")]
    lag: SignedDuration,
    /// Parse with the csv crate and jiff, not with the parser of the `Csv` spout.
    #[arg(long)]
    csv_crate: bool,
    /// CSV with the columns time, key and value.
    file: PathBuf,
}

#[derive(serde::Deserialize)]
struct Reading<T, K> {
    time: T,
    key: K,
    value: f64,
}

/// Takes a row's time in milliseconds, its key and its value.
trait Each: FnMut(i64, &str, f64) -> Result<()> {}

impl<F: FnMut(i64, &str, f64) -> Result<()>> Each for F {}

/// Calls the spout's `cut` and `read` in a loop, with no runtime around them.
fn read_with_spout(file: &Path, mut each: impl Each) -> Result<()> {
    let failed = |error| anyhow!("{error}");
    let mut csv = Csv::<Reading<Time, CompactString>>::new([file]).map_err(failed)?;
    csv.open(&Opening::new(Semantics::AtMostOnce)).map_err(failed)?;
    let partition = csv.partitions().map_err(failed)?.pop().context("no input")?;
    let (mut from, mut rows) = (Default::default(), Vec::new());
    while let Cut::Until(to) = csv.cut(&partition, &from).map_err(failed)? {
        csv.read(&partition, from..to.clone(), &mut rows).map_err(failed)?;
        for row in rows.drain(..) {
            match row {
                Row::Good(row) => each(row.time.as_micros().div_euclid(1000), &row.key, row.value)?,
                Row::Bad(row) => bail!("{row}"),
            }
        }
        from = to;
    }
    Ok(())
}

fn read_with_csv_crate(file: &Path, mut each: impl Each) -> Result<()> {
    let mut reader = csv::Reader::from_path(file)?;
    let (headers, mut record) = (reader.headers()?.clone(), csv::StringRecord::new());
    while reader.read_record(&mut record)? {
        let row: Reading<Timestamp, &str> = record.deserialize(Some(&headers))?;
        each(row.time.as_millisecond(), row.key, row.value)?;
    }
    Ok(())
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

    let mut out = csv::Writer::from_writer(io::stdout().lock());
    out.write_record(["start", "key", "count", "sum"])?;

    let mut open = BTreeMap::<i64, Window>::new();
    let mut watermark = i64::MIN;
    let add = |time: i64, key: &str, value: f64| {
        let start = time - time.rem_euclid(length);
        ensure!(start + length > watermark, "a row of {key} is late");
        let window = open.entry(start).or_default();
        match window.get_mut(key) {
            Some((count, sum)) => (*count, *sum) = (*count + 1, *sum + value),
            None => _ = window.insert(key.into(), (1, value)),
        }
        watermark = watermark.max(time - lag);
        while let Some(oldest) = open.first_entry().filter(|w| w.key() + length <= watermark) {
            print(&mut out, *oldest.key(), oldest.remove())?;
        }
        Ok(())
    };
    match args.csv_crate {
        true => read_with_csv_crate(&args.file, add),
        false => read_with_spout(&args.file, add),
    }
    .with_context(|| format!("cannot read {}", args.file.display()))?;
    for (start, window) in open {
        print(&mut out, start, window)?;
    }
    Ok(out.flush()?)
}
