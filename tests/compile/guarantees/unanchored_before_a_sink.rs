#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(exactly_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt text: Map<Line, String> = Map::new(|line: Line| line.to_string());
        sink log: LineSink<String> = LineSink::stderr();

        lines -> text;
        #[unanchored]
        text -> log;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
