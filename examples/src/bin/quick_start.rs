//! The smallest whole program: it counts words exactly once, and prints the count of "the".

use std::{path::PathBuf, process::ExitCode};
use stormglass::prelude::*;

#[derive(clap::Args)]
struct Args {
    files: Vec<PathBuf>,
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

topology! {
    #[semantics(exactly_once)]
    topology WordCount(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        state counts: Transactional<String, Count>;

        lines -> split;
        split -> counts by fields(word);
    }
}

fn main() -> ExitCode {
    WordCount::main(|done| {
        println!("the: {}", done.counts.get("the")?.unwrap_or(0));
        Ok(())
    })
}
