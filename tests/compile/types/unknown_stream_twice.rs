#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt parse: Parse;
        bolt show: Show;
        bolt other: Show;

        lines -> parse;
        parse.Fine -> show;
        parse.Fine -> other;
        parse.Bad -> _;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
