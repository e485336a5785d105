//! The smallest whole program: it counts words exactly once, and prints the count of "the".

use std::{path::PathBuf, process::ExitCode};
use stormglass::prelude::*;

#[derive(clap::Args)]
struct Args {
    files: Vec<PathBuf>,
}

topology! {
    #[semantics(exactly_once)]
    topology WordCount(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split(line: Line) -> CompactString {
            for word in line.split_ascii_whitespace() {
                emit!(word.into());
            }
        }
        state counts: Transactional<String, Count>;

        lines -> split -> counts by fields(self);
    }
}

fn main() -> ExitCode {
    WordCount::main(|done| {
        println!("the: {}", done.counts.get("the")?.unwrap_or(0));
        Ok(())
    })
}
