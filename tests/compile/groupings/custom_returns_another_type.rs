#[path = "../parts.rs"]
mod parts;
use parts::*;

fn pick(word: &Word, _: usize) -> u32 {
    word.length % 2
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
