//! Word count behind a last bolt that is far slower than the rest, to show that queues stay bounded.

use std::{hint::black_box, path::PathBuf, process::ExitCode};

use stormglass::prelude::*;

#[derive(clap::Args)]
struct Args {
    file: PathBuf,
}

topology! {
    #[semantics(exactly_once | at_least_once | at_most_once)]
    topology Slow(args: Args) {
        spout lines: Lines = Lines::new([&args.file])?;
        bolt split(line: Line) -> CompactString {
            for word in line.split_ascii_whitespace() {
                emit!(word.into());
            }
        }
        // It takes some twenty times as long as reading and splitting.
        #[blocking]
        bolt slow(word: CompactString) {
            (0..500).for_each(|_| _ = black_box(&word));
        }

        lines -> split -> slow by global;
    }
}

fn main() -> ExitCode {
    Slow::main(|_| Ok(()))
}
