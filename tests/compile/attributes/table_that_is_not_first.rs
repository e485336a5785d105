#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        spout more: Lines = Lines::new(&args.files)?;
        #[event_time(time)]
        bolt split: Split;
        bolt table: Split;
        state counts: Opaque<String, Count>;

        lines -> split -> counts by fields(word);
        more -> table -> counts by fields(word);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
