#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        state counts: Opaque<String, Count>;

        lines -> counts by key(|line| line.len() as f64);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
