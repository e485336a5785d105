//! Word count behind a last bolt that is far slower than the rest, to show that queues stay bounded.

use std::{hint::black_box, path::PathBuf, process::ExitCode};

use stormglass::prelude::*;

#[derive(clap::Args)]
struct Args {
    file: PathBuf,
    #[arg(long)]
    semantics: Semantics,
}

#[derive(Default)]
struct Split;

impl Bolt for Split {
    type In = Line;
    type Out = CompactString;

    fn execute(&mut self, line: Line, out: &mut impl Emit<CompactString>) -> Result<()> {
        line.split_ascii_whitespace().for_each(|word| out.emit(word.into()));
        Ok(())
    }
}

/// Takes some twenty times as long as reading and splitting.
fn dawdle(word: CompactString) {
    (0..500).for_each(|_| _ = black_box(&word));
}

macro_rules! slow {
    ($($name:ident: $semantics:ident),*) => {$(
        topology! {
            #[semantics($semantics)]
            topology $name(args: Args) {
                spout lines: Lines = Lines::new([&args.file])?;
                bolt split: Split;
                #[blocking]
                bolt slow: Map<CompactString, ()> = Map::new(dawdle);

                lines -> split;
                split -> slow by global;
            }
        }
    )*};
}

slow!(AtMostOnce: at_most_once, AtLeastOnce: at_least_once, ExactlyOnce: exactly_once);

fn main() -> ExitCode {
    match stormglass::args::<Args>().map(|args| args.semantics) {
        Some(Semantics::AtMostOnce) => AtMostOnce::main(|_| Ok(())),
        Some(Semantics::AtLeastOnce) => AtLeastOnce::main(|_| Ok(())),
        _ => ExactlyOnce::main(|_| Ok(())),
    }
}
