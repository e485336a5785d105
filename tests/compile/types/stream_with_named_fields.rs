#[path = "../parts.rs"]
mod parts;
use parts::*;

enum Outcome {
    Found(Word),
    Bad { reason: String },
}

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: FlatMap<Line, Outcome> = FlatMap::new(|_| None);
        bolt show: Show;

        lines -> split;
        split.Found -> show;
        split.Bad -> _;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
