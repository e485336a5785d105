#[path = "../parts.rs"]
mod parts;
use parts::*;

struct Longest;

impl Aggregate for Longest {
    type In = Word;
    type Value = u32;

    fn init(&self, word: &Word) -> u32 {
        word.length
    }

    fn combine(&self, longest: &mut u32, other: u32) {
        *longest = other.max(*longest);
    }
}

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        state counts: Opaque<String, Longest>;

        lines -> split;
        split -> counts by fields(word);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|done| Ok(println!("{:?}", done.counts.get("the")?)))
}
