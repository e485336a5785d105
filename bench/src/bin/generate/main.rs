//! Writes a seeded workload. A smaller size gives the start of a larger one.

mod auctions;
mod events;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use jiff::{SignedDuration, Timestamp};
use rand::{RngExt, SeedableRng};
use rand_distr::weighted::WeightedAliasIndex;
use rand_xoshiro::Xoshiro256PlusPlus as Random;

const SEED: u64 = 1;
const VOCABULARY: usize = 100_000;
const WORDS_PER_LINE: u64 = 10;
const KEYS: u32 = 1000;
const DISORDER_MS: i64 = 2000;

/// Writes a seeded workload to stdout, or into a folder that exists.
#[derive(Parser)]
enum Workload {
    /// Zipf (s = 1) words from a vocabulary of 100,000, ten a line.
    Words { count: u64 },
    /// Words of eight letters that all differ, ten a line.
    Keys { count: u64 },
    /// Words of 20 bytes, drawn evenly from a fifth as many, ten a line.
    Even { count: u64 },
    /// The length of the chain's input, whose numbers each program makes itself.
    Numbers { count: u64 },
    /// CSV rows of time, key and value: 1,000 keys, 1,000 rows a second, up to 2 s out of order.
    Rows { count: i64 },
    /// Ad events as JSON in two partitions, and the table of ads.
    Yahoo { count: u64, folder: PathBuf },
    /// Persons, auctions and bids as JSON in two partitions.
    Nexmark { count: u64, folder: PathBuf },
    /// The same with all their fields, a stream in each file, at 10 a second and up to 4 s out of order.
    Auctions { count: u64, folder: PathBuf },
}

/// Distinct words by rank. As in English, common words are short: about 5 letters a word in
/// running text, and about 8 over the vocabulary.
fn vocabulary(random: &mut Random) -> Vec<String> {
    let mut seen = foldhash::HashSet::default();
    let mut words = Vec::new();
    while words.len() < VOCABULARY {
        let typical = 2.0 + 0.55 * (words.len() as f64).ln_1p();
        let length = (typical * random.random_range(0.5..1.5)).round() as usize;
        let word: String = (0..length).map(|_| random.random_range('a'..='z')).collect();
        if seen.insert(word.clone()) {
            words.push(word);
        }
    }
    words
}

fn words(count: u64, random: &mut Random, out: &mut impl Write) -> Result<()> {
    let vocabulary = vocabulary(random);
    let zipf = WeightedAliasIndex::new((1..=VOCABULARY).map(|rank| 1.0 / rank as f64).collect())?;
    for nth in 1..=count {
        out.write_all(vocabulary[random.sample(&zipf)].as_bytes())?;
        out.write_all(after_word(nth, count))?;
    }
    Ok(())
}

fn keys(count: u64, out: &mut impl Write) -> Result<()> {
    // Each step is a bijection on 37 bits, which eight letters can spell.
    let stir = |n: u64| (n ^ (n >> 19)).wrapping_mul(0x9E37_79B9_7F4A_7C15) % (1 << 37);
    for nth in 1..=count {
        let key = stir(stir(nth));
        out.write_all(&[0, 1, 2, 3, 4, 5, 6, 7].map(|at| b'a' + (key / 26u64.pow(at) % 26) as u8))?;
        out.write_all(after_word(nth, count))?;
    }
    Ok(())
}

fn even(count: u64, random: &mut Random, out: &mut impl Write) -> Result<()> {
    let keys = Vec::from_iter((0..count.div_ceil(5)).map(|_| random.random::<u128>() >> 48));
    for nth in 1..=count {
        write!(out, "{:020x}", keys[random.random_range(0..keys.len())])?;
        out.write_all(after_word(nth, count))?;
    }
    Ok(())
}

fn after_word(nth: u64, count: u64) -> &'static [u8] {
    if nth.is_multiple_of(WORDS_PER_LINE) || nth == count { b"\n" } else { b" " }
}

fn rows(count: i64, random: &mut Random, out: &mut impl Write) -> Result<()> {
    let first: Timestamp = "2026-01-01T00:00:00Z".parse()?;
    writeln!(out, "time,key,value")?;
    for nth in 0..count {
        let time = first + SignedDuration::from_millis(nth + random.random_range(0..DISORDER_MS));
        // Whole values sum to the same float in any order.
        let (key, value) = (random.random_range(0..KEYS), random.random_range(0..1000));
        writeln!(out, "{time:.3},sensor-{key},{value}")?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut random = Random::seed_from_u64(SEED);
    let mut out = BufWriter::with_capacity(1 << 20, io::stdout().lock());
    match Workload::parse() {
        Workload::Words { count } => words(count, &mut random, &mut out)?,
        Workload::Keys { count } => keys(count, &mut out)?,
        Workload::Even { count } => even(count, &mut random, &mut out)?,
        Workload::Numbers { count } => writeln!(out, "{count}")?,
        Workload::Rows { count } => rows(count, &mut random, &mut out)?,
        Workload::Auctions { count, folder } => auctions::write(count, &folder, &mut random)?,
        Workload::Yahoo { count, folder } => events::yahoo(count, &folder, &mut random)?,
        Workload::Nexmark { count, folder } => events::nexmark(count, &folder, &mut random)?,
    }
    Ok(out.flush()?)
}
