#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        state weights: Opaque<String, ApproxDistinct<Word, weight: f64>>;

        lines -> split -> weights by fields(word);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
