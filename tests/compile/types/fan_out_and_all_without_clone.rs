#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        bolt show: Show;
        state counts: Opaque<String, Count>;

        lines -> split;
        split -> show by all;
        split -> counts by fields(word);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|done| Ok(println!("{:?}", done.counts.get("the")?)))
}
