#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        state counts: Opaque<String, Count>;
        sink output: LineSink<String> = LineSink::stdout();

        lines -> split -> counts by fields(word);
        counts.Changed -> output;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
