#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        state counts: Opaque<String, Count>;
        sink output: JsonLinesSink<(String, u64)>;

        lines -> split -> counts by fields(word) -> output;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
