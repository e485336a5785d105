#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt parse: Parse;
        bolt show: Show;
        #[parallelism(4)]
        sink log: LineSink<String> = LineSink::stderr();

        lines -> parse;
        parse.Good -> show;
        parse.Bad -> log;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
