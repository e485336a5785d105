//! The table and the output of the word count peers.

use std::io::{self, BufWriter, Write};

use compact_str::CompactString;

/// How often each word occurs.
pub type Counts = foldhash::HashMap<CompactString, u64>;

/// Prints `word<TAB>count`, by count descending and then by the word's bytes.
pub fn print(counts: impl IntoIterator<Item = (CompactString, u64)>) -> io::Result<()> {
    let mut rows: Vec<_> = counts.into_iter().collect();
    rows.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    let mut out = BufWriter::new(io::stdout().lock());
    for (word, count) in rows {
        writeln!(out, "{word}\t{count}")?;
    }
    out.flush()
}
