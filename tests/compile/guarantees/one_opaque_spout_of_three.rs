#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(exactly_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        spout folder: Folder = Folder::new(&args.files[0])?;
        spout more: Lines = Lines::new(&["more.txt"])?;
        bolt split: Split;
        bolt stem: Stem;
        state counts: Transactional<String, Count>;

        lines -> split;
        folder -> split;
        more -> split;
        split -> stem;
        stem -> counts by fields(word);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|done| Ok(println!("{:?}", done.counts.get("the")?)))
}
