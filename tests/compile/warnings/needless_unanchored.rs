#![deny(deprecated)]

#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_most_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        bolt show: Show;

        lines -> split;
        #[unanchored]
        split -> show;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
