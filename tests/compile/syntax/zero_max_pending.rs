#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once, max_pending = 0)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        lines -> _;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
