#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout rows: Csv<Word> = Csv::new(&args.files)?;
        bolt show: Show;

        rows.Good -> show;
        rows.Bad -> _;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
