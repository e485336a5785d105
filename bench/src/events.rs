//! A folder of JSON events in two partitions, each in the order of time, as a Kafka topic has them.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::mem;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;
use stormglass::Time;

use crate::blocks::{BLOCK_BYTES, for_each_block};

pub const PARTITIONS: usize = 2;
/// The length of every job's windows.
pub const WINDOW_MS: u64 = 10_000;

pub fn partitions(folder: &Path) -> [PathBuf; PARTITIONS] {
    std::array::from_fn(|index| folder.join(format!("{index}.jsonl")))
}

/// Parses a partition with serde_json, as the spout `JsonLines` does.
pub fn for_each_event<T: DeserializeOwned>(
    folder: &Path,
    partition: usize,
    mut each: impl FnMut(T),
) -> Result<()> {
    let mut outcome = Ok(());
    for_each_block(&partitions(folder)[partition], (0, 1), BLOCK_BYTES, |block| {
        if outcome.is_ok() {
            let mut start = 0;
            outcome = memchr::memchr_iter(b'\n', block.as_bytes()).try_for_each(|end| {
                serde_json::from_str(&block[mem::replace(&mut start, end + 1)..end]).map(&mut each)
            });
        }
    })?;
    Ok(outcome?)
}

/// The number of the span of this length that holds `time`, counted from the Unix epoch.
#[inline]
pub fn span(time: Time, length_ms: u64) -> u64 {
    time.as_millis() as u64 / length_ms
}

pub fn print(lines: impl IntoIterator<Item: Display>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    lines.into_iter().try_for_each(|line| writeln!(out, "{line}"))?;
    out.flush()
}
