#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt parse: Parse;
        bolt show: Show;
        state counts: Opaque<String, Latest>;

        lines -> parse;
        parse.Good -> show;
        parse.Bad -> counts by fields(self);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|done| Ok(println!("{:?}", done.counts.get("the")?)))
}
