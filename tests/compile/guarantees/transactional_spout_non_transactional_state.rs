#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(exactly_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        bolt stem: Stem;
        state counts: NonTransactional<String, Count>;

        lines -> split;
        split -> stem;
        stem -> counts by fields(word);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|done| Ok(println!("{:?}", done.counts.get("the")?)))
}
