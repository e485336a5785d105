#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        bolt show: Show;

        lines -> split;
        split -> show by fields(user);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
