#[path = "../parts.rs"]
mod parts;
use parts::*;

fn pick(line: &Line, tasks: usize) -> usize {
    line.len() % tasks
}

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        bolt show: Show;

        lines -> split;
        split -> show by custom(pick);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
