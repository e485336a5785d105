//! The chain: numbers from 0 pass through five light steps, and are counted and summed.

use std::path::Path;
use std::{fs, io};

/// One step of a linear congruential generator. It keeps 32 bits, so that sums fit in 64.
#[inline]
pub fn step(number: u64) -> u64 {
    (number * 1_664_525 + 1_013_904_223) & 0xFFFF_FFFF
}

/// Prints the checksum.
pub fn print((count, sum): (u64, u64)) {
    println!("{count}\t{sum}");
}

/// The input is a file that holds only how many numbers there are.
pub fn length(input: &Path) -> io::Result<u64> {
    fs::read_to_string(input)?.trim().parse().map_err(io::Error::other)
}
