#[path = "../parts.rs"]
mod parts;
use parts::*;

#[derive(Default)]
struct Parser;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt parse: Parser;
        bolt show: Show;
        bolt log: Log;

        lines -> parse;
        parse.Good -> show;
        parse.Bad -> log;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
