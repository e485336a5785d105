//! Counts the words of files, under any of the three guarantees.

use std::{
    cmp::Reverse,
    io::{BufWriter, Write, stdout},
    path::PathBuf,
    process::ExitCode,
};

use clap::builder::ArgPredicate;
use stormglass::{StateView, prelude::*};

/// Counts words, and prints each with its count
#[derive(clap::Args)]
struct Args {
    /// Text files, or - for stdin
    #[arg(value_name = "FILE", required_unless_present_any = ["explain", "graph"])]
    files: Vec<PathBuf>,
    /// The guarantee when something fails; at-least-once for - without --state
    #[arg(long, default_value = "exactly-once")]
    #[arg(default_value_if("state", ArgPredicate::IsPresent, "exactly-once"))]
    #[arg(default_value_if("files", "-", "at-least-once"))]
    semantics: Semantics,
    /// Keep reading as the files grow, until Ctrl-C
    #[arg(long)]
    follow: bool,
}

struct Word {
    word: CompactString,
}

topology! {
    #[semantics(exactly_once | at_least_once | at_most_once)]
    #[distributed]
    topology WordCount(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?.follow(args.follow);
        bolt split(line: Line) -> Word {
            for word in line.split_ascii_whitespace() {
                emit!(Word { word: word.into() });
            }
        }
        state counts: Transactional<CompactString, Count>;

        lines -> split -> counts by fields(word);
    }
}

fn print(counts: &StateView<Transactional<CompactString, Count>>) -> Result<()> {
    let counts = counts.iter().map(|entry| entry.map(|(word, count)| (Reverse(count), word)));
    let mut counts = counts.collect::<Result<Vec<_>>>()?;
    counts.sort_unstable();
    let mut out = BufWriter::new(stdout().lock());
    let written =
        counts.iter().try_for_each(|(Reverse(count), word)| writeln!(out, "{word}\t{count}"));
    written
        .and_then(|()| out.flush())
        .map_err(|error| Error::from(error).context("cannot write stdout"))
}

fn main() -> ExitCode {
    WordCount::main(|done| print(&done.counts))
}
