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

#[derive(Default)]
struct Split;

impl Bolt for Split {
    type In = Line;
    type Out = Word;

    fn execute(&mut self, line: Line, out: &mut impl Emit<Word>) -> Result<()> {
        for word in line.split_ascii_whitespace() {
            out.emit(Word { word: word.into() });
        }
        Ok(())
    }
}

/// The guarantee is part of a topology's type, so each choice has a topology of its own. They share
/// a name, and so can share a store.
macro_rules! word_count {
    ($($semantics:ident),*) => {$(
        mod $semantics {
            use super::*;

            topology! {
                #[semantics($semantics)]
                #[distributed]
                pub topology WordCount(args: Args) {
                    spout lines: Lines = Lines::new(&args.files)?.follow(args.follow);
                    bolt split: Split;
                    state counts: Transactional<CompactString, Count>;

                    lines -> split;
                    split -> counts by fields(word);
                }
            }
        }
    )*};
}

word_count!(at_most_once, at_least_once, exactly_once);

fn print(counts: &StateView<Transactional<CompactString, Count>>) -> Result<()> {
    let counts = counts.iter().map(|entry| entry.map(|(word, count)| (Reverse(count), word)));
    let mut counts = counts.collect::<Result<Vec<_>>>()?;
    counts.sort_unstable();
    let mut out = BufWriter::new(stdout().lock());
    for (Reverse(count), word) in counts {
        writeln!(out, "{word}\t{count}")?;
    }
    Ok(out.flush()?)
}

fn main() -> ExitCode {
    match stormglass::args::<Args>().map(|args| args.semantics) {
        Some(Semantics::AtMostOnce) => at_most_once::WordCount::main(|done| print(&done.counts)),
        Some(Semantics::AtLeastOnce) => at_least_once::WordCount::main(|done| print(&done.counts)),
        _ => exactly_once::WordCount::main(|done| print(&done.counts)),
    }
}
