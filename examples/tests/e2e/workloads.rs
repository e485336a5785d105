//! Seeded inputs, and their results as plain sequential code finds them.

use std::{cmp::Reverse, collections::BTreeMap, fmt::Write};

use fastrand::Rng;
use stormglass::Time;

/// Lines of eight words from a vocabulary of this size, some far more common than others.
pub fn words(rng: &mut Rng, lines: usize, vocabulary: usize) -> String {
    let mut text = String::new();
    for nth in 1..=lines * 8 {
        let rarest = rng.usize(..vocabulary);
        write!(text, "w{}{}", rng.usize(..=rarest), if nth % 8 == 0 { '\n' } else { ' ' }).unwrap();
    }
    text
}

/// What `word_count` must print.
pub fn counted(text: &str) -> String {
    let mut counts = std::collections::HashMap::<_, u64>::new();
    for word in text.split([' ', '\t', '\n', '\r', '\x0C']).filter(|word| !word.is_empty()) {
        *counts.entry(word).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(word, count)| (Reverse(count), word.as_bytes()));
    counts.iter().map(|(word, count)| format!("{word}\t{count}\n")).collect()
}

pub const READINGS: &str = "time,key,value\n";
pub const STATS: &str = "start,key,count,sum\n";

pub struct Reading {
    second: i64,
    key: u8,
    cents: i64,
}

/// Ten readings a second, numbered from 2026-03-04T10:00:00Z. Most are up to 3 s behind, and one in
/// a hundred is up to 150 s behind.
pub fn readings(rng: &mut Rng, numbers: std::ops::Range<usize>) -> Vec<Reading> {
    let reading = |number| {
        let behind = if rng.u8(..100) == 0 { rng.i64(0..=150) } else { rng.i64(0..4) };
        let second = 1_772_618_400 + number as i64 / 10 - behind;
        Reading { second, key: rng.u8(..20), cents: rng.i64(1..100_000) }
    };
    numbers.map(reading).collect()
}

pub fn as_csv(readings: &[Reading]) -> String {
    let row = |Reading { second, key, cents }: &Reading| {
        format!("{},k{key:02},{}\n", Time::from_secs(*second), *cents as f64 / 100.0)
    };
    readings.iter().map(row).collect()
}

/// What `window_stats` must print for these files, and the file and line of each late row. A row is
/// late if its first window ends by the newest time above it in its file, less the lag.
pub fn windowed(
    files: &[Vec<Reading>],
    [length, every, lag]: [i64; 3],
) -> (String, Vec<(usize, usize)>) {
    let (mut windows, mut late) = (BTreeMap::<_, (u64, i64)>::new(), Vec::new());
    for (file, readings) in files.iter().enumerate() {
        let mut newest = 0;
        for (line, Reading { second, key, cents }) in (2..).zip(readings) {
            let starts = (0..).map(|back| (second / every - back) * every);
            let starts = Vec::from_iter(starts.take_while(|start| start + length > *second));
            if starts.iter().any(|start| start + length <= newest - lag) {
                late.push((file, line));
                continue;
            }
            newest = newest.max(*second);
            for start in starts {
                let (count, sum) = windows.entry((start, key)).or_default();
                (*count, *sum) = (*count + 1, *sum + cents);
            }
        }
    }
    let rows = windows.into_iter().map(|((start, key), (count, cents))| {
        format!("{},k{key:02},{count},{}\n", Time::from_secs(start), cents as f64 / 100.0)
    });
    (STATS.to_owned() + &String::from_iter(rows), late)
}
