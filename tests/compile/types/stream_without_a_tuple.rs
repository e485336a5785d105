#[path = "../parts.rs"]
mod parts;
use parts::*;

enum Outcome {
    Found(Word),
    Empty,
}

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Map<Line, Outcome> = Map::new(|_| Outcome::Empty);
        bolt show: Show;

        lines -> split;
        split.Found -> show;
        split.Empty -> _;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
