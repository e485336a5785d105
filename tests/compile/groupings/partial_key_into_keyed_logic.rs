#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        state counts: Opaque<String, Latest>;

        lines -> split;
        split -> counts by partial_key(word);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|done| Ok(println!("{:?}", done.counts.get("the")?)))
}
